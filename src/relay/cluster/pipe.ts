// An ordered, two-way stream of text lines between two relay nodes, with flow control. The text travels over Redis
// pub/sub, which can lose messages, so it goes in numbered chunks. A pipe detects a loss, but never resends.

/** Redis drops a subscriber that is 32 MiB behind, so only this many characters are on their way at a time. */
const WINDOW = 256 * 1024;
const CHUNK_SIZE = 64 * 1024;

export interface Chunk {
  /** Counts from 1, separately in each direction. */
  serial: number;
  /** The acknowledgement: how many characters the chunk's sender has received so far. */
  read: number;
  text: string;
}

interface PipeCallbacks {
  post(chunk: Chunk): void;
  onLine(line: string): void;
}

export class Pipe {
  readonly #callbacks: PipeCallbacks;
  readonly #out = { serial: 0, sent: 0, read: 0, queue: [] as string[], queued: 0, isFlushDue: false };
  readonly #in = { serial: 0, read: 0, acknowledged: 0, line: "" };
  #isClosed = false;

  constructor(callbacks: PipeCallbacks) {
    this.#callbacks = callbacks;
  }

  /** How many characters are waiting to be sent. */
  get backlog(): number {
    return this.#out.queued;
  }

  /**
   * Queues a line. Lines that are queued together share a chunk. A line must have no line break and no lone surrogate,
   * which holds for any line that is made of JSON.
   */
  send(line: string): void {
    const out = this.#out;
    out.queue.push(`${line}\n`);
    out.queued += line.length + 1;
    if (!out.isFlushDue) queueMicrotask(() => this.#flush());
    out.isFlushDue = true;
  }

  /**
   * Sends an empty chunk, which acknowledges what has been read. A loss shows only when a later chunk arrives, so this
   * also reveals the loss of the last chunk before a pause.
   */
  probe(): void {
    this.#post("");
  }

  /** False if an earlier chunk is missing. The pipe is then of no more use. */
  accept({ serial, read, text }: Chunk): boolean {
    const incoming = this.#in;
    if (serial !== ++incoming.serial) return false;
    this.#out.read = read;
    incoming.read += text.length;
    const lines = text.split("\n");
    lines[0] = incoming.line + lines[0];
    incoming.line = lines.pop() ?? "";
    for (const line of lines) if (!this.#isClosed) this.#callbacks.onLine(line);
    this.#flush();
    if (incoming.read - incoming.acknowledged >= CHUNK_SIZE) this.probe();
    return true;
  }

  close(): void {
    this.#isClosed = true;
  }

  #flush(): void {
    const out = this.#out;
    out.isFlushDue = false;
    while (out.queued > 0 && out.sent - out.read < WINDOW) {
      const size = Math.min(out.queued, CHUNK_SIZE);
      let taken = 0;
      const parts = out.queue.splice(0, out.queue.findIndex(({ length }) => (taken += length) >= size) + 1);
      const last = parts.pop() ?? "";
      let splitAt = last.length - (taken - size);
      // Half of a surrogate pair would not survive as UTF-8.
      if ((last.codePointAt(splitAt - 1) ?? 0) > 0xffff) splitAt++;
      if (splitAt < last.length) out.queue.unshift(last.slice(splitAt));
      const text = parts.join("") + last.slice(0, splitAt);
      out.queued -= text.length;
      out.sent += text.length;
      this.#post(text);
    }
  }

  #post(text: string): void {
    this.#in.acknowledged = this.#in.read;
    if (!this.#isClosed) this.#callbacks.post({ serial: ++this.#out.serial, read: this.#in.read, text });
  }
}
