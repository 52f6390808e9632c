import type * as z from "zod";
import type { Replies } from "../../protocol/frames.ts";
import type * as payloads from "../../protocol/payloads.ts";
import type { ReplyOptions } from "../connection/frame_socket.ts";
import type { Client, Services } from "../connection/phone_connection.ts";
import { ProtocolError } from "../errors.ts";
import type { Feed } from "../events/subscriber.ts";

/** One request in progress. */
export interface Call extends Services {
  client: Client;
  id: string | undefined;
  /** What the phone's clock showed when it sent this. */
  ts: number | undefined;
  reply<T extends keyof Replies>(type: T, payload: Replies[T], options?: Omit<ReplyOptions, "id">): void;
}

export type Payload<Name extends keyof typeof payloads> = z.infer<typeof payloads[Name]>;

export function feedOf({ client }: Call): Feed {
  if (!client.feed) throw new ProtocolError("E_FORBIDDEN", "A widget cannot watch a session");
  return client.feed;
}
