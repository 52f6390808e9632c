import { Buffer } from "node:buffer";
import { KIB } from "../../runtime/bytes.ts";

/** Redis drops a subscriber that is 32 MiB behind, so only this much is on its way at a time. */
const WINDOW_BYTES = 512 * KIB;
const PIECE_BYTES = 128 * KIB;
const NEWLINE = 0x0a;

export interface Piece {
  /** From 1, in each direction. */
  serial: number;
  /** How many bytes its sender has read. */
  read: number;
  bytes: Buffer;
}

export interface PipeEnd {
  post(piece: Piece): void;
  onLine(line: string): void;
}

/** Lines between two nodes, in both directions, over pub/sub. It never resends: it only finds out what was lost. */
export class Pipe {
  readonly #end: PipeEnd;
  readonly #out = { serial: 0, sent: 0, read: 0, queue: [] as Buffer[], queued: 0, isDue: false };
  readonly #in = { serial: 0, read: 0, told: 0, line: [] as Buffer[] };
  #isClosed = false;

  constructor(end: PipeEnd) {
    this.#end = end;
  }

  /** Bytes that have yet to leave. */
  get backlog(): number {
    return this.#out.queued;
  }

  /** The lines of one burst share a piece. A line has no line break, as JSON has none. */
  send(line: string): void {
    const out = this.#out;
    const bytes = Buffer.from(`${line}\n`);
    out.queue.push(bytes);
    out.queued += bytes.length;
    if (!out.isDue) queueMicrotask(() => this.#flush());
    out.isDue = true;
  }

  /** Sends an empty piece. Its number shows the loss of one that nothing else would have followed. */
  probe(): void {
    this.#post(Buffer.alloc(0));
  }

  /** False if a piece before it is missing. The pipe is then of no more use. */
  accept({ serial, read, bytes }: Piece): boolean {
    const incoming = this.#in;
    if (serial !== ++incoming.serial) return false;
    this.#out.read = read;
    incoming.read += bytes.length;
    let rest = bytes;
    for (let end; !this.#isClosed && (end = rest.indexOf(NEWLINE)) >= 0; rest = rest.subarray(end + 1)) {
      const last = rest.subarray(0, end);
      this.#end.onLine(String(incoming.line.length > 0 ? Buffer.concat([...incoming.line.splice(0), last]) : last));
    }
    if (rest.length > 0) incoming.line.push(rest);
    this.#flush();
    if (incoming.read - incoming.told >= PIECE_BYTES) this.probe();
    return true;
  }

  close(): void {
    this.#isClosed = true;
  }

  #flush(): void {
    const out = this.#out;
    out.isDue = false;
    while (out.queued > 0 && out.sent - out.read < WINDOW_BYTES) {
      const size = Math.min(out.queued, PIECE_BYTES);
      let taken = 0;
      const parts = out.queue.splice(0, out.queue.findIndex(({ length }) => (taken += length) >= size) + 1);
      const last = parts.at(-1);
      if (last && taken > size) out.queue.unshift(last.subarray(size - taken));
      out.queued -= size;
      out.sent += size;
      this.#post(Buffer.concat(parts, size));
    }
  }

  #post(bytes: Buffer): void {
    this.#in.told = this.#in.read;
    if (!this.#isClosed) this.#end.post({ serial: ++this.#out.serial, read: this.#in.read, bytes });
  }
}
