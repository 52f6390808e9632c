// What DSH itself says of a session, read without the bridge and without its code, as lines that a screen must match.

/** More than any session of the soak has. */
const MAX_MESSAGES = 10_000;

const textOf = (blocks, kind = "text", joint = "") =>
  blocks.filter(({ type }) => type === kind).map(({ text }) => text).join(joint);

/** A row of a screen. The wording of an error is the bridge's own. */
export function lineOf({ role, text = "", thinking = "", tool, streaming, operation }) {
  if (operation) return `command ${operation.state} ${operation.id} ${text}`;
  if (tool) return `tool ${tool.name} ${tool.callId} ${tool.state}`;
  return role === "error" ? role : `${streaming ? "unfinished " : ""}${role} (${thinking}) ${text}`;
}

/** A card of a screen. */
export function askOf({ toolArguments, questions }) {
  return questions ? `question ${questions[0].question}` : `approval ${toolArguments}`;
}

export function goalLineOf(goal) {
  return goal ? `${goal.id} at ${goal.revision} ${goal.phase} ${goal.objective}` : "none";
}

/**
 * Current DSH gives a reply's chunks no seqs. A command that comes just before or among them then follows the reply,
 * and may have no first row. So only the results are compared, apart from the other rows.
 */
function withResultsLast(lines) {
  return [
    ...lines.filter((line) => !/^command /.test(line)),
    ...lines.filter((line) => /^command (ok|error)/.test(line)),
  ];
}

/** `desktop` has to be on the Proxy API. With `isRenumbered`, the screens get the log as current DSH has it. */
export async function truthOf(desktop, sessionId, { isRenumbered } = {}) {
  const waiting = desktop.waiting().filter((ask) => ask.sessionId === sessionId);
  const events = (await desktop.records(sessionId, MAX_MESSAGES)).map(({ event }) => event);
  const argumentsOf = (id) =>
    events.find(({ type, data }) => type === "tool/call" && data.callId === id)?.data.arguments;
  const rows = rowsOf(events);
  const dataOf = (wanted) => events.filter(({ type }) => type === wanted).map(({ data }) => data);
  return {
    sessionId,
    lines: rows.map(lineOf),
    comparable: isRenumbered ? withResultsLast : (lines) => lines,
    commands: dataOf("command/run"),
    goalChanges: dataOf("goal/change").map(({ operation, goal, cleared }) => ({
      operation,
      ref: goal ?? cleared,
      objective: goal?.objective,
    })),
    goal: dataOf("goal/change").at(-1)?.goal,
    rounds: dataOf("user/message").filter(({ source }) => source.kind === "goal").length,
    prompts: rows.filter(({ role }) => role === "user").map(({ text }) => text),
    asks: waiting.map((ask) => ({ ...ask, line: askOf({ ...ask, toolArguments: argumentsOf(ask.callId) }) })),
    isInTurn: events.findLast(({ type }) => type === "turn/start" || type === "turn/end")?.type === "turn/start",
  };
}

function rowsOf(events) {
  const rows = [];
  const tools = new Map();
  /** The chunks of the reply that has no message yet. If its step ends first, they are all that there is of it. */
  let chunks = [];
  /** Where that reply's row goes: before those of the commands that were run while it streamed. */
  let replyAt;
  const addReply = (text, thinking) => {
    if (text || thinking) rows.splice(replyAt ?? rows.length, 0, { role: "assistant", text, thinking });
  };
  for (const { type, data, surfaceOp = "append" } of events) {
    if (surfaceOp !== "append") continue;
    if (type === "assistant/chunk") {
      replyAt ??= rows.length;
      chunks.push(data.chunk);
    } else if (type === "step/end") {
      addReply(...["text-delta", "reasoning-delta"].map((kind) => textOf(chunks, kind)));
    } else if (type === "command/run") {
      rows.push({ operation: { id: data.commandId, state: "started" }, text: `/${data.name}${data.args}` });
    } else if (type === "command/done") {
      rows.push({
        operation: { id: data.commandId, state: data.kind === "success" ? "ok" : "error" },
        text: data.text,
      });
    } else if (type === "user/message") {
      rows.push({ role: data.source.kind === "user" ? "user" : "system", text: textOf(data.content, "text", "\n\n") });
    } else if (type === "assistant/message") {
      addReply(...["text", "reasoning"].map((kind) => textOf(data.message.content, kind)));
    } else if (type === "tool/call") {
      tools.set(data.callId, { name: data.name, callId: data.callId, state: "running" });
      rows.push({ tool: tools.get(data.callId) });
    } else if (type === "tool/result") {
      const [{ toolCallId, isError }] = data.message.content;
      if (tools.has(toolCallId)) tools.get(toolCallId).state = isError ? "error" : "ok";
    } else if (type === "turn/end") {
      for (const tool of tools.values()) if (tool.state === "running") tool.state = "error";
      if (data.reason.kind !== "completed" && data.reason.reason?.kind !== "user") rows.push({ role: "error" });
    }
    if (["assistant/message", "llm/retry", "step/end"].includes(type)) [chunks, replyAt] = [[], undefined];
  }
  return rows;
}

/** Where a screen's lines first leave DSH's, if they do. */
export function difference(what, shown, real) {
  const at = [...Array(Math.max(shown.length, real.length)).keys()].find((at) => shown[at] !== real[at]);
  if (at === undefined) return undefined;
  const quote = (lines) => `${JSON.stringify(lines[at]?.slice(0, 160)) ?? "nothing"} of ${lines.length}`;
  return `${what} ${at + 1} is ${quote(shown)}, and DSH has ${quote(real)}`;
}
