import { rowsIn, tokensOf } from "./work.ts";

const text = (text) => ({ type: "text", text });

export const chunkOf = (token) => ({ turn: 1, step: 1, chunk: { type: "text-delta", index: 0, text: token } });
export const promptOf = (content) => ({ role: "user", content, source: { kind: "user" } });

/** A session's log as DSH 0.1.0 pages it. Events are kept as JSON, so a page costs the same in a log of any length. */
export class ScriptedLog {
  rows = 0;
  #entries = [];
  /** The seq at which each message begins, its chunks included. */
  #starts = [];
  #time = Date.UTC(2026, 0);
  #random;

  constructor(random, turns = []) {
    this.#random = random;
    for (const turn of turns) this.#addTurn(turn);
  }

  /** Returns the event. */
  add(type, data, more) {
    const event = { type, seq: this.#entries.length, time: this.#time += this.#random.int(5, 60), data, ...more };
    if (type.endsWith("/message")) this.#starts.push(more?.sourceEventSeqs?.[0] ?? event.seq);
    this.#entries.push(JSON.stringify({ event }));
    return event;
  }

  /** The answer of `session.history`, in JSON. */
  page({ beforeSeq = this.#entries.length, maxMessages = 50 }) {
    const from = this.#starts[this.#messagesBefore(beforeSeq) - maxMessages] ?? 0;
    return `{"events":[${this.#entries.slice(from, beforeSeq).join()}],"hasMore":${from > 0}}`;
  }

  #messagesBefore(seq) {
    let [low, high] = [0, this.#starts.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#starts[middle] < seq) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  #addTurn(turn) {
    this.rows += rowsIn(turn);
    this.add("turn/start", {});
    this.add("user/message", promptOf([text(turn.prompt)]), { surfaceOp: "append" });
    for (const step of turn.steps) this.#addStep(step);
    this.add("turn/end", { reason: { kind: "completed" } });
  }

  #addStep({ text: said, calls }) {
    this.add("step/start", {});
    const sourceEventSeqs = tokensOf(said).map((token) => this.add("assistant/chunk", chunkOf(token)).seq);
    const message = { role: "assistant", content: [text(said)] };
    this.add("assistant/message", { message }, { sourceEventSeqs, surfaceOp: "append" });
    for (const { id: callId, name, args, output } of calls) {
      this.add("tool/call", { callId, name, arguments: JSON.stringify(args) });
      const content = [{ type: "tool-result", toolCallId: callId, content: [text(output)], isError: false }];
      this.add("tool/result", { message: { source: { kind: "tool", callId }, content } }, { surfaceOp: "append" });
    }
    this.add("step/end", {});
  }
}
