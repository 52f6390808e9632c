// An in-memory DSH behind the `Host` interface, for what the real DSH cannot be made to do on cue: fail, stall, or hold
// 5,000 sessions.
import { HostError } from "../../src/host/errors.ts";
import { ALL_CAPABILITIES } from "../../src/host/host.ts";
import { fakeClock } from "../clock.ts";
import { fakeSchedules } from "./fake_schedules.ts";
import { commandDone, commandRun, goalChange, pageOf, turnEnd } from "./log_events.ts";

const PERMISSIONS = ["read-only", "workspace-write", "danger-full-access"]
  .map((value) => ({ value, name: value, confirmation: value === "danger-full-access" }));

/** By operation: the phases that a goal can be in before it, and the phase after it. */
const GOAL_STEPS = {
  edit: [["active", "paused", "blocked", "complete"]],
  clear: [["active", "paused", "blocked", "complete"]],
  pause: [["active"], "paused"],
  resume: [["active", "paused", "blocked"], "active"],
  complete: [["active", "paused", "blocked"], "complete"],
  block: [["active"], "blocked"],
};

export function hostSession(sessionId, { title = `Title of ${sessionId}`, ...fields } = {}) {
  const projections = { asOfSeq: 0, values: { title } };
  return { sessionId, updatedAt: 1, running: false, blank: false, cwd: "/project", projections, ...fields };
}

export function hostJob(id, fields = {}) {
  return { id, label: `Label of ${id}`, status: "running", startedAt: 1, ...fields };
}

export class FakeDsh {
  /** What DSH was asked to do, in order. */
  prompts = [];
  answers = [];
  invoked = [];
  commandsRun = [];
  goalChanges = [];
  created = [];
  /** The follows that are open, each with its request and its reader. */
  streams = new Set();
  /**
   * A test puts a method here to replace it. It gets the usual one as its last argument. Those of `commands`, `jobs`
   * and `schedules` have names such as "commands.run".
   */
  faults = {};
  capabilities = { ...ALL_CAPABILITIES, schedules: false, schedulesHost: false };
  isUp = true;
  /** Signals that arose while the next connection was being made. */
  early = [];
  /** Dates a goal's changes. A test in which time passes sets it to that of the bridge's clock. */
  now = fakeClock().now;
  #logs = new Map();
  #jobs = new Map();
  #count = 0;
  #asks = new Map();
  #queues = new Map();
  #listener;
  #end;
  #schedules;

  constructor(sessions = [hostSession("s1"), hostSession("s2")]) {
    this.sessions = sessions;
  }

