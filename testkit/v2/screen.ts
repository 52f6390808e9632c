// Merges the frames that a test phone got into the transcript that an app would show which reads delta events.

export function screenOf(frames, sessionId) {
  let rows = [];
  const put = (row) => rows = [...rows.filter(({ seq }) => seq !== row.seq), structuredClone(row)];
  for (const { type, payload } of frames) {
    if (payload.sessionId !== sessionId) continue;
    if (type === "s2c.session.tail") {
      rows = rows.filter(({ seq }) => seq < payload.oldestSeq || seq > (payload.messages.at(-1)?.seq ?? -1));
      payload.messages.forEach(put);
    }
    if (type !== "s2c.session.event") continue;
    const { kind, seq, data } = payload;
    if (kind === "message.start" || kind === "tool.start") put(data);
    if (kind === "message.delta" || kind === "thinking.delta") {
      if (!rows.some(({ streaming }) => streaming)) put({ seq, role: "assistant", text: "", streaming: true });
      const row = rows.findLast(({ streaming }) => streaming);
      const field = kind === "message.delta" ? "text" : "thinking";
      row[field] = (row[field] ?? "") + data.text;
    }
    if (kind === "message.final") {
      if (data.role !== "user") rows = rows.filter(({ streaming }) => !streaming);
      if (data.role === "user" || data.text || data.thinking) put(data);
    }
    const tool = kind === "tool.end" && rows.findLast(({ tool }) => tool?.callId === data.callId)?.tool;
    if (tool) Object.assign(tool, { state: data.ok ? "ok" : "error", summary: data.summary ?? tool.summary });
    if (kind === "turn.end" && data.text) put({ seq, role: "error", text: data.text, ts: data.ts });
  }
  return rows.sort((a, b) => a.seq - b.seq);
}
