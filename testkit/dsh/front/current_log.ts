// Converts a session's log from the form of DSH 0.1.0 to that of current DSH, which logs no chunks and so has other
// seqs. The result depends on the 0.1.0 log alone, so a restart of the front gives the same seqs.
import { Log } from "./log.ts";
import { Recorder } from "./resources.ts";
import { streamOf } from "./runs.ts";

const PRODUCERS = {
  "@deepseek-ai/dsh-system-prompt": "runtime-context",
  "compact": "compact-checkpoint",
  "dsh-compaction-basic": "compact-basic",
  "tools-code-mode": "ptc-mode",
};
/** An attempt that is still open at one of these has produced no message. */
const PAST_ATTEMPT = ["llm/retry", "step/end", "turn/end"];

/** In current DSH, the ids of calls made by the model's own code have `:ptc:` in place of `:code:`. */
export function currentCallId(callId) {
  return callId?.replace(":code:", ":ptc:");
}

/** Current DSH has no source kind `plugin`: each plugin that produces messages is a kind of its own. */
function withProducer(message) {
  const { kind, plugin, ...rest } = message.source;
  return kind === "plugin" ? { ...message, source: { kind: PRODUCERS[plugin] ?? plugin, ...rest } } : message;
}

export class CurrentLog extends Log {
  recorder = new Recorder(this);
  #attempt;
  #attempts = 0;
  #revision = 0;
  #step;
  #systemPrompt;

  /** The `assistantStream` of a snapshot. */
  get streaming() {
    if (!this.#attempt) return { revision: this.#revision };
    const { chunks, ...attempt } = this.#attempt;
    const activeAttempt = { ...attempt, nextIndex: chunks.length, stream: streamOf(chunks) };
    return { revision: this.#revision, activeAttempt };
  }

  /**
   * The `inbox` projection as of `seq`. The host drops the queued input that a fork inherits, at the `session/end-seed`
   * that ends the inherited events. A restart logs the same event, and the log does not tell the two apart, so with
   * `isFork` every such event empties the inbox.
   */
  inbox(seq, isFork) {
    const empty = () => ({ "next-turn": [], "next-step": [] });
    let inbox = empty();
    for (const { type, data } of this.events.slice(0, seq + 1)) {
      if (type === "session/end-seed" && isFork) inbox = empty();
      if (type === "agent/inbox/spliced") {
        inbox[data.target].splice(data.start, data.removedCount ?? 0, ...data.inserted);
      }
    }
    return inbox;
  }

  convert(event) {
    const { type, time, data } = event;
    if (type === "assistant/chunk") return this.#chunk(event);
    if (type === "assistant/message") return this.#settle({ ...this.#renumbered(event), sourceEventSeqs: undefined });
    if (this.#attempt && PAST_ATTEMPT.includes(type)) this.#fail(time);
    if (type === "step/start") this.#step = data;
    if (type === "request/header") this.#logSystemPrompt(event);
    if (type === "session/end-seed") this.#attempts = this.#revision = 0;
    this.append({
      ...this.#renumbered(event),
      type: type.replace("tool/code-dispatch", "tool/ptc-dispatch"),
      data: this.recorder.before(event, this.#reshaped(event)),
    });
  }

  #reshaped({ type, data }) {
    switch (type) {
      case "user/message":
        return withProducer(data);
      case "agent/inbox/spliced":
        return { ...data, inserted: data.inserted.map(withProducer) };
      case "tool/result": {
        const { toolCallId, content, isError } = data.message.content[0];
        return { ...data, message: { ...data.message, role: "tool", toolCallId, content, isError } };
      }
      case "tool/code-dispatch-start":
      case "tool/code-dispatch":
        return { ...data, subCallId: currentCallId(data.subCallId) };
      case "approval/asked":
        return { ...data, callId: currentCallId(data.callId) };
      case "command/done":
        return { ...data, sourceEventSeq: this.seqs[data.sourceEventSeq] };
      case "request/header":
        return { ...data, header: { ...data.header, system: undefined } };
      default:
        return data.messageSeqs ? { ...data, messageSeqs: data.messageSeqs.map((seq) => this.seqs[seq]) } : data;
    }
  }

  #renumbered(event) {
    const { op, start, end } = event.surfaceOp ?? {};
    return {
      ...event,
      sourceEventSeqs: event.sourceEventSeqs?.map((seq) => this.seqs[seq]),
      ...op && { surfaceOp: { op, startSeq: this.seqs[start], endSeq: this.seqs[end] } },
    };
  }

  #logSystemPrompt({ seq, time, data: { header: { system: text } } }) {
    if (text === this.#systemPrompt) return;
    this.#systemPrompt = text;
    const content = text ? [{ type: "text", text }] : [];
    const message = { id: `system-${seq}`, role: "system", content, source: { kind: "system-prompt" } };
    this.append({ type: "system/message", time, surfaceOp: "append", data: { ...this.#step, message } });
  }

  #chunk(event) {
    const { turn, step, chunk } = event.data;
    if (!this.#attempt) {
      const attempt = { attemptId: `${this.sessionId}:${++this.#attempts}`, startedAfterSeq: this.cursor, turn, step };
      this.#attempt = { ...attempt, chunks: [] };
      this.#frame({ type: "start", ...attempt });
    }
    this.#frame({ type: "chunk", index: this.#attempt.chunks.push(event) - 1, time: event.time, chunk });
  }

  #fail(time) {
    const { turn, step, chunks } = this.#attempt;
    const has = (...types) => chunks.some(({ data }) => types.includes(data.chunk.type));
    // Text with neither a finish nor a message means that the host died, and its deltas were only ever in memory.
    if (has("text-delta", "reasoning-delta") && !has("finish")) this.#end({ kind: "abandoned" });
    else this.#settle({ type: "assistant/attempt", time, data: { turn, step } });
  }

  /** The event comes first, and then the frame that names it. */
  #settle(event) {
    this.append({ ...event, data: { ...event.data, stream: streamOf(this.#attempt?.chunks ?? []) } });
    if (this.#attempt) this.#end({ kind: "committed", eventType: event.type, seq: this.cursor });
  }

  #end(outcome) {
    this.#frame({ type: "end", index: this.#attempt.chunks.length, outcome });
    this.#attempt = undefined;
  }

  #frame(fields) {
    const frame = { ...fields, attemptId: this.#attempt.attemptId, revision: ++this.#revision };
    for (const follower of this.followers) {
      if (follower.assistantStream) follower.push({ type: "assistant-stream", frame });
    }
  }
}
