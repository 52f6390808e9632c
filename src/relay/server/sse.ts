// Sends a desktop's stream (`session.follow`) to a phone as server-sent events.
import type { ServerResponse } from "node:http";
import { type Cancel, every, SECOND } from "../../runtime/clock.ts";
import { type Failure, V1Error } from "../wire.ts";
import { boundedWriter, TOO_SLOW } from "./bounded_writer.ts";
import type { RelayContext } from "./context.ts";
import type { Request } from "./routing.ts";

/** Well under the 60 s after which proxies drop a silent response. */
const KEEPALIVE_MS = 15 * SECOND;
/** How long a phone has to read the rest of a stream that has ended, before its connection is destroyed. */
const LINGER_MS = 30 * SECOND;
const HEADERS = { "content-type": "text/event-stream", "cache-control": "no-store", "x-accel-buffering": "no" };

/**
 * Opens the request and writes its items to `response`, and settles when the stream ends. Nothing is written until the
 * desktop has accepted the call, so a refusal can still be a plain HTTP error.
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
  let hasEnded = false;

  function end(failure?: Failure): void {
    if (hasEnded) return;
    hasEnded = true;
    for (const cancel of atEnd) cancel();
    if (!response.headersSent) return failure ? reject(V1Error.from(failure)) : resolve();
    // The phone has closed the connection. That is the usual way for a stream to end, and no error.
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
