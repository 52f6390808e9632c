// Overwrites a part of a file. Given a string, Deno's `writeSync` ignores the position and writes where it last left
// off.
import { Buffer } from "node:buffer";
import { writeSync } from "node:fs";

export function writeTextAt(fd: number, text: string, position: number): void {
  const bytes = Buffer.from(text);
  writeSync(fd, bytes, 0, bytes.length, position);
}
