import { createReadStream } from "node:fs";
import { text } from "node:stream/consumers";
import { MIB } from "./bytes.ts";
import { messageOf } from "./text.ts";

/** A key, certificate or token that a user names. `what` is for the message. Only the first MiB is read. */
export function readSmallFile(path: string, what: string): Promise<string> {
  return text(createReadStream(path, { end: MIB })).catch((error) => {
    throw new Error(`Cannot read ${what} ${path}: ${messageOf(error)}`);
  });
}
