// Decides whether a phone that reopens a session can be sent only the rows that have changed.
//
// The phone names its copy by `sinceSeq` alone. That says nothing about a copy from before the present connection to
// DSH: meanwhile DSH may have crashed or been given another home, and may use the same seqs for other rows. Nor does it
// say whether the phone has a call's result, which changes a row without raising its seq. What was last sent tells both.
import { LRUCache } from "lru-cache";
import type { Message } from "../../protocol/objects.ts";
import type { HistoryPage } from "../../sessions/history.ts";

/** A tail that is forgotten only costs its device a whole one. */
const MAX_REMEMBERED = 4096;

/** A session on a device, and the seq of the newest row in the last tail that the device says it has applied. */
interface Copy {
  deviceId: string;
  sessionId: string;
  sinceSeq?: number | undefined;
  /** The one that asks. It gets its tails in order, or gets no later one either. */
  connectionId?: symbol | undefined;
}

/** The last tail that a device was sent of a session. */
interface Sent extends Pick<Copy, "connectionId"> {
  newest: number | undefined;
  /** A copy that names `newest` has had such a tail. Otherwise it may be an old one that ends at the same seq. */
  isProof: boolean;
  /** Nor can that copy hold a call as running. */
  isFinal: boolean;
  /** The `sinceSeq` of the copy before, if that was known to be of this log. The device keeps it if the tail is lost. */
  previous: number | undefined;
}

export class SentTails {
  readonly #sent = new LRUCache<string, Sent>({ max: MAX_REMEMBERED });

  /** The rows that the copy lacks or has in an older state. Undefined if it needs a whole tail. */
  increment(copy: Copy, stretch: HistoryPage): Message[] | undefined {
    const { sinceSeq } = copy;
    const { messages, changedAt, olderChangedAt, lastSeq } = stretch;
    const sent = this.#sent.get(keyOf(copy));
    if (!sent || sinceSeq === undefined || sinceSeq < olderChangedAt || sinceSeq > lastSeq) return undefined;
    const hasLastTail = sent.newest === sinceSeq;
    if (!isOfThisLog(copy, sent) && !(hasLastTail && sent.connectionId === copy.connectionId)) return undefined;
    // A tail holds no reply in part, so one that ended at a row had all the replies up to there.
    const endedAtRow = messages.some(({ seq }) => seq === sinceSeq);
    const isHeld = ({ seq, tool }: Message) =>
      (changedAt.get(seq) ?? seq) <= sinceSeq || (seq <= sinceSeq && (tool ? hasLastTail && sent.isFinal : endedAtRow));
    return messages.filter((row) => !isHeld(row));
  }

  /**
   * Notes that `copy` is being brought up to `stretch`. That tail may never arrive. `arrived` asks the phone whether it
   * has, and is called only if the phone's next `sinceSeq` will not show it.
   */
  sending(copy: Copy, { messages }: HistoryPage, arrived?: () => Promise<boolean>): void {
    const { sinceSeq, connectionId } = copy;
    const newest = messages.at(-1)?.seq;
    const before = this.#sent.get(keyOf(copy));
    // A copy without this tail, on the same phone or in another tab, would send the same `sinceSeq` as one with it.
    const isRepeat = before && before.newest === newest;
    const isProof = isRepeat ? before.isProof : newest !== sinceSeq;
    const wasFinal = isRepeat ? before.isFinal : isProof;
    const isFinal = wasFinal && messages.every(({ tool }) => tool?.state !== "running");
    const previous = before && isOfThisLog(copy, before) ? sinceSeq : undefined;
    const isAsked = isRepeat && before.connectionId === connectionId;
    // A repeat keeps its record, since the answer to an earlier `arrived` may be on its way there.
    const sent: Sent = Object.assign(isRepeat ? before : {}, { newest, isProof, isFinal, previous, connectionId });
    this.#sent.set(keyOf(copy), sent);
    if (!isProof && !isAsked) arrived?.().then((hasArrived) => sent.isProof ||= hasArrived);
  }

  /** For each end and start of a connection to DSH. */
  clear(): void {
    this.#sent.clear();
  }
}

function isOfThisLog({ sinceSeq }: Copy, { newest, isProof, previous }: Sent): boolean {
  return sinceSeq === previous || (sinceSeq === newest && isProof);
}

function keyOf({ deviceId, sessionId }: Copy): string {
  return `${deviceId} ${sessionId}`;
}
