// Gives event frames their sequence numbers, and stores what has to outlive a restart: the numbering, and the notices.
// No other frame is stored, since a cursor from before a restart is never resumed.
import type { Clock } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import { messageOf } from "../../runtime/text.ts";
import type { Stored } from "../../store/records.ts";
import type { Store, Write } from "../../store/store.ts";

/** Seqs start from the clock in microseconds, so they stay above an earlier run's even if the store was restored. */
const SEQS_PER_MS = 1000;
/** Seqs are reserved on disk this many at a time and ahead of need, so writes are rare and no frame waits for one. */
const RESERVED_SEQS = 1_000_000;
const MAX_NOTICES = 256;

interface Parts {
  store: Store;
  clock: Clock;
  log: Log;
}

export class EventLog {
  readonly #parts: Parts;
  readonly #notices: Stored<"notice">[];
  #seq: number;
  #reservedUpTo: number;

  private constructor(parts: Parts, seq: number, notices: Stored<"notice">[]) {
    this.#parts = parts;
    this.#seq = seq;
    this.#reservedUpTo = seq + RESERVED_SEQS;
    this.#notices = notices;
  }

  static async load(parts: Parts): Promise<EventLog> {
    const { store, clock } = parts;
    const seq = Math.max(await store.get("seqMark") ?? 0, clock.now() * SEQS_PER_MS) + 1;
    const notices = [...(await store.list("notice")).values()].sort((a, b) => a.seq - b.seq);
    const log = new EventLog(parts, seq, notices);
    await store.commit({ kind: "seqMark", value: log.#reservedUpTo });
    return log;
  }

  /** The newest seq given out. */
  get cursor(): number {
    return this.#seq;
  }

  nextSeq(): number {
    if (this.#reservedUpTo - this.#seq < RESERVED_SEQS / 2) {
      this.#writeBehind({ kind: "seqMark", value: this.#reservedUpTo += RESERVED_SEQS });
    }
    return ++this.#seq;
  }

  /** A notice that is announced again replaces its earlier copy. */
  storeNotice(notice: Stored<"notice">): void {
    const earlier = this.#notices.findIndex(({ payload }) => payload.notificationId === notice.payload.notificationId);
    const dropped = earlier >= 0 ? this.#notices.splice(earlier, 1) : [];
    this.#notices.push(notice);
    dropped.push(...this.#notices.splice(0, this.#notices.length - MAX_NOTICES));
    this.#writeBehind(
      { kind: "notice", id: String(notice.seq), value: notice },
      ...dropped.map(({ seq }): Write => ({ kind: "notice", id: String(seq) })),
    );
  }

  /** Gives a stored notice a higher seq for one device. The others may have had it under its first one. */
  moveNotice(notificationId: string, deviceId: string, seq: number): void {
    const notice = this.#notices.find(({ payload }) => payload.notificationId === notificationId);
    if (!notice) return;
    notice.seqByDevice = { ...notice.seqByDevice, [deviceId]: seq };
    this.#writeBehind({ kind: "notice", id: String(notice.seq), value: notice });
  }

  /** With the seqs that they have for this device, and in that order. */
  noticesAfter(cursor: number, deviceId: string): Stored<"notice">[] {
    return this.#notices.map((notice) => ({ ...notice, seq: notice.seqByDevice?.[deviceId] ?? notice.seq }))
      .filter(({ seq }) => seq > cursor).sort((a, b) => a.seq - b.seq);
  }

  #writeBehind(...writes: Write[]): void {
    this.#parts.store.commit(...writes).catch((error) => {
      this.#parts.log.warn(`Cannot write the event log: ${messageOf(error)}`);
    });
  }
}
