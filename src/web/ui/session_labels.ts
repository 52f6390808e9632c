// The title and state that the app shows for a session, on every screen.
import type { SessionSummary } from "../../protocol/objects.ts";
import type { Computer } from "../state/computer.ts";
import { t } from "../text/text.ts";

export function titleOf({ title }: SessionSummary): string {
  return title === "Untitled session" ? t.untitled : title || t.newSession;
}

/** A session that was running is "unknown" while DSH is unreachable, since its turn may have ended. */
export function stateOf(session: SessionSummary, computer: Computer): keyof typeof t.state {
  const { pendingApproval, pendingQuestion, status, retry } = session;
  if (status === "running" && computer.isHostUnreachable.value) return "unknown";
  return pendingApproval ? "approval" : pendingQuestion ? "question" : retry ? "retrying" : status;
}