  /** Gives it scheduled tasks, as DSH "0.1.7" or "0.2.2" has them, in `scheduleStore`. Call it before `connect`. */
  withSchedules(form = "0.2.2") {
    Object.assign(this.capabilities, { schedules: true, schedulesHost: form === "0.2.2" });
    ({ store: this.scheduleStore, calls: this.#schedules } = fakeSchedules(this, form));
    return this;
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
      create: (request) => {
        const session = hostSession(`new${this.created.push(request)}`, { title: "", blank: true });
        this.add({ ...session, cwd: request.cwd ?? session.cwd });
        return { sessionId: session.sessionId };
      },
      promptSubagent: (request) => void this.prompts.push(request),
      interruptSubagent: ({ childSessionId }) => methods.cancel({ sessionId: childSessionId }),
      changeGoal: (sessionId, change) => {
        const ref = this.changeGoal(sessionId, change);
        this.goalChanges.push({ sessionId, ...change });
        return ref;
      },
      findFiles: () => [],
      agentPresets: () => [{ id: "default", isDefault: true }],
      modelCatalog: () => ({ groups: [], failures: [], default: { provider: "fake", model: "fake" } }),
      skills: () => [],
      attachment: () => ({ mediaType: "image/png", data: "AAAA" }),
      invoke: (endpoint, args) => {
        this.invoked.push([endpoint, args]);
        if (endpoint.startsWith("workspace/")) return { archivedSessionIds: ["s1", "s2"] };
        return endpoint === "session/list" ? { items: this.sessions } : { endpoint };
      },
    };
    const commands = this.#withFaults("commands.", {
      list: (sessionId) => {
        this.#sessionOf(sessionId);
        return ["compact", "goal", "permission", "plan"].map((name) => ({ name, description: `About ${name}` }));
      },
      run: (request) => {
        this.commandsRun.push(request);
        return this.startCommand(request.sessionId, request.line).finish();
      },
      permissions: () => ({ currentValue: "workspace-write", options: PERMISSIONS }),
      permissionPresets: () => PERMISSIONS,
      feedback() {},
    });
    const jobs = this.#withFaults("jobs.", {
      output: ({ offset }) => ({ text: "", nextOffset: offset, hasGap: false }),
      kill: ({ sessionId, jobId }) => {
        const killed = (job) => job.id === jobId && job.status === "running" ? { ...job, status: "killed" } : job;
        this.setJobs(sessionId, this.jobsOf(sessionId).map(killed));
      },
    });
    const turnChanges = this.#withFaults("turnChanges.", { summary() {}, diff() {} });
    const watch = (listener) => {
      this.#listener = listener;
      listener({ type: "baseline", sessions: this.sessions, workspaces: [], archivedSessionIds: [] });
      for (const [sessionId, jobs] of this.#jobs) listener({ type: "jobs", sessionId, jobs });
      for (const signal of this.early.splice(0)) listener(signal);
      for (const ask of this.#asks.values()) listener({ type: "ask", ask });
    };
    const stream = (request, reader) => {
      const open = { request, ...reader };
      this.streams.add(open);
      return () => void this.streams.delete(open);
    };
    const fields = {
      api: "fake",
      home: "/",
      logsResources: true,
      capabilities: this.capabilities,
      follow() {},
      stream,
    };
    const calls = { ...this.#withFaults("", methods), commands, jobs: this.capabilities.jobControl ? jobs : undefined };
    const schedules = this.#schedules && this.#withFaults("schedules.", this.#schedules);
    return Promise.resolve({
      ...fields,
      closed,
      close: () => resolve("closed"),
      watch,
      turnChanges,
      ...calls,
      schedules,
    });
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

  /** Adds a session or a subagent, as `hostSession` makes them. */
  add(session) {
    this.sessions.push(session);
    this.emit({ type: "added", session });
  }

  /** Sets projections as of the log's end, in the list too, and signals them. */
  project(sessionId, values) {
    const [session, asOfSeq] = [this.#sessionOf(sessionId), Math.max(0, this.logOf(sessionId).length - 1)];
    session.projections = { asOfSeq, values: { ...session.projections?.values, ...values } };
    this.emit({ type: "projection", sessionId, projections: { asOfSeq, values } });
  }

  /** Logs the start of a command. `finish` logs its end, and returns what the call would. */
  startCommand(sessionId, line) {
    const commandId = `cmd-${++this.#count}`;
    this.log(sessionId, commandRun(commandId, line));
    return {
      finish: (text = `Ran ${line}`, kind = "success") => {
        this.log(sessionId, commandDone(commandId, text, kind));
        return { commandId, result: { kind, text } };
      },
    };
  }

  goalOf(sessionId) {
    return this.#sessionOf(sessionId).projections?.values.goal?.goal;
  }

  /** Takes the agent's actions `complete` and `block` too. Without a `ref` it changes the goal as it is. No round starts. */
  changeGoal(sessionId, { action, ref = this.goalOf(sessionId), request = {} }) {
    const old = this.goalOf(sessionId);
    const [phases, phase = old?.phase] = GOAL_STEPS[action] ?? [];
    const isAllowed = action === "create"
      ? !old || old.phase === "complete"
      : phases.includes(old?.phase) && old.id === ref.id && old.revision === ref.revision;
    if (!isAllowed) throw new HostError("busy", `The goal is in no state for ${action}`, "internal");
    const base = action === "create"
      ? { id: `goal-${++this.#count}`, revision: 1, phase: "active", maxGoalRounds: 256 }
      : { ...old, revision: old.revision + 1, phase };
    const { objective = base.objective, maxGoalRounds = base.maxGoalRounds } = request;
    const blockedReason = base.phase === "blocked" ? { code: "round-limit", message: "No rounds are left" } : undefined;
    const goal = { ...base, objective, maxGoalRounds, blockedReason };
    this.log(sessionId, goalChange(action));
    this.project(sessionId, {
      goal: action === "clear" ? null : { goal, roundsStarted: 0, createdAt: 1, updatedAt: this.now() },
    });
    return { id: goal.id, revision: goal.revision };
  }

  jobsOf(sessionId) {
    return this.#jobs.get(sessionId) ?? [];
  }

  /** All of a session's jobs, as `hostJob` makes them. */
  setJobs(sessionId, jobs) {
    this.#jobs.set(sessionId, jobs);
    this.emit({ type: "jobs", sessionId, jobs });
  }

  setQueue(sessionId, items) {
    this.#queues.set(sessionId, items);
    this.emit({ type: "queue", sessionId, items });
  }

  askApproval(sessionId, eventId, callId, toolName = "bash") {
    this.#ask({ event: "approval/request", eventId, sessionId, toolName, callId });
  }

  askQuestion(sessionId, eventId, question = "Which?", more = {}) {
    const questions = [{ id: "q", question, multiSelect: false, options: [{ label: "A" }], ...more }];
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
    this.#sessionOf(id);
    return this.#logs.getOrInsert(id, []);
  }

  #sessionOf(id) {
    const session = this.sessions.find(({ sessionId }) => sessionId === id);
    if (!session) throw new HostError("not-found", "No such session");
    return session;
  }

  #withFaults(prefix, methods) {
    const call = (name, usual) => async (...args) => await (this.faults[prefix + name] ?? usual)(...args, usual);
    return Object.fromEntries(Object.entries(methods).map(([name, usual]) => [name, call(name, usual)]));
  }
}
