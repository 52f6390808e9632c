// A connection may have hundreds of requests for files in progress. They take turns in these queues, which bounds the
// open files and the replies that wait for a slow link.
import { SerialQueue } from "../../runtime/serial_queue.ts";
import type { PhoneConnection } from "../connection/phone_connection.ts";

/** Searches and what is read from DSH can be slow, so they have their own queues and do not hold up browsing. */
class Queues {
  readonly reads = new SerialQueue();
  readonly searches = new SerialQueue();
  readonly resources = new SerialQueue();
  newestSearch: object | undefined;
}

const queues = new WeakMap<PhoneConnection, Queues>();

export function queuesOf(connection: PhoneConnection): Queues {
  return queues.getOrInsertComputed(connection, () => new Queues());
}

export function inTurn(
  { connection }: { connection: PhoneConnection },
  queue: "reads" | "searches" | "resources",
  work: () => Promise<void>,
): Promise<void> {
  return queuesOf(connection)[queue].run(() => connection.frames.socket.isClosing ? undefined : work());
}
