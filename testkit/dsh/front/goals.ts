// The Remote API's goals. The host has the same endpoints, so the front adds only word of a goal's activation.

/** After a turn that ends like this, the host starts no more rounds until the goal is resumed. */
const DISARMING = ["aborted", "error", "max-tokens"];

export function goals({ upstream }) {
  const call = (method, args) => upstream.call(`goals/${method}`, { args });
  const transitions = ["pause", "resume", "complete", "clear"];
  return {
    "goals/create": ({ agentId, ...request }) => call("create", { agentId, request }),
    "goals/edit": ({ agentId, ref, ...request }) => call("edit", { agentId, ref, request }),
    ...Object.fromEntries(transitions.map((method) => [`goals/${method}`, (args) => call(method, args)])),
  };
}

/**
 * The argument of `goal/activation-changed`, if the event at `seq` arms or disarms the goal. The host keeps the
 * activation only in memory, so it is worked out from the log by the host's rules. That misses a goal which the host
 * disarms for a fault that it does not log.
 */
export function activationChange({ sessionId, events }, seq) {
  let [goal, isArmed, wasArmed, isRound] = [undefined, false, false, false];
  for (const { type, data } of events.slice(0, seq + 1)) {
    wasArmed = isArmed;
    if (type === "session/end-seed") isArmed = false;
    else if (type === "turn/start") isRound = false;
    else if (type === "user/message") isRound ||= data.source.kind === "goal";
    else if (type === "goal/change") {
      goal = data.goal;
      if (data.operation !== "edit") isArmed = ["create", "resume"].includes(data.operation);
    } else if (type === "turn/end" && DISARMING.includes(data.reason.kind)) {
      // A cancelled round is followed by a pause, and it is the pause that disarms.
      isArmed &&= isRound && data.reason.kind === "aborted";
    }
  }
  if (isArmed === wasArmed) return;
  const activation = isArmed ? "armed" : "disarmed";
  return { sessionId, goal: goal && { id: goal.id, revision: goal.revision, activation } };
}
