import { Buffer } from "node:buffer";
import type { IncomingMessage } from "node:http";
import { setImmediate } from "node:timers";
import { systemClock } from "../runtime/clock.ts";
import type { OwnerBudget } from "./memory_budget.ts";

/** A body in chunks of one byte would otherwise keep the event loop for seconds. */
const CHUNKS_PER_TURN = 256;
const NOTHING = Buffer.alloc(0);
const BYTE_ORDER_MARK = Buffer.from("\ufeff");

/**
 * A request's body, or the cause as soon as it is known to be over `maxBytes` or to have no room. The rest is then read
 * and dropped: a caller whose upload is cut sees a broken connection, and not the refusal. A body that breaks off is empty.
 */
export function readBytes(
  incoming: IncomingMessage,
  maxBytes: number,
  budget?: OwnerBudget,
): Promise<Buffer | "too-large" | "no-room"> {
  return new Promise((resolve) => {
    if (incoming.destroyed) return resolve(NOTHING);
    // One buffer that doubles. A list would spend an object on each chunk, and a chunk can be a single byte.
    let [buffer, length] = [NOTHING, 0];
    const reservation = budget?.(() => finish("no-room"));
    function finish(result: Parameters<typeof resolve>[0]): void {
      incoming.off("data", append).resume();
      [buffer, length] = [NOTHING, 0];
      reservation?.clear();
      resolve(result);
    }
    function append(chunk: Buffer): void {
      const end = length + chunk.length;
      if (end > maxBytes) return finish("too-large");
      if (end > buffer.length) buffer = Buffer.concat([buffer], Math.min(maxBytes, Math.max(end, 2 * length)));
      length += chunk.copy(buffer, length);
      reservation?.add(chunk.length);
    }
    if (Number(incoming.headers["content-length"]) > maxBytes) return finish("too-large");
    takeTurns(incoming).on("data", append);
    incoming.once("end", () => finish(withoutMark(buffer.subarray(0, length))));
    incoming.once("close", () => finish(NOTHING));
  });
}

/**
 * For a request that has been answered before its end. The server's own timeout is over by then, and it would discard
 * the rest for ever, without a pause.
 */
export function dropRest(incoming: IncomingMessage, timeoutMs: number): void {
  const { socket } = incoming;
  if (socket.destroyed) return;
  // A read makes the server leave the body to us.
  takeTurns(incoming).read(0);
  const cancel = systemClock.after(timeoutMs, () => socket.destroy());
  socket.once("close", cancel);
  incoming.once("end", () => {
    cancel();
    socket.off("close", cancel);
  });
}

function takeTurns(incoming: IncomingMessage): IncomingMessage {
  let chunks = 0;
  return incoming.on("data", () => {
    // Two that both paused would both resume, and so double the chunks in each turn.
    if (++chunks % CHUNKS_PER_TURN !== 0 || incoming.isPaused()) return;
    incoming.pause();
    setImmediate(() => incoming.resume());
  });
}

function withoutMark(body: Buffer): Buffer {
  const { length } = BYTE_ORDER_MARK;
  return BYTE_ORDER_MARK.equals(body.subarray(0, length)) ? body.subarray(length) : body;
}
