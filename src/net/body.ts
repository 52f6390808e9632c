// Reads the body of an HTTP request within a size limit and a memory budget, and discards a body that nobody will read.
import { Buffer } from "node:buffer";
import type { IncomingMessage } from "node:http";
import { setImmediate } from "node:timers";
import { systemClock } from "../runtime/clock.ts";
import type { OwnerBudget } from "./memory_budget.ts";

/**
 * Reading pauses after this many chunks. A body in chunks of one byte would otherwise block the event loop for seconds.
 */
const CHUNKS_PER_TURN = 256;
const NOTHING = Buffer.alloc(0);
const BYTE_ORDER_MARK = Buffer.from("\ufeff");

/**
 * Resolves to the body, or to the cause as soon as the body is known to exceed `maxBytes` or `budget`. The rest is then
 * read and dropped, since a caller whose upload is cut off would see a broken connection and not the refusal. A body
 * that breaks off counts as empty.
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
    yieldRegularly(incoming).on("data", append);
    incoming.once("end", () => finish(withoutBom(buffer.subarray(0, length))));
    incoming.once("close", () => finish(NOTHING));
  });
}

/**
 * Discards the rest of a request that was answered before it had fully arrived, and closes the socket if that takes
 * longer than `timeoutMs`. Node's request timeout no longer applies by then, and Node would go on discarding for ever,
 * without a pause.
 */
export function dropRest(incoming: IncomingMessage, timeoutMs: number): void {
  const { socket } = incoming;
  if (socket.destroyed) return;
  // Once we have begun to read the body, Node's server does not discard it itself.
  yieldRegularly(incoming).read(0);
  const cancel = systemClock.after(timeoutMs, () => socket.destroy());
  socket.once("close", cancel);
  incoming.once("end", () => {
    cancel();
    socket.off("close", cancel);
  });
}

function yieldRegularly(incoming: IncomingMessage): IncomingMessage {
  let chunks = 0;
  return incoming.on("data", () => {
    // A request can have two of these listeners. If both paused it, both would resume it, and so double the chunks in
    // each turn.
    if (++chunks % CHUNKS_PER_TURN !== 0 || incoming.isPaused()) return;
    incoming.pause();
    setImmediate(() => incoming.resume());
  });
}

function withoutBom(body: Buffer): Buffer {
  const { length } = BYTE_ORDER_MARK;
  return BYTE_ORDER_MARK.equals(body.subarray(0, length)) ? body.subarray(length) : body;
}
