import { MIB } from "../runtime/bytes.ts";
import type { Push } from "./pushes.ts";

/** Half the backlog that a socket may have, so that a whole replay always fits. */
const LIMITS = { frames: 10_000, bytes: 2 * MIB };

/** The newest pushes. It serves a cursor only if it has every push after it. */
export class Ring {
  readonly #limits: typeof LIMITS;
  /** By seq. A Map gives up its oldest entry in constant time. */
  readonly #pushes = new Map<number, Push>();
  #bytes = 0;
  /** The oldest cursor that can be served. */
  #floor = Infinity;

  constructor(limits = LIMITS) {
    this.#limits = limits;
  }

  /** Forgets everything, and from now on serves cursors from `floor`. With Infinity it serves none. */
  restart(floor: number): void {
    this.#pushes.clear();
    this.#bytes = 0;
    this.#floor = floor;
  }

  add(push: Push): void {
    this.#pushes.set(push.seq, push);
    this.#bytes += push.frame?.length ?? 0;
    while (this.#pushes.size > this.#limits.frames || this.#bytes > this.#limits.bytes) {
      const [oldest = push] = this.#pushes.values();
      this.#pushes.delete(oldest.seq);
      this.#bytes -= oldest.frame?.length ?? 0;
      this.#floor = Math.max(this.#floor, oldest.seq);
    }
  }

  serves(cursor: number): boolean {
    return cursor >= this.#floor;
  }

  after(cursor: number): Push[] | undefined {
    return this.serves(cursor) ? this.#pushes.values().filter(({ seq }) => seq > cursor).toArray() : undefined;
  }
}
