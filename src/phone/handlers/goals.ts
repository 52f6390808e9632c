// The requests that change a session's goal, and that ask what became of such a change.
import type { Call } from "./call.ts";
import { receiptFor } from "./once.ts";

export async function manage(call: Call<"c2s.session.goal.manage">): Promise<void> {
  const { payload: { sessionId, clientRequestId, ...change }, sessions, reply } = call;
  const { action, expectedGoal } = change;
  const { objective, maxGoalRounds } = "patch" in change ? change.patch : {};
  const { status, code, message, made: { ref } } = await receiptFor(call, {
    clientRequestId,
    sessionId,
    content: ["goal", sessionId, action, expectedGoal?.id, expectedGoal?.revision, objective, maxGoalRounds],
    dispatch: async () => ({ ref: await sessions.actions.changeGoal(sessionId, change) }),
  });
  reply({ sessionId, clientRequestId, status, code, message, ref });
}

export async function status({ payload, journal, connection, ts, reply }: Call<"c2s.session.control.status">) {
  const { sessionId, clientRequestId: clientSendId } = payload;
  const id = { deviceId: connection.deviceId, clientSendId, sessionId, ts };
  const { status, code } = await journal.query(id);
  reply({ ...payload, status, code, ref: status === "accepted" ? journal.madeBy(id)?.ref : undefined });
}
