import { Buffer } from "node:buffer";
import type { IncomingMessage } from "node:http";

/**
 * A request's body, or undefined as soon as it is known to be over `maxBytes`. The rest is then read and dropped: a
 * caller whose upload is cut sees a broken connection, and not the refusal. A body that breaks off is empty.
 */
export function readBody(incoming: IncomingMessage, maxBytes: number): Promise<string | undefined> {
  return new Promise((resolve) => {
    const chunks: Buffer[] = [];
    let room = Number(incoming.headers["content-length"]) > maxBytes ? -1 : maxBytes;
    if (incoming.destroyed) return resolve("");
    if (room < 0) resolve(undefined);
    incoming.on("data", (chunk: Buffer) => (room -= chunk.length) < 0 ? resolve(undefined) : chunks.push(chunk));
    incoming.once("end", () => resolve(new TextDecoder().decode(Buffer.concat(chunks))));
    incoming.once("close", () => resolve(""));
  });
}
