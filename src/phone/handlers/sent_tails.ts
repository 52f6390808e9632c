// Decides whether a phone that reopens a session can be sent only the rows that have changed (an increment), instead of
// all the newest rows (a whole tail).
//
// The phone describes its copy of the transcript by `sinceSeq` alone, which leaves two things open. The copy may be
// from before the present connection to DSH, and DSH may since have crashed or been given another home, and use the
// same seqs for other rows. The copy may also lack a tool call's result, which changes a row without raising its seq.
// Remembering the last tail that each device was sent settles both.
import { LRUCache } from "lru-cache";
import type { Message } from "../../protocol/objects.ts";
import type { HistoryPage } from "../../sessions/history.ts";

/** Forgetting a tail is safe: the device is then sent a whole tail the next time. */
const MAX_REMEMBERED = 4096;

/** A device's copy of one session. `sinceSeq` is the seq of the newest row in the last tail that it has applied. */
interface PhoneCopy {
  deviceId: string;
  sessionId: string;
  sinceSeq?: number | undefined;
  /** The connection that asks. A connection delivers in order, so if it loses one tail, it gets no later one either. */
  connectionId?: symbol | undefined;
}

/** The last tail that a device was sent of a session. */
interface SentTail extends Pick<PhoneCopy, "connectionId"> {
  newestSeq: number | undefined;
  /**
   * A `sinceSeq` equal to `newestSeq` proves that the copy has had this tail, or a repeat of it. If false, the copy may
   * instead be an old one that happens to end at the same seq.
   */
  provesArrival: boolean;
  /** A copy with that `sinceSeq` is also known to show no tool call as running. */
  hasNoRunningCall: boolean;
  /**
   * The `sinceSeq` that this tail was asked with, if that copy was known to come from DSH's current log. If the tail is
   * lost, the device asks with the same one again.
   */
  previousSinceSeq: number | undefined;
}

export class SentTails {
  readonly #sent = new LRUCache<string, SentTail>({ max: MAX_REMEMBERED });

  /** The rows that the copy lacks or has in an older state. Undefined if it needs a whole tail. */
  increment(copy: PhoneCopy, page: HistoryPage): Message[] | undefined {
    const { sinceSeq } = copy;
    const { messages, changedAt, olderChangedAt, lastSeq } = page;
    const sent = this.#sent.get(keyOf(copy));
    if (!sent || sinceSeq === undefined || sinceSeq < olderChangedAt || sinceSeq > lastSeq) return undefined;
    const hasLastTail = sent.newestSeq === sinceSeq;
    if (!isFromCurrentLog(copy, sent) && !(hasLastTail && sent.connectionId === copy.connectionId)) return undefined;
    // A tail never holds part of a reply. So a copy that ends at one of these rows has every reply up to there in full.
    // That does not hold for the row of a command, which can be run while a reply streams.
    const endedAtRow = messages.some(({ seq, operation }) => seq === sinceSeq && !operation);
    const isHeld = ({ seq, tool }: Message) =>
      (changedAt.get(seq) ?? seq) <= sinceSeq ||
      (seq <= sinceSeq && (tool ? hasLastTail && sent.hasNoRunningCall : endedAtRow));
    return messages.filter((row) => !isHeld(row));
  }

  /**
   * Records that `page` is being sent to update `copy`. The tail may never arrive. `confirmArrival` asks the phone
   * whether it has, and is called only if the phone's next `sinceSeq` will not show that.
   */
  record(copy: PhoneCopy, { messages }: HistoryPage, confirmArrival?: () => Promise<boolean>): void {
    const { sinceSeq, connectionId } = copy;
    const newestSeq = messages.at(-1)?.seq;
    const before = this.#sent.get(keyOf(copy));
    // A copy without this tail, on the same phone or in another tab, would send the same `sinceSeq` as one with it.
    const isRepeat = before && before.newestSeq === newestSeq;
    const provesArrival = isRepeat ? before.provesArrival : newestSeq !== sinceSeq;
    const hadNoRunningCall = isRepeat ? before.hasNoRunningCall : provesArrival;
    const hasNoRunningCall = hadNoRunningCall && messages.every(({ tool }) => tool?.state !== "running");
    const previousSinceSeq = before && isFromCurrentLog(copy, before) ? sinceSeq : undefined;
    const wasAsked = isRepeat && before.connectionId === connectionId;
    // A repeat updates the same object, since a `confirmArrival` that is still pending will write its result there.
    const sent: SentTail = Object.assign(isRepeat ? before : {}, {
      newestSeq,
      provesArrival,
      hasNoRunningCall,
      previousSinceSeq,
      connectionId,
    });
    this.#sent.set(keyOf(copy), sent);
    if (!provesArrival && !wasAsked) confirmArrival?.().then((hasArrived) => sent.provesArrival ||= hasArrived);
  }

  /** Call it whenever a connection to DSH ends or starts. */
  clear(): void {
    this.#sent.clear();
  }
}

function isFromCurrentLog({ sinceSeq }: PhoneCopy, { newestSeq, provesArrival, previousSinceSeq }: SentTail): boolean {
  return sinceSeq === previousSinceSeq || (sinceSeq === newestSeq && provesArrival);
}

function keyOf({ deviceId, sessionId }: PhoneCopy): string {
  return `${deviceId} ${sessionId}`;
}
