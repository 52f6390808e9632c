// Replies with retries, switches between thinking and text, cancels and reconnects, as a model of the Android app shows
// them. The app reads its frames late, so that some are still on their way when it leaves a session or loses its link.
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { startLab } from "../../testkit/bridge/lab.ts";
import { hostSession } from "../../testkit/dsh/fake_dsh.ts";
import { reply, toolCall, toolResult, turnEnd, turnStart, user } from "../../testkit/dsh/log_events.ts";
import { ANDROID_HEADERS, AndroidConversation } from "../../testkit/v2/android.ts";

/** Plays DSH in one session, and keeps what a screen has to show: `rows`, and the `attempt` that is streaming. */
class Agent {
  rows = [];
  attempt;
  #isRunning = false;
  #stream;
  #count = 0;

  constructor(dsh, sessionId) {
    Object.assign(this, { dsh, sessionId });
    dsh.add(hostSession(sessionId));
  }

  say = () => this.#write("text");
  think = () => this.#write("thinking");

  /** From 0.1.3 the next attempt has the same seq. */
  retry() {
    this.dsh.emit({ type: "assistant-stream", sessionId: this.sessionId, frame: { type: "end" } });
    this.attempt = undefined;
  }

  /** Up to 0.1.2 it has a new one. */
  retryAtNewSeq() {
    this.retry();
    this.dsh.log(this.sessionId, { type: "llm/retry", data: { retry: 1, delayMs: 1 } });
  }

  finish() {
    if (!this.attempt) return;
    this.#stream.finish(reply(this.attempt.text, this.attempt.thinking));
    this.rows.push({ role: "assistant", ...this.attempt });
    this.attempt = undefined;
  }

  callTool() {
    this.#startTurn();
    this.finish();
    const callId = `call${++this.#count}`;
    this.dsh.log(this.sessionId, toolCall(callId, "ls"), toolResult(callId, "a"));
    this.rows.push({ role: "tool", text: "", thinking: "" });
  }

  endTurn(reason) {
    if (!this.#isRunning) return;
    this.finish();
    this.dsh.log(this.sessionId, turnEnd(reason));
    this.#isRunning = false;
  }

  /** DSH is killed or fails, and logs nothing of the reply. */
  breakOff() {
    this.attempt = undefined;
    this.endTurn({ kind: "aborted", reason: { kind: "user" } });
  }

  #startTurn() {
    if (this.#isRunning) return;
    this.#isRunning = true;
    this.dsh.log(this.sessionId, turnStart(), user("Go"));
    this.rows.push({ role: "user", text: "Go", thinking: "" });
  }

  #write(field) {
    this.#startTurn();
    if (!this.attempt) [this.attempt, this.#stream] = [{ text: "", thinking: "" }, this.dsh.stream(this.sessionId)];
    const piece = `${field}${++this.#count} `;
    this.attempt[field] += piece;
    this.#stream[field === "text" ? "say" : "think"](piece);
  }
}

/** Does with its socket what the app does. */
class App {
  #socket;
  #read = 0;
  #cursor;
  #isOpen = false;
  #tails = [];

  constructor(phone, sessionId, proof = {}) {
    Object.assign(this, { phone, sessionId, proof, screen: new AndroidConversation(sessionId) });
  }

