// The requests that list and answer approvals and questions. Whoever answers too late is told what the outcome was.
import type { ApprovalOutcome } from "../../protocol/objects.ts";
import { isHostError } from "../../sessions/errors.ts";
import { withDetailsInQuestions } from "../connection/known_apps.ts";
import { ProtocolError } from "../errors.ts";
import type { Call } from "./call.ts";

const TOO_LATE: Partial<Record<ApprovalOutcome, string>> = {
  allowed: "This had already been allowed",
  denied: "This had already been denied",
  cancelled: "This was cancelled before your answer came",
};

/** The snapshot is never cut to suit the link, since an app drops every card that it lacks. */
export async function list({ sessions, connection, reply }: Call<"c2s.pending.list">): Promise<void> {
  sessions.assertConnected();
  await sessions.asks.lookedUp();
  const adapt = connection.isKnownApp ? withDetailsInQuestions : undefined;
  await connection.sender.sendSnapshot(() => sessions.asks.snapshot(adapt), reply);
}

export async function answerApproval({ payload, sessions, reply }: Call<"c2s.approval.respond">): Promise<void> {
  const { requestId, decision } = payload;
  try {
    await sessions.asks.answer(requestId, { allow: decision === "allow" });
  } catch (error) {
    if (!isHostError(error, "not-found")) throw error;
    const message = TOO_LATE[await sessions.asks.outcomeOf(requestId).catch(() => "unknown" as const)];
    throw message ? new ProtocolError("E_NOT_FOUND", message) : error;
  }
  reply({});
}

export async function approvalOutcome({ payload, sessions, reply }: Call<"c2s.approval.outcome">): Promise<void> {
  reply({ requestId: payload.requestId, outcome: await sessions.asks.outcomeOf(payload.requestId) });
}

export async function answerQuestion({ payload, sessions, reply }: Call<"c2s.question.respond">): Promise<void> {
  await sessions.asks.answer(payload.requestId, { answers: payload.answers });
  reply({});
}
