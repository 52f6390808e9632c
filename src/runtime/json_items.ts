// Takes the items of a long list out of a JSON text as it arrives, so that the text is never held or parsed whole.
import { Buffer } from "node:buffer";

const [QUOTE, COMMA, BACKSLASH] = [0x22, 0x2c, 0x5c];
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];

export class JsonItems {
  readonly #listDepth: number;
  readonly #rest: Buffer[] = [];
  /** The start of an item that goes on in the next piece. */
  #item: Buffer[] = [];
  #place: "before" | "inList" | "after" = "before";
  #depth = 0;
  #isInString = false;
  /** The next piece begins with a character that the last one ended by escaping. */
  #isEscaped = false;

  /** The list is the first one that has this many objects or lists around it. */
  constructor(depth: number) {
    this.#listDepth = depth + 1;
  }

  /** The text so far, with that list left empty. */
  get rest(): string {
    return Buffer.concat(this.#rest).toString();
  }

  /** Returns the JSON of the items that this piece of the text completes. */
  push(bytes: Uint8Array): Buffer[] {
    const piece = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    const items: Buffer[] = [];
    let from = 0;
    for (const at of this.#separatorsIn(piece)) {
      if (this.#place === "before") {
        this.#rest.push(Buffer.from(piece.subarray(from, at + 1)));
        [this.#place, from] = ["inList", at + 1];
      } else if (this.#place === "inList") {
        const end = piece.subarray(from, at);
        const item = this.#item.length === 0 ? end : Buffer.concat([...this.#item.splice(0), end]);
        if (item.length > 0) items.push(item);
        from = piece[at] === COMMA ? at + 1 : at;
        if (piece[at] === CLOSE_LIST) this.#place = "after";
      }
    }
    (this.#place === "inList" ? this.#item : this.#rest).push(piece.subarray(from));
    return items;
  }

  /** Where lists of that depth open and close, and from the first one on, where commas of that depth are. */
  #separatorsIn(piece: Buffer): number[] {
    const found: number[] = [];
    const listDepth = this.#listDepth;
    let [depth, isInString, hasOpened] = [this.#depth, this.#isInString, this.#place !== "before"];
    let at = this.#isEscaped ? 1 : 0;
    for (; at < piece.length; at++) {
      const byte = piece[at];
      if (isInString) {
        if (byte === BACKSLASH) at++;
        else if (byte === QUOTE) isInString = false;
      } else if (byte === QUOTE) isInString = true;
      else if (byte === OPEN_OBJECT) depth++;
      else if (byte === CLOSE_OBJECT) depth--;
      else if (byte === OPEN_LIST && ++depth === listDepth) {
        hasOpened = true;
        found.push(at);
      } else if (byte === CLOSE_LIST && depth-- === listDepth) found.push(at);
      else if (byte === COMMA && depth === listDepth && hasOpened) found.push(at);
    }
    [this.#depth, this.#isInString, this.#isEscaped] = [depth, isInString, at > piece.length];
    return found;
  }
}
