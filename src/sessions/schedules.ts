// Reads and changes DSH's scheduled tasks for phones. The bridge keeps none of them: DSH stores and runs them, and each
// request starts from DSH's catalog.
import { isDeepStrictEqual } from "node:util";
import { HostError } from "../host/errors.ts";
import type { Host } from "../host/host.ts";
import type { HostSchedules, NewSchedule, ScheduleEntry } from "../host/schedules.ts";
import type { ParsedPayload } from "../protocol/requests.ts";
import type { HostTask, ScheduleHistory, SessionTask } from "../protocol/schedules.ts";
import type { Clock } from "../runtime/clock.ts";
import { hostTaskOf, sessionTaskOf } from "./schedule_forms.ts";
import { truncateJson } from "./truncate.ts";

export type { ScheduleEntry };

/** Each method fails with a {@link HostError}. Those that change a task return it, unless they delete it. */
export class Schedules {
  readonly #host: () => Host;
  readonly #clock: Clock;

  constructor(host: () => Host, clock: Clock) {
    this.#host = host;
    this.#clock = clock;
  }

  /** With `active`, only the tasks that are active, or only those that are not. */
  async list(active?: boolean): Promise<HostTask[]> {
    const tasks = await this.#dsh.catalog();
    return tasks.filter(({ status }) => active === undefined || active === (status === "active")).map(hostTaskOf);
  }

  /** The tasks that will run in a session, or are paused there. */
  async listOf(sessionId: string): Promise<SessionTask[]> {
    const tasks = (await this.#dsh.catalog()).filter((task) => task.status !== "ended" && runsIn(task, sessionId));
    return tasks.flatMap((task) => sessionTaskOf(task, this.#clock.now()) ?? []);
  }

  async find(id: string): Promise<ScheduleEntry | undefined> {
    return (await this.#dsh.catalog()).find((task) => task.id === id);
  }

  /** With `sessionId`, a task of another session counts as missing. */
  async get(id: string, sessionId?: string): Promise<ScheduleEntry> {
    const task = await this.find(id);
    if (task && (sessionId === undefined || runsIn(task, sessionId))) return task;
    throw new HostError("not-found", "There is no such scheduled task");
  }

  async history({ id, limit, before }: ParsedPayload<"c2s.schedule.history">): Promise<ScheduleHistory> {
    const page = await this.#dsh.history(await this.get(id), { limit, before });
    return { ...page, records: page.records.map((record) => truncateJson(record)) };
  }

  create(task: NewSchedule): Promise<ScheduleEntry> {
    return this.#dsh.create(task);
  }

  /** `expected` is compared with what the phone was sent, in which a long prompt is cut short. */
  async update(request: ParsedPayload<"c2s.schedule.update">): Promise<ScheduleEntry> {
    const { id, sessionId, expected, title, prompt, change: timing } = request;
    const task = await this.get(id, sessionId);
    const { state: _state, deliveryMode: _mode, truncated: _cut, ...sent } = sessionTaskOf(task, 0) ?? {};
    if (!isDeepStrictEqual(sent, expected)) throw changedMeanwhile();
    return (title ?? prompt ?? timing) ? await this.#dsh.update(task, { title, prompt, timing }) : task;
  }

  async delete({ id, sessionId }: { id: string; sessionId: string }): Promise<undefined> {
    await this.#dsh.delete(await this.get(id, sessionId));
  }

  async edit(request: ParsedPayload<"c2s.schedule.host.edit">): Promise<ScheduleEntry | undefined> {
    const task = await this.get(request.id);
    const { expectedUpdatedAt: expected } = request;
    if (expected !== undefined && expected !== (task.updatedAt ?? null)) throw changedMeanwhile();
    if (request.action === "update") return await this.#dsh.update(task, request.patch);
    await this.#dsh.delete(task);
  }

  run(id: string): Promise<ScheduleEntry> {
    return this.#dsh.run(id);
  }

  deleteEnded(): Promise<number> {
    return this.#dsh.deleteEnded();
  }

  limits(): Promise<{ newSessionIntervalSeconds: number }> {
    return this.#dsh.limits();
  }

  get #dsh(): HostSchedules {
    const { schedules } = this.#host();
    if (!schedules) throw new HostError("unsupported", "This DSH has no scheduled tasks");
    return schedules;
  }
}

function runsIn({ target }: ScheduleEntry, sessionId: string): boolean {
  return target.kind === "session" && target.sessionId === sessionId;
}

function changedMeanwhile(): HostError {
  return new HostError("busy", "The task has changed meanwhile");
}
