// Says which notifications replace each other: in the outbox, at the push service, and on the phone.
import type { Notice } from "../protocol/objects.ts";
import { isAsk } from "../sessions/notices.ts";

/**
 * A notification replaces an earlier one with the same subject. News of a session makes older news of its kind
 * needless. But each ask needs an answer of its own, so none may replace another.
 */
export function subjectOf(notice: Pick<Notice, "category" | "notificationId" | "sessionId">): string {
  return isAsk(notice) ? notice.notificationId : `${notice.category}:${notice.sessionId}`;
}
