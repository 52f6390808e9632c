// Cuts a text file into pages of lines, as DSH does for DeepPilot: only LF ends a line, a CR before it stays, and a
// byte order mark is dropped. A page's text has LF between its lines, and none after the last.
import { type Buffer, isUtf8 } from "node:buffer";
import { type FileText, PROJECT_REFUSALS } from "../../protocol/project.ts";
import { jsonBytes, KIB, MIB } from "../../runtime/bytes.ts";
import { setNewest } from "../../runtime/maps.ts";
import { ProjectError } from "../errors.ts";
import type { OpenFile } from "./handle.ts";

const PAGE_LINES = 200;
const PAGE_BYTES = 256 * KIB;
/** A control character takes six bytes in JSON, and the page has to fit a frame of 1 MiB. */
const PAGE_JSON_BYTES = 900 * KIB;
/** Line breaks are counted in blocks of this size. */
const BLOCK_BYTES = 256 * KIB;
/** Finding a line means reading all that is before it, so lines that begin later than this are refused. */
const MAX_SEEK_BYTES = 256 * MIB;
const MAX_INDEXED_FILES = 32;
/** A NUL this near the start makes the whole file binary. A later one spoils only its own page. */
const BINARY_SAMPLE_BYTES = 8 * KIB;
const LF = 0x0a;

export class TextPages {
  /**
   * By a file's version, how many line breaks come before each block that has been reached. Without it every page would
   * read the file from its start.
   */
  readonly #indexes = new Map<string, number[]>();

  /** The page that begins with line `offset`, counted from 1. Past the last line it is empty. */
  async read(file: OpenFile, offset: number): Promise<FileText> {
    if ((await file.read(0, BINARY_SAMPLE_BYTES)).includes(0)) throw notText();
    const start = offset === 1 ? await bomBytes(file) : await this.#afterBreak(file, offset - 1);
    // One more byte shows whether a line that fills the page ends there.
    const bytes = await file.read(start, PAGE_BYTES + 1);
    await file.assertUnchanged();
    const { lines, usedBytes } = firstLines(bytes);
    const eof = start + usedBytes >= file.info.bytes;
    return { ...file.info, offset, text: lines.join("\n"), lines: lines.length, eof };
  }

  /** The position after the file's `nth` line break, or the file's size if it has fewer. */
  async #afterBreak(file: OpenFile, nth: number): Promise<number> {
    const { version, bytes: size } = file.info;
    const index = this.#indexes.get(version) ?? [0];
    setNewest(this.#indexes, version, index, MAX_INDEXED_FILES);
    for (let block = index.findLastIndex((breaks) => breaks < nth); block * BLOCK_BYTES < size; block++) {
      if (block * BLOCK_BYTES >= MAX_SEEK_BYTES) throw new ProjectError("E_PROTOCOL", PROJECT_REFUSALS.tooFar);
      const bytes = await file.read(block * BLOCK_BYTES, BLOCK_BYTES);
      let breaks = index[block] ?? 0;
      for (let at = 0; at < bytes.length; at++) {
        if (bytes[at] === LF && ++breaks === nth) return block * BLOCK_BYTES + at + 1;
      }
      index[block + 1] = breaks;
    }
    return size;
  }
}

/** The whole lines at the start of `bytes` that fit a page. */
function firstLines(bytes: Buffer): { lines: string[]; usedBytes: number } {
  const lines: string[] = [];
  let [start, json] = [0, 0];
  while (start < bytes.length && lines.length < PAGE_LINES) {
    const lineBreak = bytes.indexOf(LF, start);
    const end = lineBreak < 0 ? bytes.length : lineBreak;
    if (end > PAGE_BYTES) break;
    const line = bytes.subarray(start, end);
    if (line.includes(0) || !isUtf8(line)) throw notText();
    const text = line.toString();
    if ((json += jsonBytes(text)) > PAGE_JSON_BYTES) break;
    lines.push(text);
    start = end + 1;
  }
  // A page cannot say that a line was cut, and a part of a line must not pass for all of it.
  if (lines.length === 0 && bytes.length > 0) throw new ProjectError("E_PROTOCOL", PROJECT_REFUSALS.longLine);
  return { lines, usedBytes: start };
}

async function bomBytes(file: OpenFile): Promise<number> {
  return (await file.read(0, 3)).toString() === "\ufeff" ? 3 : 0;
}

function notText(): ProjectError {
  return new ProjectError("E_UNSUPPORTED", PROJECT_REFUSALS.notText);
}
