// The frames that wait, in order, for room on one phone's link. While the phone is behind, adjacent deltas (the pieces
// of a streaming reply) are merged into one frame, so that it can catch up.
import { KIB } from "../../runtime/bytes.ts";
import type { Cancel, Clock } from "../../runtime/clock.ts";
import { canMerge, type EventFrame, withText } from "../events/event_frame.ts";

/** A phone is behind once frames have waited this long without a break, or this much waits. */
const BEHIND = { ms: 100, bytes: 512 * KIB };
const URGENT_MS = 250;
const MAX_MERGED_LENGTH = 8 * KIB;

interface Entry {
  frame: Uint8Array;
  event?: EventFrame | undefined;
  /**
   * The merged text, if this entry stands for a run of deltas. `event` and `frame` are then those of the last delta.
   */
  text?: string;
  bytes: number;
  cancelOvertake?: Cancel;
}

export class SendQueue {
  /** How many frames have been taken from the queue so far. */
  taken = 0;
  readonly #clock: Clock;
  #entries: Entry[] = [];
  #bytes = 0;
  #isBehind = false;
  #cancelBehindTimer: Cancel | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get bytes(): number {
    return this.#bytes;
  }

  get length(): number {
    return this.#entries.length;
  }

  add(frame: Uint8Array, event?: EventFrame): void {
    this.#add({ frame, event, bytes: frame.length });
  }

  /** If the frame's turn does not come within `URGENT_MS`, it is removed from the queue and `overtake` is called. */
  addUrgent(frame: Uint8Array, overtake: () => void): void {
    const cancelOvertake = this.#clock.after(URGENT_MS, () => {
      this.#remove(this.#entries.findIndex((entry) => entry.frame === frame));
      overtake();
    });
    this.#add({ frame, bytes: frame.length, cancelOvertake });
  }

  take(): Uint8Array | undefined {
    const first = this.#remove(0);
    if (!first) return undefined;
    this.taken++;
    return first.text === undefined ? first.frame : withText(first.frame, first.text);
  }

  #add(entry: Entry): void {
    if (this.#bytes === 0) this.#cancelBehindTimer = this.#clock.after(BEHIND.ms, () => this.#fallBehind());
    this.#append(entry);
    if (this.#bytes > BEHIND.bytes) this.#fallBehind();
  }

  #remove(index: number): Entry | undefined {
    const entry = index === 0 ? this.#entries.shift() : this.#entries.splice(index, 1)[0];
    entry?.cancelOvertake?.();
    this.#bytes -= entry?.bytes ?? 0;
    if (this.#bytes === 0) {
      this.#cancelBehindTimer?.();
      this.#isBehind = false;
    }
    return entry;
  }

  #fallBehind(): void {
    if (this.#isBehind) return;
    const entries = this.#entries;
    [this.#isBehind, this.#entries, this.#bytes] = [true, [], 0];
    for (const entry of entries) this.#append(entry);
  }

  #append(entry: Entry): void {
    const last = this.#entries.at(-1);
    const [earlier = "", later = ""] = [last?.text ?? last?.event?.text, entry.event?.text];
    const fits = earlier.length + later.length <= MAX_MERGED_LENGTH;
    if (this.#isBehind && last && entry.event && fits && canMerge(last.event, entry.event)) {
      Object.assign(last, entry, { text: earlier + later, bytes: last.bytes + later.length });
      this.#bytes += later.length;
    } else {
      this.#entries.push(entry);
      this.#bytes += entry.bytes;
    }
  }
}
