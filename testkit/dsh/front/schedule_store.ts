// The scheduled tasks of a newer DSH. The host has none, so the front keeps them in memory. No timer runs: a test says
// when a task is due.
import { BadInput, ruleOf } from "./schedule_timing.ts";

/** The least time between two runs of one task. */
export const FLOOR_SECONDS = 60;

export class ScheduleStore {
  /** By id: `{record, timing, target, status, createdAt, updatedAt, deliveries}`, the newest delivery first. */
  tasks = new Map();
  #world;

  /** `stateOf(sessionId)` is "listed", "archived" or "missing". `deliver(target, text)` gives the session's id. */
  constructor({ now, onChange, stateOf, deliver }) {
    this.#world = { now, onChange, stateOf, deliver };
  }

  /** Before 0.2.2 only the agent's tool does this, so a test calls it in the agent's place. */
  async create({ title, prompt, timing, target = { kind: "new_once" } }) {
    const now = this.#world.now();
    const record = { id: `schedule-${crypto.randomUUID()}`, ...textOf({ title, prompt }), ...ruleOf(timing, now) };
    const createdAt = new Date(now).toISOString();
    const task = { record, timing, target: await this.#resolve(target), status: "active", createdAt, deliveries: [] };
    return this.#save(task);
  }

  async update(task, { timing, target, active, ...text }) {
    const { id, title, prompt, ...rule } = task.record;
    const isRetimed = timing || (active && isRecurring(task));
    const nextRule = isRetimed ? ruleOf(timing ?? task.timing, this.#world.now()) : rule;
    const record = { id, ...textOf({ title, prompt, ...text }), ...nextRule };
    const status = active === false ? "paused" : active || (timing && task.status === "ended") ? "active" : task.status;
    const changes = { record, status, ...timing && { timing }, ...target && { target: await this.#resolve(target) } };
    return this.#save(Object.assign(task, changes));
  }

  delete(...ids) {
    for (const id of ids) this.tasks.delete(id);
    if (ids.length > 0) this.#world.onChange();
  }

  async isArchived({ target }) {
    return target.kind === "session" && await this.#world.stateOf(target.sessionId) === "archived";
  }

  /** Undefined once the task may run again. */
  floorEndOf({ deliveries: [last] }) {
    const end = Date.parse(last?.deliveredAt) + FLOOR_SECONDS * 1000;
    return end > this.#world.now() ? new Date(end).toISOString() : undefined;
  }

  /** Sends the prompt, and leaves the next run as it is. */
  async run(task, scheduledAt = new Date(this.#world.now()).toISOString()) {
    const { prompt } = task.record;
    const targetSessionId = await this.#world.deliver(task.target, prompt);
    const deliveredAt = new Date(this.#world.now()).toISOString();
    task.deliveries.unshift({ scheduledAt, deliveredAt, messageId: crypto.randomUUID(), targetSessionId, prompt });
    if (task.target.kind === "new_once") task.target = { kind: "session", sessionId: targetSessionId };
    return this.#save(task);
  }

  /** Does what DSH does when the task's time has come. */
  fallDue(id) {
    const task = this.tasks.get(id);
    const { scheduledAt } = task.record;
    if (isRecurring(task)) Object.assign(task.record, ruleOf(task.timing, Date.parse(scheduledAt)));
    else task.status = "ended";
    return this.run(task, scheduledAt);
  }

  async #resolve({ kind, sessionId, create = {} }) {
    if (kind === "new") return { kind, create };
    if (kind === "new_once") return { kind, sessionId: `session-${crypto.randomUUID()}`, create };
    const state = await this.#world.stateOf(sessionId);
    if (state !== "listed") throw new BadInput("invalid_rule", `The target session is ${state}.`);
    return { kind, sessionId };
  }

  #save(task) {
    task.updatedAt = new Date(Math.max(this.#world.now(), Date.parse(task.updatedAt) + 1 || 0)).toISOString();
    this.tasks.set(task.record.id, task);
    this.#world.onChange();
    return task;
  }
}

const isRecurring = ({ record }) => record.kind !== "after" && record.kind !== "at";

function textOf({ title, prompt }) {
  [title, prompt] = [title.trim(), prompt.trim()];
  if (!title || title.length > 120 || !prompt) throw new BadInput("invalid_prompt", "A title and a prompt are needed.");
  return { title, prompt };
}
