import type { ServerResponse } from "node:http";
import { type Cancel, every, SECOND } from "../../runtime/clock.ts";
import { type Failure, V1Error } from "../wire.ts";
import { boundedWriter, TOO_SLOW } from "./bounded_writer.ts";
import type { RelayContext } from "./context.ts";
import type { Request } from "./routing.ts";

/** Well under the 60 s after which proxies drop a silent response. */
const KEEPALIVE_MS = 15 * SECOND;
/** For a phone to read up to the last event. */
const LINGER_MS = 30 * SECOND;
const HEADERS = { "content-type": "text/event-stream", "cache-control": "no-store", "x-accel-buffering": "no" };

/**
 * Writes a desktop's stream to `response` as server-sent events, and settles when it is over. Nothing is written until
 * the desktop has accepted the call, so a refusal can still be a plain HTTP error.
 */
export function streamTo(
  response: ServerResponse,
  { desktopId, request, signal }: { desktopId: string; request: Request; signal: AbortSignal },
  context: RelayContext,
): Promise<void> {
  const { routing, clock } = context;
  const { promise, resolve, reject } = Promise.withResolvers<void>();
  const record = (name: string, json: string) => `event: ${name}\ndata: ${json}\n\n`;
  const atEnd: Cancel[] = [];
  let isOver = false;

  function end(failure?: Failure): void {
    if (isOver) return;
    isOver = true;
    for (const cancel of atEnd) cancel();
    if (!response.headersSent) return failure ? reject(V1Error.from(failure)) : resolve();
    // Leaving is the usual way for a follow to end.
    if (response.destroyed || response.closed) return resolve();
    response.once("close", clock.after(LINGER_MS, () => response.destroy()));
    response.end(failure ? record("error", JSON.stringify(failure)) : record("end", '{"dropped":0}'));
    if (failure) reject(V1Error.from(failure));
    else resolve();
  }

  const write = boundedWriter({
    write: (bytes, onWritten) => response.write(bytes, onWritten),
    overflow: () => end(TOO_SLOW.failure),
  }, context);
  signal.throwIfAborted();
  signal.addEventListener("abort", () => end((signal.reason as V1Error).failure));
  atEnd.push(routing.open(desktopId, request, {
    item(name, json) {
      if (name === "open") {
        response.writeHead(200, HEADERS);
        atEnd.push(every(clock, KEEPALIVE_MS, () => write(": keepalive\n\n")));
      }
      write(record(name, json));
    },
    end,
  }));
  return promise;
}
