// Deliverables and the changes of turns, which the host does not record. The front plays the tool `present`, which the
// host refuses as unknown, and takes a turn's changes from its `write` and `edit` calls. Current DSH also finds those
// that a command makes, and numbers the lines of an edit from the start of the file.
import { structuredPatch } from "diff";

export class Recorder {
  /** By the seq of a `workspace/changes` event: its time, its turn and the diffs of its files. */
  records = new Map();
  #calls = new Map();
  #files = new Map();

  constructor(log) {
    this.log = log;
  }

  /** Logs what current DSH would have logged before this event, and returns the event's data as it would be. */
  before({ type, time }, data) {
    if (type === "tool/call") this.#calls.set(data.callId, data);
    if (type === "turn/end" && this.#files.size > 0) {
      this.log.append({ type: "workspace/changes", time, data: { turn: data.turn } });
      const files = [...this.#files.values()].sort((a, b) => a.path < b.path ? -1 : 1);
      this.records.set(this.log.cursor, { time, turn: data.turn, files });
      this.#files.clear();
    }
    const call = type === "tool/result" && this.#calls.get(data.message.toolCallId);
    if (!call) return data;
    this.#calls.delete(call.callId);
    if (["write", "edit"].includes(call.name) && !data.message.isError) {
      this.#note(JSON.parse(call.arguments), data.meta);
    }
    if (call.name !== "present") return data;
    const { files } = JSON.parse(call.arguments);
    this.log.append({ type: "deliverables/presented", time, data: { turn: data.turn, callId: call.callId, files } });
    const content = [{ type: "text", text: files.map(({ path }) => `Presented ${path}`).join("\n") }];
    return { ...data, error: undefined, message: { ...data.message, content, isError: false } };
  }

  #note({ file_path: path, content }, meta) {
    const file = this.#files.getOrInsert(path, { kind: "text", path, display: path, hunks: [], coarse: false });
    for (const { oldText, newText } of meta?.diffs?.length ? meta.diffs : [{ oldText: "", newText: content }]) {
      const { hunks } = structuredPatch("", "", oldText ?? "", newText, "", "", { context: 3 });
      file.hunks.push(...hunks.map((hunk) => ({ ...hunk, lines: hunk.lines.filter((line) => line[0] !== "\\") })));
    }
  }
}

/** The two routes, as `downloads` takes them. A record is in DSH's memory, so one from before a restart is gone. */
export function changesRoutes(mirror) {
  const startedAt = Date.now();
  const route = (names, answer) => (query) => {
    if (!query.get("sessionId") || !names.every((name) => /^\d+$/.test(query.get(name)))) return [400, "Invalid query"];
    const record = mirror.logs.get(query.get("sessionId"))?.recorder.records.get(Number(query.get("seq")));
    const value = record?.time >= startedAt && answer(record, query);
    return value ? [200, JSON.stringify(value), { "content-type": "application/json" }] : [404, "Unavailable"];
  };
  const countsOf = (files) => {
    const lines = files.flatMap(({ hunks }) => hunks).flatMap(({ lines }) => lines);
    const count = (sign) => lines.filter((line) => line[0] === sign).length;
    return { added: count("+"), deleted: count("-") };
  };
  const summary = ({ turn, files }) => ({
    turn,
    files: files.map((file) => ({ path: file.path, display: file.display, ...countsOf([file]) })),
    total: files.length,
    ...countsOf(files),
  });
  return [
    ["changes.summary", route(["seq"], summary)],
    ["changes.diff", route(["seq", "index"], ({ files }, query) => files[query.get("index")])],
  ];
}
