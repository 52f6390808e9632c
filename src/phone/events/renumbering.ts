// An app keeps only the highest seq that it got as its cursor, so frames must leave in the order of their seqs. When a
// slow connection changes that order, it sends copies with new seqs in place of all the frames that wait on it.
//
// No other connection is sent those seqs. So a cursor among them means that the phone has had all older frames but for
// the remaining copies, and a replay sends it just those. To an older cursor the copies are needless, since it gets the
// originals.
import { type EventFrame, withSeq } from "./event_frame.ts";
import type { EventLog } from "./event_log.ts";
import type { ReplayBuffer } from "./replay_buffer.ts";

export interface RenumberingParts {
  eventLog: Pick<EventLog, "cursor" | "nextSeq" | "moveNotice">;
  buffer: Pick<ReplayBuffer, "add">;
}

/** The connection whose frames get new seqs. */
interface Recipient {
  deviceId: string;
  /** The newest seq at the time of its last `s2c.resync`. */
  resyncedAt: number;
}

export function renumber(
  events: EventFrame[],
  { deviceId, resyncedAt }: Recipient,
  { eventLog, buffer }: RenumberingParts,
): EventFrame[] {
  const firstCopySeq = eventLog.cursor + 1;
  const copies = events.map((event) => {
    if (event.isStreamDelta) return event;
    const copy = { ...withSeq(event, eventLog.nextSeq()), originalSeq: event.originalSeq ?? event.seq, firstCopySeq };
    buffer.add(copy);
    // A cursor that is too old for a replay still gets the stored notices after it.
    if (copy.noticeId) eventLog.moveNotice(copy.noticeId, deviceId, copy.seq);
    return copy;
  });
  // The resync may still wait behind these frames, and their new seqs no longer show that they are from before the gap.
  // An entry without a frame keeps a cursor among them from being resumed.
  if (copies.some(({ originalSeq = Infinity }) => originalSeq <= resyncedAt)) {
    buffer.add({ seq: eventLog.nextSeq(), scopes: [], firstCopySeq });
  }
  return copies;
}

export function isNeedlessCopy({ firstCopySeq = -Infinity }: EventFrame, cursor: number): boolean {
  return cursor < firstCopySeq;
}
