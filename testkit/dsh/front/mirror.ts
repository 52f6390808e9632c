// The front's copy of the state of the real DSH behind it, kept current from that DSH's event sockets. It feeds the
// Remote API's streams that cover all sessions.
import { stillArchived } from "./archive.ts";
import { currentCallId, CurrentLog } from "./current_log.ts";
import { Events } from "./events.ts";
import { activationChange } from "./goals.ts";
import { Jobs } from "./jobs.ts";
import { Log } from "./log.ts";
import { presetName } from "./presets.ts";
import { Topic } from "./topic.ts";

/** Projections that current DSH leaves out of list rows. */
const NOT_IN_ROWS = ["imageLimits", "sessionStats", "todos"];

export class Mirror {
  control = new Topic();
  workspaces = new Topic();
  jobs = new Jobs();
  logs = new Map();
  /** The host's list rows, for the facts that never change. */
  #rows = new Map();
  #loaded = new Map();
  #queues = {};
  /** By session: the rows that `session/control` has in 0.1.2. */
  #jobRows = {};
  /** By session: projection changes whose event has not come yet. */
  #changes = new Map();
  #tail = Promise.resolve();

  constructor(upstream, current, violation) {
    this.upstream = upstream;
    this.current = current;
    this.events = new Events(upstream, violation);
  }

  /**
   * Runs `task` while no frame is handled. A real DSH reads its state and subscribes in one step, and this gives the
   * front the same. Every asynchronous method below must run inside it, and it does not nest.
   */
  exclusive(task) {
    const result = this.#tail.then(task);
    this.#tail = result.catch(() => {});
    return result;
  }

  isLoaded(sessionId) {
    return this.#loaded.get(sessionId) === true;
  }

  loaded() {
    return [...this.#loaded.keys()].filter((id) => this.isLoaded(id));
  }

  async #list() {
    const { items } = await this.upstream.call("session.list");
    for (const row of items) this.#rows.set(row.sessionId, row);
    return items;
  }

  async row(sessionId) {
    if (!this.#rows.has(sessionId)) await this.#list();
    return this.#rows.get(sessionId);
  }

  /** Brings a log up to the host's, which may be ahead of the frames, and gives it with its projections. */
  async read(sessionId) {
    const history = (maxMessages) => this.upstream.call("session.history", { sessionId, maxMessages });
    const log = this.logs.get(sessionId) ?? new (this.current ? CurrentLog : Log)(sessionId);
    let page = await history(1);
    if (page.events[0]?.event.seq > log.seqs.length) page = await history(Number.MAX_SAFE_INTEGER);
    for (const { event } of page.events) log.add(event);
    this.logs.set(sessionId, log);
    const values = this.#values(log, await this.row(sessionId), page.projections?.values, log.cursor);
    return { log, projections: { asOfSeq: log.cursor, values } };
  }

  /** A log that reaches the host's `seq`. */
  async logThrough(sessionId, seq) {
    const log = this.logs.get(sessionId);
    return seq < log?.seqs.length ? log : (await this.read(sessionId)).log;
  }

  #values(log, row, values, seq) {
    return {
      ...this.#reshaped(values),
      ...this.current && { inbox: log.inbox(seq, !!row?.parentSessionId) },
      ...values?.subagent && { subagent: { ...values.subagent, seq: log.seqs[values.subagent.seq] } },
      agentPreset: presetName(row?.agentPreset, this.current) ?? null,
      modelSelection: log.modelSelection,
    };
  }

