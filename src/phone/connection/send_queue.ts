// The frames that wait for room on one phone's link. They leave in order, unless the phone is behind. Then the deltas
// (the pieces of a streaming reply) of each session are merged, so that it can catch up, and asks go first. Frames whose
// order has changed get new seqs before they leave.
import { KIB } from "../../runtime/bytes.ts";
import type { Cancel, Clock } from "../../runtime/clock.ts";
import { canMerge, type EventFrame, withText } from "../events/event_frame.ts";

/** A phone is behind once frames have waited this long without a break, or this much waits. */
const BEHIND = { ms: 100, bytes: 512 * KIB };
/** How long an urgent reply waits for its turn before it overtakes the queue. */
const URGENT_MS = 250;
const MAX_MERGED_LENGTH = 8 * KIB;

/** Returns copies of these event frames, numbered in the order given. */
export type Renumber = (events: EventFrame[]) => EventFrame[];

interface Entry {
  frame: Uint8Array;
  /** Unset for a reply. */
  event?: EventFrame | undefined;
  /** The whole text, if this entry stands for several deltas. `event` and `frame` are then those of the last one. */
  text?: string;
  bytes: number;
  /** It has a higher seq than an entry behind it, so the queue needs new seqs before it leaves. */
  isOutOfOrder?: boolean;
  /** Set for an urgent reply. */
  cancelOvertake?: Cancel;
}

export class SendQueue {
  renumber: Renumber = (events) => events;
  readonly #clock: Clock;
  #entries: Entry[] = [];
  /** By session: its last entry, if a later delta may join it. */
  readonly #lastOfSession = new Map<string | undefined, Entry>();
  #bytes = 0;
  /** How many replies and asks wait. */
  #pressing = 0;
  #isBehind = false;
  #cancelBehindTimer: Cancel | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get bytes(): number {
    return this.#bytes;
  }

  /** Whether the next frame is a delta, and no reply or ask waits behind it. */
  get canWait(): boolean {
    return this.#pressing === 0 && !!this.#entries[0]?.event?.text;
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

  take(): { frame: Uint8Array; isMerged: boolean } | undefined {
    if (this.#entries[0]?.isOutOfOrder) this.#renumberAll();
    const first = this.#remove(0);
    return first && { frame: frameOf(first), isMerged: first.text !== undefined };
  }

  /** Merges and reorders from now until the queue is empty. */
  fallBehind(): void {
    if (this.#isBehind) return;
    const entries = this.#entries;
    [this.#isBehind, this.#entries, this.#bytes] = [true, [], 0];
    for (const entry of entries) this.#place(entry);
  }

  clear(): void {
    while (this.#remove(0));
  }

  /** Returns a function that says whether all that waits now has left. */
  mark(): () => boolean {
    // An entry that is merged away adds its text to one that was ahead of it, and so is in this set too.
    const waiting = new Set(this.#entries);
    return () => !this.#entries.some((entry) => waiting.has(entry));
  }

  #add(entry: Entry): void {
    if (this.#bytes === 0) this.#cancelBehindTimer = this.#clock.after(BEHIND.ms, () => this.fallBehind());
    if (isPressing(entry)) this.#pressing++;
    this.#place(entry);
    if (this.#bytes > BEHIND.bytes) this.fallBehind();
  }

  #remove(index: number): Entry | undefined {
    const entry = index === 0 ? this.#entries.shift() : this.#entries.splice(index, 1)[0];
    if (!entry) return undefined;
    entry.cancelOvertake?.();
    if (isPressing(entry)) this.#pressing--;
    const sessionId = entry.event?.sessionId;
    if (this.#lastOfSession.get(sessionId) === entry) this.#lastOfSession.delete(sessionId);
    this.#bytes -= entry.bytes;
    if (this.#bytes === 0) {
      this.#cancelBehindTimer?.();
      this.#isBehind = false;
    }
    return entry;
  }

  #place(entry: Entry): void {
    if (this.#isBehind && this.#merge(entry)) return;
    this.#bytes += entry.bytes;
    const at = this.#isBehind && entry.event?.isAsk ? this.#entries.findLastIndex(holdsBackAsks) + 1 : Infinity;
    entry.isOutOfOrder = at < this.#entries.length;
    this.#entries.splice(at, 0, entry);
    if (!this.#isBehind) return;
    if (entry.event) this.#lastOfSession.set(entry.event.sessionId, entry);
    else if (isOrderedReply(entry)) this.#lastOfSession.clear();
  }

  /** Adds a delta's text to its session's last entry, if that is a delta of the same text. */
  #merge({ frame, event }: Entry): boolean {
    const last = this.#lastOfSession.get(event?.sessionId);
    if (!last || !event || !canMerge(last.event, event)) return false;
    const text = `${last.text ?? last.event?.text}${event.text}`;
    if (text.length > MAX_MERGED_LENGTH) return false;
    const addedBytes = event.text?.length ?? 0;
    Object.assign(last, { frame, event, text, bytes: last.bytes + addedBytes });
    last.isOutOfOrder ||= !event.isStreamDelta && last !== this.#entries.at(-1);
    this.#bytes += addedBytes;
    return true;
  }

  /** New seqs are higher than any that a frame in the queue has, so all of those need one. */
  #renumberAll(): void {
    const entries = this.#entries.filter((entry): entry is Entry & { event: EventFrame } => !!entry.event);
    const copies = this.renumber(entries.map((entry) => ({
      ...entry.event,
      ...entry.text !== undefined && { text: entry.text },
      frame: frameOf(entry),
      frameForApps: undefined,
    })));
    for (const [index, entry] of entries.entries()) {
      Object.assign(entry, { event: copies[index], frame: copies[index]?.frame, isOutOfOrder: false });
    }
    // Otherwise each merge would have a long queue numbered again.
    this.#lastOfSession.clear();
  }
}

function frameOf({ frame, text }: Entry): Uint8Array {
  return text === undefined ? frame : withText(frame, text);
}

function isPressing({ event }: Entry): boolean {
  return !event || !!event.isAsk;
}

/** A reply that is not urgent. Nothing may pass it: it may be a snapshot, which would undo the change that had passed. */
function isOrderedReply({ event, cancelOvertake }: Entry): boolean {
  return !event && !cancelOvertake;
}

function holdsBackAsks(entry: Entry): boolean {
  return isOrderedReply(entry) || !!entry.event?.isAsk;
}
