// What DSH itself says of a session, read without the bridge and without its code, as lines that a screen must match.

/** More than any session of the soak has. */
const MAX_MESSAGES = 10_000;

const textOf = (blocks, kind = "text", joint = "") =>
  blocks.filter(({ type }) => type === kind).map(({ text }) => text).join(joint);

/** A row of a screen. The wording of an error is the bridge's own. */
export function lineOf({ role, text = "", thinking = "", tool, streaming }) {
  if (tool) return `tool ${tool.name} ${tool.callId} ${tool.state}`;
  return role === "error" ? role : `${streaming ? "unfinished " : ""}${role} (${thinking}) ${text}`;
}

/** A card of a screen. */
export function askOf({ toolArguments, questions }) {
  return questions ? `question ${questions[0].question}` : `approval ${toolArguments}`;
}

/** `desktop` has to be on the Proxy API. */
export async function truthOf(desktop, sessionId) {
  const waiting = desktop.waiting().filter((ask) => ask.sessionId === sessionId);
  const events = (await desktop.records(sessionId, MAX_MESSAGES)).map(({ event }) => event);
  const argumentsOf = (id) =>
    events.find(({ type, data }) => type === "tool/call" && data.callId === id)?.data.arguments;
  const rows = rowsOf(events);
  return {
    sessionId,
    lines: rows.map(lineOf),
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
  for (const { type, data, surfaceOp = "append" } of events) {
    if (surfaceOp !== "append") continue;
    if (type === "assistant/message" || type === "llm/retry") chunks = [];
    if (type === "assistant/chunk") {
      chunks.push(data.chunk);
    } else if (type === "step/end") {
      const [text, thinking] = ["text-delta", "reasoning-delta"].map((kind) => textOf(chunks, kind));
      if (text || thinking) rows.push({ role: "assistant", text, thinking });
      chunks = [];
    } else if (type === "user/message") {
      rows.push({ role: data.source.kind === "user" ? "user" : "system", text: textOf(data.content, "text", "\n\n") });
    } else if (type === "assistant/message") {
      const [text, thinking] = ["text", "reasoning"].map((kind) => textOf(data.message.content, kind));
      if (text || thinking) rows.push({ role: "assistant", text, thinking });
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