  /** Current DSH has the presets in a catalog, and not in each session. */
  #reshaped(values) {
    if (!this.current || !values?.permissions) return { ...values };
    return { ...values, permissions: { currentValue: values.permissions.currentValue } };
  }

  async #summary(row) {
    const { sessionId, updatedAt, running, blank, parentSessionId, origin, cwd } = row;
    const summary = { sessionId, updatedAt, running, blank, parentSessionId, origin, cwd };
    if (row.projections) {
      const { asOfSeq, values } = row.projections;
      const log = await this.logThrough(sessionId, asOfSeq);
      const seq = log.seqs[asOfSeq] ?? -1;
      summary.projections = { asOfSeq: seq, values: this.#values(log, row, values, seq) };
    }
    if (!this.current) return summary;

    summary.agentAvailable = this.isLoaded(sessionId);
    // A fork no longer names its source.
    if (!origin) delete summary.parentSessionId;
    if (summary.projections) summary.projections.kind = summary.agentAvailable ? "sequenced" : "cached";
    for (const key of NOT_IN_ROWS) delete summary.projections?.values[key];
    return summary;
  }

  async summaries() {
    return await Array.fromAsync(await this.#list(), (row) => this.#summary(row));
  }

  /** Only loaded sessions are in it. */
  async controlBaseline() {
    const [queues, jobs, projections] = [{}, {}, {}];
    for (const id of this.loaded()) {
      queues[id] = this.#queues[id] ?? [];
      jobs[id] = this.#jobRows[id] ?? [];
      projections[id] = (await this.read(id)).projections;
    }
    return this.current ? { projections } : { queues, jobs, projections };
  }

  async handle({ rpcId, payload }) {
    const { type, sessionId, ...fields } = payload;
    switch (type) {
      case "session/event":
        return await this.#event(sessionId, payload.event);
      case "session/projection":
        return this.#changes.set(sessionId, { ...this.#changes.get(sessionId), [payload.key]: payload.value });
      case "session/subscribed":
        // This frame can trail the other socket's word that the session is gone again.
        if (!this.#loaded.has(sessionId)) this.#loaded.set(sessionId, true);
        // Loading adds events that get no frames.
        return this.logs.has(sessionId) && await this.logThrough(sessionId, payload.lastSeq);
      case "session/queue": {
        const items = this.#queues[sessionId] = payload.items.map(queueItem);
        return this.current || this.control.publish({ type: "queue", sessionId, items });
      }
      case "session/jobs":
        if (this.current) return this.jobs.update(sessionId, payload.jobs);
        this.#jobRows[sessionId] = payload.jobs;
        return this.control.publish({ type: "jobs", sessionId, jobs: payload.jobs });
      case "approval/requested": {
        const { toolName, callId, reason } = payload;
        const request = { toolName, callId: this.current ? currentCallId(callId) : callId, reason };
        return this.events.ask(rpcId, payload, "approval/request", request);
      }
      case "question/requested":
        return this.events.ask(rpcId, payload, "user-questions/request", { questions: payload.questions });
      case "approval/resolved":
      case "question/resolved":
        return this.events.withdraw(payload.approvalId ?? payload.questionRpcId);
      case "host/session-added":
        this.#loaded.set(sessionId, true);
        // Current DSH announces the session, and then again when it has its agent.
        return await this.#announce(sessionId, { blank: payload.blank }, this.current ? [false, true] : [undefined]);
      case "host/session-removed":
        if (this.current) await this.#announce(sessionId, {}, [false]);
        this.#loaded.set(sessionId, false);
        return this.events.emit("api-session/removed", sessionId);
      case "host/session-status":
        return this.events.emit("api-session/status", sessionId, payload.running);
      case "host/agent-error":
        return this.events.emit("api-session/error", sessionId, payload.message);
      case "host/remote-event":
        return this.events.emit(payload.event, ...payload.args);
      case "host/workspace-changed":
        return this.workspaces.publish({ type: "upsert", ...fields });
      case "host/workspace-removed":
        return this.workspaces.publish({ type: "remove", ...fields });
      case "host/workspace-order-changed":
        return this.workspaces.publish({ type: "order", ...fields });
      case "host/archived-sessions-changed":
        return this.workspaces.publish({ type: "archived", ...stillArchived(fields) });
    }
  }

  async #announce(sessionId, overrides, availabilities) {
    const row = (await this.#list()).find((row) => row.sessionId === sessionId);
    if (!row) return;
    // The row is newer than the frame, and must not run ahead of the status frames that are still to come.
    const summary = await this.#summary({ ...row, ...overrides, running: false });
    for (const agentAvailable of availabilities) this.events.emit("api-session/added", { ...summary, agentAvailable });
  }

  async #event(sessionId, event) {
    const log = await this.logThrough(sessionId, event.seq - 1);
    log.add(event);
    if (event.type === "user/message" && event.data.source.kind === "user") {
      this.events.emit("api-session/activity", sessionId, event.time);
    }
    if (this.current && (event.type === "goal/change" || event.type === "turn/end")) {
      const change = activationChange(log, log.seqs[event.seq]);
      if (change) this.events.emit("goal/activation-changed", change);
    }
    // Where deltas have no seq, what they changed goes out with the next event that has one.
    if (this.current && event.type === "assistant/chunk") return;

    const values = this.#reshaped(this.#changes.get(sessionId));
    this.#changes.delete(sessionId);
    if (log.selectionChanges.has(event.seq)) values.modelSelection = log.selectionChanges.get(event.seq);
    const frame = { type: "projection", sessionId, seq: log.seqs[event.seq] };
    if (this.current && event.type === "agent/inbox/spliced") {
      values.inbox = log.inbox(frame.seq, !!(await this.row(sessionId))?.parentSessionId);
    }
    const changes = Object.entries(values).map(([key, val]) => ({ key, val }));
    if (!this.current) changes.forEach(({ key, val }) => this.control.publish({ ...frame, key, value: val }));
    else if (changes.length) this.control.publish({ ...frame, changes });
  }
}

function queueItem({ id, placement, message: { content, source } }) {
  return { id, placement, rpcId: source.rpcId, message: { id, content } };
}
