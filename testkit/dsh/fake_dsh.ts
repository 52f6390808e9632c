// An in-memory DSH behind the `Host` interface, for what the real DSH cannot be made to do on cue: fail, stall, or hold
// 5,000 sessions.
import { HostError } from "../../src/host/errors.ts";
import { ALL_CAPABILITIES } from "../../src/host/host.ts";
import { pageOf, turnEnd } from "./log_events.ts";

export function hostSession(sessionId, { title = `Title of ${sessionId}`, ...fields } = {}) {
  const projections = { asOfSeq: 0, values: { title } };
  return { sessionId, updatedAt: 1, running: false, blank: false, cwd: "/project", projections, ...fields };
}

export class FakeDsh {
  /** What DSH was asked to do, in order. */
  prompts = [];
  answers = [];
  invoked = [];
  /** The follows that are open, each with its request and its reader. */
  streams = new Set();
  /** A test puts a method here to replace it. It gets the usual one as its last argument. */
  faults = {};
  capabilities = { ...ALL_CAPABILITIES };
  isUp = true;
  /** Signals that arose while the next connection was being made. */
  early = [];
  #logs = new Map();
  #asks = new Map();
  #queues = new Map();
  #listener;
  #end;

  constructor(sessions = [hostSession("s1"), hostSession("s2")]) {
    this.sessions = sessions;
  }

  connect() {
    if (!this.isUp) return Promise.reject(new HostError("unreachable", "DSH is not running"));
    const { promise: closed, resolve } = Promise.withResolvers();
    this.#end = resolve;
    const methods = {
      page: (request) => pageOf(this.logOf(request.sessionId), request),
      prompt: (request) => void this.prompts.push(request),
      answer: (eventId, value) => {
        if (!this.#asks.has(eventId)) throw new HostError("not-found", "Already settled");
        this.answers.push([eventId, value]);
        this.settle(eventId);
      },
      fork: () => `fork-${crypto.randomUUID()}`,
      cancel: ({ sessionId }) => this.log(sessionId, turnEnd({ kind: "aborted", reason: { kind: "user" } })),
      updateQueue: ({ sessionId, itemId }) => {
        this.setQueue(sessionId, (this.#queues.get(sessionId) ?? []).filter(({ id }) => id !== itemId));
        return true;
      },
      skills: () => [],
      attachment: () => ({ mediaType: "image/png", data: "AAAA" }),
      invoke: (endpoint, args) => {
        this.invoked.push([endpoint, args]);
        if (endpoint.startsWith("workspace/")) return { archivedSessionIds: ["s1", "s2"] };
        return endpoint === "session/list" ? { items: this.sessions } : { endpoint };
      },
    };
    const calls = Object.entries(methods).map(([name, usual]) => [
      name,
      async (...args) => await (this.faults[name] ?? usual)(...args, usual),
    ]);
    const watch = (listener) => {
      this.#listener = listener;
      listener({ type: "baseline", sessions: this.sessions, workspaces: [], archivedSessionIds: [] });
      for (const signal of this.early.splice(0)) listener(signal);
      for (const ask of this.#asks.values()) listener({ type: "ask", ask });
    };
    const stream = (request, reader) => {
      const open = { request, ...reader };
      this.streams.add(open);
      return () => void this.streams.delete(open);
    };
    const fields = { api: "fake", home: "/", capabilities: this.capabilities, follow() {}, stream };
    return Promise.resolve({ ...fields, closed, close: () => resolve("closed"), watch, ...Object.fromEntries(calls) });
  }

  goDown() {
    this.isUp = false;
    this.#listener = undefined;
    this.#end("it went down");
  }

  emit(signal) {
    this.#listener?.(signal);
  }

  /** Appends events to a session's log, and signals them. */
  log(sessionId, ...events) {
    const log = this.logOf(sessionId);
    for (const event of events) {
      log.push({ ...event, seq: log.length, time: 1000 + log.length });
      this.emit({ type: "event", sessionId, event: { ...log.at(-1), wire: log.at(-1) } });
    }
  }

  /** Starts a reply. `say` streams a piece of it, and `finish` commits it as the given event. */
  stream(sessionId) {
    const startedAfterSeq = this.logOf(sessionId).length - 1;
    const frame = (frame) => this.emit({ type: "assistant-stream", sessionId, frame });
    frame({ type: "start", startedAfterSeq });
    return {
      say: (text) => frame({ type: "chunk", time: 1, chunk: { type: "text-delta", text } }),
      think: (text) => frame({ type: "chunk", time: 1, chunk: { type: "reasoning-delta", text } }),
      finish: (event) => {
        this.log(sessionId, { ...event, startedAfterSeq });
        frame({ type: "end" });
      },
    };
  }

  setQueue(sessionId, items) {
    this.#queues.set(sessionId, items);
    this.emit({ type: "queue", sessionId, items });
  }

  askApproval(sessionId, eventId, callId, toolName = "bash") {
    this.#ask({ event: "approval/request", eventId, sessionId, toolName, callId });
  }

  askQuestion(sessionId, eventId, question = "Which?") {
    const questions = [{ id: "q", question, multiSelect: false, options: [{ label: "A" }] }];
    this.#ask({ event: "user-questions/request", eventId, sessionId, questions });
  }

  settle(eventId) {
    this.#asks.delete(eventId);
    this.emit({ type: "settled", eventId });
  }

  #ask(ask) {
    this.#asks.set(ask.eventId, ask);
    this.emit({ type: "ask", ask });
  }

  logOf(id) {
    if (!this.sessions.some(({ sessionId }) => sessionId === id)) throw new HostError("not-found", "No such session");
    return this.#logs.getOrInsert(id, []);
  }
}
