// Builds the events of a session's log for tests, in the shapes that a `Host` delivers but without `seq` and `time`.
const text = (text) => ({ type: "text", text });

export const turnStart = () => ({ type: "turn/start", data: {} });
export const turnEnd = (reason = { kind: "completed" }) => ({ type: "turn/end", data: { reason } });
export const user = (said, source = { kind: "user" }) => ({
  type: "user/message",
  data: { content: [text(said)], source },
});
export const reply = (said, thought) => ({
  type: "assistant/message",
  data: { message: { content: [...thought ? [{ type: "reasoning", text: thought }] : [], text(said)] } },
});
export const toolCall = (callId, command) => ({
  type: "tool/call",
  data: { callId, name: "bash", arguments: JSON.stringify({ command }) },
});
export const toolResult = (toolCallId, output, isError = false) => ({
  type: "tool/result",
  data: { message: { toolCallId, isError, content: [text(output)] } },
});
export const commandRun = (commandId, line) => {
  const [, name, args] = /^\/(\S+)(.*)$/s.exec(line);
  return { type: "command/run", data: { commandId, name, args } };
};
export const commandDone = (commandId, text, kind = "success") => ({
  type: "command/done",
  data: { commandId, kind, text },
});
export const compactionStart = (compactionId) => ({ type: "compaction/start", data: { compactionId } });
export const compactionSummary = (compactionId, summary) => ({
  type: "compaction/summary",
  data: { compactionId, summary: [text(summary)] },
});
export const compactionEnd = (compactionId, error) => ({ type: "compaction/end", data: { compactionId, error } });
export const goalChange = (operation) => ({ type: "goal/change", data: { operation } });
/** The message with which DSH starts a round of a goal. */
export const goalRound = ({ id: goalId, revision }, round) =>
  user(`Round ${round}`, { kind: "goal", goalId, revision, round });

/** DSH's paging: back from `beforeSeq` to the start of the `maxMessages`-th message, its chunks included. */
export function pageOf(log, { beforeSeq = Infinity, maxMessages }) {
  const older = log.filter(({ seq }) => seq < beforeSeq);
  const oldest = older.filter(({ type }) => type.endsWith("/message")).at(-maxMessages);
  const from = oldest ? (oldest.startedAfterSeq ?? oldest.seq - 1) + 1 : 0;
  const endsInReply = older.at(-1)?.type === "assistant/chunk" ||
    log.some(({ seq, startedAfterSeq }) => seq >= beforeSeq && startedAfterSeq + 1 < beforeSeq);
  return { events: older.filter(({ seq }) => seq >= from), hasMore: from > 0, endsInReply };
}
