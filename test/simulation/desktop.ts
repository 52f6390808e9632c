// DSH, and the truth that the phones are compared with.
import { HostError } from "../../src/host/errors.ts";
import { FakeDsh, hostSession } from "../../testkit/dsh/fake_dsh.ts";
import { goalRound, reply, toolCall, toolResult, turnEnd, turnStart, user } from "../../testkit/dsh/log_events.ts";
import { markOf } from "./sends.ts";

export const SESSIONS = ["s0", "s1"];
export const CALLS = ["prompt", "answer", "page", "run", "changeGoal"];

const ENDS = {
  completed: { kind: "completed" },
  cancelled: { kind: "aborted", reason: { kind: "user" } },
  failed: { kind: "error", error: { message: "The model failed." } },
  killed: { kind: "interrupted" },
};

export class Desktop extends FakeDsh {
  /** By request id: the asks that wait. */
  waiting = new Map();
  /** Each send that has reached DSH: its `mark`, and unless DSH refused it, what it `made`. */
  sends = [];
  /** The goals that were blocked, or completed while the bridge was linked. */
  goalEnds = [];
  /** The last replies of turns whose end is no news, because a round followed or the goal's own end was announced. */
  coveredReplies = new Set();
  /** The bridge reports a goal in its next batch of changes, which takes a tick of the clock. */
  areGoalsReported = true;
  /** By session: the reply that is streaming, the calls and commands that have no result, and the prompts that wait. */
  #turns = new Map(SESSIONS.map((id) => [id, { draft: undefined, calls: [], commands: [], queue: [] }]));
  /** The sessions whose goal starts a round whenever they would be idle. */
  #armed = new Set();
  #count = 0;
  #faults;
  #logsChunks;
  #connection;

  /** With `logsChunks` a reply takes a seq when it starts, as up to DSH 0.1.2. */
  constructor(faults, { logsChunks }) {
    super(SESSIONS.map((id) => hostSession(id)));
    this.#faults = faults;
    this.#logsChunks = logsChunks;
    const note = (fields, run) => {
      const send = { mark: markOf(fields) };
      this.sends.push(send);
      return send.made = run();
    };
    this.faults.prompt = ({ requestId, sessionId, content }) => {
      note({ clientSendId: requestId }, () => (this.prompt(sessionId, content[0].text), {}));
    };
    this.faults["commands.run"] = (request, usual) => note(request, () => usual(request));
    this.faults.changeGoal = (sessionId, change) => {
      const { action, ref: expectedGoal, request: patch } = change;
      return note({ sessionId, action, expectedGoal, patch }, () => this.changeGoal(sessionId, change));
    };
  }

  get isLinked() {
    return this.#connection !== undefined;
  }

  async connect() {
    const host = this.#connection = await super.connect();
    for (const kind of CALLS) {
      const owner = kind === "run" ? host.commands : host;
      const call = owner[kind];
      owner[kind] = (...args) =>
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
      this.#turns.get(id).commands = [];
      this.end(id, "killed");
      this.project(id, {});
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
    for (const { type, seq, data, startedAfterSeq, isSeqTaken } of this.logOf(id)) {
      const running = rows.filter(({ state }) => state === "running");
      if (type === "user/message") {
        rows.push({ seq, role: data.source.kind === "user" ? "user" : "system", text: data.content[0].text });
      }
      if (type.startsWith("command/") && !isSeqTaken) {
        rows.push({ seq, role: "system", text: data.text ?? `/${data.name}${data.args}` });
      }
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
    return rows.sort((a, b) => a.seq - b.seq);
  }

  /** Like the adapter, it marks a command that is logged under the seq of the reply that is streaming. */
  log(id, ...events) {
    for (const event of events) {
      const isSeqTaken = event.type.startsWith("command/") && this.#turns.get(id).draft?.seq === this.logOf(id).length;
      super.log(id, isSeqTaken ? { ...event, isSeqTaken } : event);
    }
  }

  prompt(id, text = this.#word()) {
    if (this.isRunning(id)) return void this.#turns.get(id).queue.push(text);
    this.#startTurn(id, user(text));
  }

  /** Ends the command that was started on the desktop, or else starts one. */
  toggleCommand(id) {
    const { commands } = this.#turns.get(id);
    if (commands.length > 0) commands.pop().finish();
    else commands.push(this.startCommand(id, `/compact ${this.#word()}`));
  }

  changeGoal(id, change) {
    const ref = super.changeGoal(id, change);
    const { action } = change;
    this.areGoalsReported = false;
    if (action === "create" || action === "resume") this.#armed.add(id);
    else if (action !== "edit") this.#armed.delete(id);
    if ((action === "complete" && this.isLinked) || action === "block") {
      this.goalEnds.push({ sessionId: id, id: ref.id, how: action });
      if (this.isLinked) this.#turns.get(id).goalEndedOn = this.#connection;
    }
    this.#startRound(id);
    return ref;
  }

  /** Takes the goal one step on: it is set, resumed, or ended as `how` says. */
  advanceGoal(id, how) {
    const actions = { active: how, paused: "resume", blocked: "resume" };
    const action = actions[this.goalOf(id)?.phase] ?? "create";
    this.changeGoal(id, { action, request: action === "create" ? { objective: this.#word() } : {} });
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
    else this.#armed.delete(id);
    if (how === "completed" && (this.#armed.has(id) || (this.isLinked && turn.goalEndedOn === this.#connection))) {
      // A notice quotes the last reply, so one of its own tells which turn was announced.
      this.say(id);
      this.coveredReplies.add(turn.draft.text.trim());
      this.commitReply(id);
    }
    Object.assign(turn, { draft: undefined, calls: [] });
    this.#withdraw(({ sessionId }) => sessionId === id);
    this.log(id, turnEnd(ENDS[how]));
    this.#setRunning(id, false);
    if (turn.queue.length > 0) this.prompt(id, turn.queue.shift());
    this.#startRound(id);
  }

  #startRound(id) {
    if (this.#armed.has(id) && !this.isRunning(id)) this.#startTurn(id, goalRound(this.goalOf(id), ++this.#count));
  }

  #startTurn(id, message) {
    this.#turns.get(id).goalEndedOn = undefined;
    this.#setRunning(id, true);
    this.log(id, turnStart(), message);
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
