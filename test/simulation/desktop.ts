// DSH, and the truth that the phones are compared with.
import { HostError } from "../../src/host/errors.ts";
import { FakeDsh, hostSession } from "../../testkit/dsh/fake_dsh.ts";
import { reply, toolCall, toolResult, turnEnd, turnStart, user } from "../../testkit/dsh/log_events.ts";

export const SESSIONS = ["s0", "s1"];
export const CALLS = ["prompt", "answer", "page"];

const ENDS = {
  completed: { kind: "completed" },
  cancelled: { kind: "aborted", reason: { kind: "user" } },
  failed: { kind: "error", error: { message: "The model failed." } },
  killed: { kind: "interrupted" },
};

export class Desktop extends FakeDsh {
  /** By request id: the asks that wait. */
  waiting = new Map();
  /** By session: the reply that is streaming, the calls that have no result, and the prompts that wait. */
  #turns = new Map(SESSIONS.map((id) => [id, { draft: undefined, calls: [], queue: [] }]));
  #count = 0;
  #faults;
  #logsChunks;
  #connection;

  /** With `logsChunks` a reply takes a seq when it starts, as up to DSH 0.1.2. */
  constructor(faults, { logsChunks }) {
    super(SESSIONS.map((id) => hostSession(id)));
    this.#faults = faults;
    this.#logsChunks = logsChunks;
    this.faults.prompt = (request, usual) => {
      usual(request);
      this.prompt(request.sessionId, request.content[0].text);
    };
  }

  get isLinked() {
    return this.#connection !== undefined;
  }

  async connect() {
    const host = this.#connection = await super.connect();
    for (const kind of CALLS) {
      const call = host[kind];
      host[kind] = (...args) =>
        this.#connection === host
          ? this.#faults.run(kind, () => call(...args))
          : Promise.reject(new HostError("unreachable", "The connection is over"));
    }
    // The adapters pick up a reply that is streaming when they connect.
    this.early = [...this.#turns].filter(([, { draft }]) => draft).flatMap(([sessionId, { draft }]) =>
      [
        { type: "start", startedAfterSeq: draft.seq - 1 },
        { type: "chunk", time: 1, chunk: { type: "text-delta", text: draft.text } },
      ].map((frame) => ({ type: "assistant-stream", sessionId, frame }))
    );
    return host;
  }

  goDown() {
    super.goDown();
    this.#connection = undefined;
    this.#faults.abandon(...CALLS);
  }

  /** Each turn loses up to `unsaved` of its last events, whose seqs are then used again. */
  kill(unsaved) {
    this.goDown();
    for (const id of SESSIONS.filter((id) => this.isRunning(id))) {
      const log = this.logOf(id);
      log.length = Math.max(log.length - unsaved, log.findLastIndex(({ type }) => type === "turn/start") + 1);
      this.end(id, "killed");
    }
  }

  isRunning(id) {
    return this.sessions.find(({ sessionId }) => sessionId === id).running;
  }

  draftOf(id) {
    return this.#turns.get(id).draft?.text ?? "";
  }

  rowsOf(id) {
    const rows = [];
    for (const { type, seq, data, startedAfterSeq } of this.logOf(id)) {
      const running = rows.filter(({ state }) => state === "running");
      if (type === "user/message") rows.push({ seq, role: "user", text: data.content[0].text });
      if (type === "assistant/message") {
        rows.push({ seq: startedAfterSeq + 1, role: "assistant", text: data.message.content[0].text });
      }
      if (type === "tool/call") rows.push({ seq, role: "tool", text: data.callId, state: "running" });
      if (type === "tool/result") {
        running.find(({ text }) => text === data.message.toolCallId).state = data.message.isError ? "error" : "ok";
      }
      if (type !== "turn/end") continue;
      for (const row of running) row.state = "error";
      if (data.reason === ENDS.failed || data.reason === ENDS.killed) rows.push({ seq, role: "error" });
    }
    return rows;
  }

  prompt(id, text = this.#word()) {
    if (this.isRunning(id)) return void this.#turns.get(id).queue.push(text);
    this.#setRunning(id, true);
    this.log(id, turnStart(), user(text));
  }

  say(id, padding = 0) {
    const turn = this.#turnOf(id);
    if (!turn.draft) {
      // The model is asked again only when it can be given every result.
      while (turn.calls.length > 0) this.finishCall(id, false);
      turn.draft = { seq: this.logOf(id).length, text: "", stream: this.stream(id) };
      if (this.#logsChunks) this.logOf(id).push({ type: "assistant/chunk", seq: turn.draft.seq, time: 1, data: {} });
    }
    const text = this.#word() + ".".repeat(padding);
    turn.draft.text += text;
    turn.draft.stream.say(text);
  }

  commitReply(id) {
    const turn = this.#turns.get(id);
    turn.draft?.stream.finish(reply(turn.draft.text));
    turn.draft = undefined;
  }

  abandonReply(id) {
    const turn = this.#turns.get(id);
    if (!turn.draft) return;
    turn.draft = undefined;
    this.emit({ type: "assistant-stream", sessionId: id, frame: { type: "end" } });
    this.log(id, { type: "llm/retry" });
  }

  call(id) {
    const callId = `call${++this.#count}`;
    this.#turnOf(id).calls.push(callId);
    this.commitReply(id);
    this.log(id, toolCall(callId, `run ${callId}`));
    return callId;
  }

  finishCall(id, isError) {
    const callId = this.#turns.get(id).calls.shift();
    if (!callId) return;
    this.#withdraw((ask) => ask.callId === callId);
    this.log(id, toolResult(callId, "output", isError));
  }

  ask(sessionId, isApproval) {
    const [callId, eventId] = [this.call(sessionId), `ask${this.#count}`];
    const requestId = isApproval ? eventId : `q-${eventId}`;
    this.waiting.set(requestId, { requestId, eventId, sessionId, callId, isApproval });
    if (isApproval) this.askApproval(sessionId, eventId, callId);
    else this.askQuestion(sessionId, eventId);
  }

  settle(eventId) {
    for (const ask of this.waiting.values()) if (ask.eventId === eventId) this.waiting.delete(ask.requestId);
    super.settle(eventId);
  }

  end(id, how) {
    if (!this.isRunning(id)) return;
    const turn = this.#turns.get(id);
    if (how === "completed") this.commitReply(id);
    Object.assign(turn, { draft: undefined, calls: [] });
    this.#withdraw(({ sessionId }) => sessionId === id);
    this.log(id, turnEnd(ENDS[how]));
    this.#setRunning(id, false);
    if (turn.queue.length > 0) this.prompt(id, turn.queue.shift());
  }

  #withdraw(test) {
    for (const { eventId } of [...this.waiting.values()].filter(test)) this.settle(eventId);
  }

  #turnOf(id) {
    if (!this.isRunning(id)) this.prompt(id);
    return this.#turns.get(id);
  }

  #setRunning(id, running) {
    this.sessions.find(({ sessionId }) => sessionId === id).running = running;
  }

  #word() {
    return `w${++this.#count} `;
  }
}