  async connect() {
    if (this.#socket) return;
    const proof = { resumeCursor: this.#cursor, watchSessions: this.#isOpen ? [this.sessionId] : [], ...this.proof };
    [this.#socket, this.#read] = [await this.phone.connect(proof, { headers: ANDROID_HEADERS }), 0];
  }

  async drop() {
    await this.#socket?.drop();
    [this.#socket, this.#tails] = [undefined, []];
    this.screen.forgetStreams();
  }

  open() {
    this.screen.setOpen(this.#isOpen = true);
    const tail = this.#socket?.request("c2s.session.open", { sessionId: this.sessionId, tailCount: 60 });
    if (tail) this.#tails.push(tail.catch(() => {}));
  }

  leave() {
    this.screen.setOpen(this.#isOpen = false);
    this.#socket?.send("c2s.session.close", { sessionId: this.sessionId });
  }

  async cancel() {
    await this.#socket?.ask("c2s.session.cancel", { sessionId: this.sessionId });
  }

  async read(count = Infinity) {
    await this.#socket?.sync();
    for (const frame of this.#socket?.frames.slice(this.#read, this.#read + count) ?? []) {
      const { type, seq, payload } = frame;
      this.#read++;
      this.screen.accept(frame);
      this.#cursor = type === "s2c.welcome" && !payload.resumed ? payload.cursor : seq ?? this.#cursor;
      if ((type === "s2c.welcome" || type === "s2c.resync") && this.#isOpen) this.open();
      if (type === "s2c.ack") this.screen.retireStreams();
      const keys = this.screen.listKeys;
      assert.equal(new Set(keys).size, keys.length, "Two items of the list have the same key");
    }
  }

  /** Reads until nothing more is on its way. */
  async catchUp() {
    await this.connect();
    if (!this.#isOpen) this.open();
    do {
      await Promise.all(this.#tails.splice(0));
      await this.read();
    } while (this.#tails.length > 0);
  }

  get shown() {
    const rows = this.screen.rows.map(({ role, text = "", thinking = "" }) => ({ role, text, thinking }));
    return { rows, streams: [...this.screen.streams.values()] };
  }
}

const AGENT_STEPS = ["say", "say", "think", "think", "retry", "retryAtNewSeq", "finish", "callTool", "endTurn"];
const APP_STEPS = ["connect", "connect", "drop", "open", "open", "leave", "cancel"];
const Step = fc.oneof(
  { weight: 9, arbitrary: fc.record({ agent: fc.constantFrom(...AGENT_STEPS, "breakOff") }) },
  { weight: 5, arbitrary: fc.record({ app: fc.constantFrom(...APP_STEPS) }) },
  { weight: 3, arbitrary: fc.record({ read: fc.integer({ min: 0, max: 6 }) }) },
  { weight: 1, arbitrary: fc.record({ slowTails: fc.boolean() }) },
  { weight: 1, arbitrary: fc.record({ compare: fc.constant(true) }) },
);

Deno.test("the Android app shows each reply once and whole, whatever happens while it streams", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  let [runs, streamsCompared] = [0, 0];
  const property = fc.asyncProperty(fc.array(Step, { maxLength: 40, size: "max" }), async (steps) => {
    const agent = new Agent(lab.dsh, `run${++runs}`);
    const app = new App(phone, agent.sessionId);
    let slowTails;
    const setSlowTails = (isSlow) => slowTails = isSlow ? slowTails ?? Promise.withResolvers() : slowTails?.resolve();
    lab.dsh.faults.page = async (request, usual) => (await slowTails?.promise, usual(request));
    lab.dsh.faults.cancel = () => agent.endTurn({ kind: "aborted", reason: { kind: "user" } });
    try {
      await app.catchUp();
      for (const step of [...steps, { compare: true }]) {
        if (step.agent) agent[step.agent]();
        else if (step.app) await app[step.app]();
        else if ("read" in step) await app.read(step.read);
        else setSlowTails(step.slowTails);
        if (!step.compare) continue;
        await app.catchUp();
        assert.deepEqual(app.shown, { rows: agent.rows, streams: agent.attempt ? [agent.attempt] : [] });
        if (agent.attempt) streamsCompared++;
      }
    } finally {
      setSlowTails(false);
      await app.drop();
    }
  });
  await fc.assert(property, { seed: 20, numRuns: 150 });
  assert(streamsCompared > 50);
});

/** What the app shows after these steps of the agent. */
async function shownAfter(steps, proof) {
  await using lab = await startLab();
  const agent = new Agent(lab.dsh, "session");
  const app = new App(await lab.pairPhone(), agent.sessionId, proof);
  await app.catchUp();
  for (const step of steps) agent[step]();
  await app.read();
  return app.shown.rows.at(-1);
}

Deno.test("delta events make the app lose the answer after a retry, and streams do not", async () => {
  const steps = ["think", "say", "retry", "think", "say", "finish"];
  assert.equal((await shownAfter(steps, { assistantStream: false })).text, "");
  assert.deepEqual(await shownAfter(steps), { role: "assistant", thinking: "thinking3 ", text: "text4 " });
});

Deno.test("delta events crash the app when a reply switches twice, and streams do not", async () => {
  const steps = ["say", "think", "say", "finish"];
  await assert.rejects(shownAfter(steps, { assistantStream: false }), /same key/);
  assert.deepEqual(await shownAfter(steps), { role: "assistant", thinking: "thinking2 ", text: "text1 text3 " });
});
