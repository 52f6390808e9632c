// A "send" is a request that must run at most once: a prompt, a command, or a change to a goal.

export const SEND_TYPES = { prompt: "session.sendPrompt", command: "session.command", goal: "session.goal.manage" };

/** Of a send, or of a query about one. */
export const idOf = ({ clientSendId, clientRequestId }) => clientSendId ?? clientRequestId;

/** DSH is given no id with a command or a change, so it knows a send by its content. No two sends have the same. */
export function markOf({ sessionId, clientSendId, line, action, expectedGoal, patch }) {
  return clientSendId ?? line ?? patch?.objective ??
    `${action} of ${expectedGoal.id} at ${expectedGoal.revision} in ${sessionId}`;
}

/** The request that asks for a send's receipt. */
export function queryFor([type, payload]) {
  const [{ sessionId }, id] = [payload, idOf(payload)];
  return type === SEND_TYPES.goal
    ? ["session.control.status", { sessionId, clientRequestId: id }]
    : ["session.delivery", { sessionId, clientSendId: id }];
}
