// How a session is named and what state it is said to be in, wherever it is shown.
import type { SessionSummary } from "../../protocol/objects.ts";
import type { Computer } from "../state/computer.ts";
import { t } from "../text/text.ts";

export function titleOf({ title }: SessionSummary): string {
  return title === "Untitled session" ? t.untitled : title || t.newSession;
}

/** While DSH is out of sight, a session that was at work may be in any state. */
export function stateOf(session: SessionSummary, computer: Computer): keyof typeof t.state {
  const { pendingApproval, pendingQuestion, status, retry } = session;
  if (status === "running" && computer.isOutOfTouch.value) return "unknown";
  return pendingApproval ? "approval" : pendingQuestion ? "question" : retry ? "retrying" : status;
}
