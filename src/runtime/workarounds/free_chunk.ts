// Gives back at once the memory of a chunk that was read from a socket. Deno makes a new buffer for each read, and
// under load these pile up until the garbage collector runs. They then leave holes between the sockets' own memory,
// which the process never returns to the system.
import type { Buffer } from "node:buffer";
import { KIB } from "../bytes.ts";

/** Freeing a smaller chunk costs more than it saves. */
const MIN_BYTES = 4 * KIB;

/**
 * The callback for a `write` of a chunk that nothing else will use, or undefined if the chunk is small or shares its
 * buffer with others.
 */
export function freeWhenWritten({ buffer, length }: Buffer): ((error?: Error | null) => void) | undefined {
  if (length < MIN_BYTES || !(buffer instanceof ArrayBuffer) || buffer.byteLength !== length) return undefined;
  return (error) => error || buffer.transfer(0);
}
