import { KIB } from "../../runtime/bytes.ts";
import type { Cancel, Clock } from "../../runtime/clock.ts";
import { continues, type EventFrame, withText } from "../events/event_frame.ts";

/** A phone is behind once frames have waited this long without a break, or this much waits. */
const BEHIND = { ms: 100, bytes: 512 * KIB };
const URGENT_MS = 250;
const MAX_MERGED_LENGTH = 8 * KIB;

interface Waiting {
  frame: Uint8Array;
  event?: EventFrame | undefined;
  /** Set if it stands for a run of deltas, of which `event` is the last. */
  text?: string;
  bytes: number;
  cancelJump?: Cancel;
}

/** The frames that wait for room on a link, in order. Adjacent deltas are merged while the phone is behind. */
export class SendQueue {
  /** How many frames have left it. */
  taken = 0;
  readonly #clock: Clock;
  #waiting: Waiting[] = [];
  #bytes = 0;
  #isBehind = false;
  #cancelPatience: Cancel | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get bytes(): number {
    return this.#bytes;
  }

  get length(): number {
    return this.#waiting.length;
  }

  add(frame: Uint8Array, event?: EventFrame): void {
    this.#add({ frame, event, bytes: frame.length });
  }

  /** If its turn does not come soon, the frame leaves the line and `jump` is called. */
  addUrgent(frame: Uint8Array, jump: () => void): void {
    const cancelJump = this.#clock.after(URGENT_MS, () => {
      this.#remove(this.#waiting.findIndex((item) => item.frame === frame));
      jump();
    });
    this.#add({ frame, bytes: frame.length, cancelJump });
  }

  take(): Uint8Array | undefined {
    const first = this.#remove(0);
    if (!first) return undefined;
    this.taken++;
    return first.text === undefined ? first.frame : withText(first.frame, first.text);
  }

  #add(item: Waiting): void {
    if (this.#bytes === 0) this.#cancelPatience = this.#clock.after(BEHIND.ms, () => this.#fallBehind());
    this.#append(item);
    if (this.#bytes > BEHIND.bytes) this.#fallBehind();
  }

  #remove(index: number): Waiting | undefined {
    const item = index === 0 ? this.#waiting.shift() : this.#waiting.splice(index, 1)[0];
    item?.cancelJump?.();
    this.#bytes -= item?.bytes ?? 0;
    if (this.#bytes === 0) {
      this.#cancelPatience?.();
      this.#isBehind = false;
    }
    return item;
  }

  #fallBehind(): void {
    if (this.#isBehind) return;
    const waiting = this.#waiting;
    [this.#isBehind, this.#waiting, this.#bytes] = [true, [], 0];
    for (const item of waiting) this.#append(item);
  }

  #append(item: Waiting): void {
    const last = this.#waiting.at(-1);
    const [earlier = "", later = ""] = [last?.text ?? last?.event?.text, item.event?.text];
    const fits = earlier.length + later.length <= MAX_MERGED_LENGTH;
    if (this.#isBehind && last && item.event && fits && continues(last.event, item.event)) {
      Object.assign(last, item, { text: earlier + later, bytes: last.bytes + later.length });
      this.#bytes += later.length;
    } else {
      this.#waiting.push(item);
      this.#bytes += item.bytes;
    }
  }
}
