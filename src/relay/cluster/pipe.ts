/** Redis drops a subscriber that is 32 MiB behind, so only this many characters are on their way at a time. */
const WINDOW = 256 * 1024;
const PIECE = 64 * 1024;

export interface Piece {
  /** From 1, in each direction. */
  serial: number;
  /** How many characters its sender has read. */
  read: number;
  text: string;
}

interface PipeEnd {
  post(piece: Piece): void;
  onLine(line: string): void;
}

/** Lines between two nodes, in both directions, over pub/sub. It never resends: it only finds out what was lost. */
export class Pipe {
  readonly #end: PipeEnd;
  readonly #out = { serial: 0, sent: 0, read: 0, queue: [] as string[], queued: 0, isDue: false };
  readonly #in = { serial: 0, read: 0, told: 0, line: "" };
  #isClosed = false;

  constructor(end: PipeEnd) {
    this.#end = end;
  }

  /** Characters that have yet to leave. */
  get backlog(): number {
    return this.#out.queued;
  }

  /** The lines of one burst share a piece. A line is made of JSON, so it has no line break and no lone surrogate. */
  send(line: string): void {
    const out = this.#out;
    out.queue.push(`${line}\n`);
    out.queued += line.length + 1;
    if (!out.isDue) queueMicrotask(() => this.#flush());
    out.isDue = true;
  }

  /** Sends an empty piece. Its number shows the loss of one that nothing else would have followed. */
  probe(): void {
    this.#post("");
  }

  /** False if a piece before it is missing. The pipe is then of no more use. */
  accept({ serial, read, text }: Piece): boolean {
    const incoming = this.#in;
    if (serial !== ++incoming.serial) return false;
    this.#out.read = read;
    incoming.read += text.length;
    const lines = text.split("\n");
    lines[0] = incoming.line + lines[0];
    incoming.line = lines.pop() ?? "";
    for (const line of lines) if (!this.#isClosed) this.#end.onLine(line);
    this.#flush();
    if (incoming.read - incoming.told >= PIECE) this.probe();
    return true;
  }

  close(): void {
    this.#isClosed = true;
  }

  #flush(): void {
    const out = this.#out;
    out.isDue = false;
    while (out.queued > 0 && out.sent - out.read < WINDOW) {
      const size = Math.min(out.queued, PIECE);
      let taken = 0;
      const parts = out.queue.splice(0, out.queue.findIndex(({ length }) => (taken += length) >= size) + 1);
      const last = parts.pop() ?? "";
      let cut = last.length - (taken - size);
      // Half of a surrogate pair would not survive as UTF-8.
      if ((last.codePointAt(cut - 1) ?? 0) > 0xffff) cut++;
      if (cut < last.length) out.queue.unshift(last.slice(cut));
      const text = parts.join("") + last.slice(0, cut);
      out.queued -= text.length;
      out.sent += text.length;
      this.#post(text);
    }
  }

  #post(text: string): void {
    this.#in.told = this.#in.read;
    if (!this.#isClosed) this.#end.post({ serial: ++this.#out.serial, read: this.#in.read, text });
  }
}
