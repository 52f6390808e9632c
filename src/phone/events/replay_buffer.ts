// Keeps the newest event frames in memory, for phones that reconnect. It serves a cursor only if it still has every
// frame after that cursor.
import { MIB } from "../../runtime/bytes.ts";
import type { EventFrame } from "./event_frame.ts";

/** Half the backlog that a socket may have, so that any replay fits. */
const LIMITS = { frames: 10_000, bytes: 2 * MIB };

export class ReplayBuffer {
  readonly #limits: typeof LIMITS;
  /**
   * A queue made of two stacks, since taking from the front of a long array or a Map is slow. `#older` has its oldest
   * frame on top.
   */
  #older: EventFrame[] = [];
  #newer: EventFrame[] = [];
  #bytes = 0;
  /** The oldest cursor that can be served. */
  #floor = Infinity;

  constructor(limits = LIMITS) {
    this.#limits = limits;
  }

  /** Forgets everything, and from now on serves cursors from `floor`. With Infinity it serves none. */
  restart(floor: number): void {
    [this.#older, this.#newer] = [[], []];
    this.#bytes = 0;
    this.#floor = floor;
  }

  add(event: EventFrame): void {
    this.#newer.push(event);
    this.#bytes += bytesOf(event);
    while (this.#older.length + this.#newer.length > this.#limits.frames || this.#bytes > this.#limits.bytes) {
      if (this.#older.length === 0) [this.#older, this.#newer] = [this.#newer.reverse(), []];
      const oldest = this.#older.pop() ?? event;
      this.#bytes -= bytesOf(oldest);
      this.#floor = Math.max(this.#floor, oldest.seq);
    }
  }

  serves(cursor: number): boolean {
    return cursor >= this.#floor;
  }

  after(cursor: number): EventFrame[] | undefined {
    if (!this.serves(cursor)) return undefined;
    return this.#older.toReversed().concat(this.#newer).filter(({ seq }) => seq > cursor);
  }
}

function bytesOf({ frame, frameForApps }: EventFrame): number {
  return (frame?.length ?? 0) + (frameForApps?.length ?? 0);
}
