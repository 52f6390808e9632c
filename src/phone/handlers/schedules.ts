// The requests for scheduled tasks: those that name a session, and the newer `schedule.host.*`, which do not.
import type { HostTask, ScheduleHistory, ScheduleUpdated, SessionTask } from "../../protocol/schedules.ts";
import { hostTaskOf, sessionTaskOf } from "../../sessions/schedule_forms.ts";
import type { ScheduleEntry } from "../../sessions/schedules.ts";
import type { Call } from "./call.ts";
import { runOnce } from "./once.ts";

type SessionChange = Call<`c2s.schedule.${"create" | "update" | "delete"}`>;
type HostChange = Call<`c2s.schedule.host.${"create" | "edit" | "run"}`>;
/** Resolves to the task after the change, or to nothing if the change deletes it. */
type Apply = () => Promise<ScheduleEntry | undefined>;

/** The protocol has no way to page this list, so it holds the soonest that fit a frame. */
export async function list({ payload, sessions, connection, reply }: Call<"c2s.schedule.list">): Promise<void> {
  const all = await sessions.schedules.listOf(payload.sessionId);
  await connection.sender.sendPage(() => all, (tasks) => reply({ ...payload, tasks }), { whole: true });
}

export async function history({ payload, sessions, connection, reply }: Call<"c2s.schedule.history">): Promise<void> {
  const page = await sessions.schedules.history(payload);
  const send = (records: ScheduleHistory["records"]) => {
    const nextBefore = records.length < page.records.length ? records.at(-1)?.messageId : page.nextBefore;
    reply({ sessionId: payload.sessionId, history: { ...page, records, nextBefore } });
  };
  await connection.sender.sendPage(() => page.records, send, { whole: true });
}

export function create(call: Call<"c2s.schedule.create">): Promise<void> {
  const { sessionId, title, prompt, timing } = call.payload;
  const task = { title, prompt, timing, target: { kind: "session", sessionId } };
  return changeInSession(call, "create", () => call.sessions.schedules.create(task));
}

export function update(call: Call<"c2s.schedule.update">): Promise<void> {
  return changeInSession(call, "update", () => call.sessions.schedules.update(call.payload));
}

export function remove(call: Call<"c2s.schedule.delete">): Promise<void> {
  return changeInSession(call, "delete", () => call.sessions.schedules.delete(call.payload));
}

export async function hostList({ payload, sessions, connection, reply }: Call<"c2s.schedule.host.list">) {
  const { active, limit, offset } = payload;
  const all = await sessions.schedules.list(active);
  const send = (tasks: HostTask[]) => reply({ tasks, shown: tasks.length, total: all.length, limit, offset });
  await connection.sender.sendPage(() => all.slice(offset, offset + limit), send, { whole: true });
}

export async function hostView({ payload, sessions, reply }: Call<"c2s.schedule.host.view">): Promise<void> {
  reply({ task: hostTaskOf(await sessions.schedules.get(payload.id)) });
}

export function hostCreate(call: Call<"c2s.schedule.host.create">): Promise<void> {
  const { clientRequestId: _, ...task } = call.payload;
  return changeOnHost(call, "host.create", () => call.sessions.schedules.create(task));
}

export function hostEdit(call: Call<"c2s.schedule.host.edit">): Promise<void> {
  return changeOnHost(call, "host.edit", () => call.sessions.schedules.edit(call.payload));
}

export function hostRun(call: Call<"c2s.schedule.host.run">): Promise<void> {
  return changeOnHost(call, "host.run", () => call.sessions.schedules.run(call.payload.id));
}

export async function hostDeleteEnded(call: Call<"c2s.schedule.host.deleteEnded">): Promise<void> {
  const { clientRequestId } = call.payload;
  let deletedEnded: number | undefined;
  const dispatch = async () => {
    deletedEnded = await call.sessions.schedules.deleteEnded();
    return {};
  };
  const content = ["schedule", "host.deleteEnded"];
  const { replayed } = await runOnce(call, { clientRequestId, sessionId: "", content, dispatch });
  call.reply({ clientRequestId, deletedEnded, replayed });
}

export async function hostLimits({ sessions, reply }: Call<"c2s.schedule.host.limits">): Promise<void> {
  reply(await sessions.schedules.limits());
}

async function changeInSession(call: SessionChange, name: string, apply: Apply): Promise<void> {
  const { task, ...outcome } = await changeOnce(call, name, apply);
  const shown: SessionTask | undefined = task && sessionTaskOf(task, call.clock.now());
  call.reply({ ...outcome, sessionId: call.payload.sessionId, task: shown });
}

async function changeOnHost(call: HostChange, name: string, apply: Apply): Promise<void> {
  const { task, ...outcome } = await changeOnce(call, name, apply);
  call.reply({ ...outcome, task: task && hostTaskOf(task) });
}

/** The apps insist on the task in the reply. The journal keeps only its id, so for a repeat it is read again. */
async function changeOnce(
  call: SessionChange | HostChange,
  name: string,
  apply: Apply,
): Promise<ScheduleUpdated<ScheduleEntry>> {
  const { clientRequestId, ...request } = call.payload;
  let task: ScheduleEntry | undefined;
  const dispatch = async () => {
    task = await apply();
    return task ? { taskId: task.id } : {};
  };
  const content = ["schedule", name, request];
  const { taskId, replayed } = await runOnce(call, { clientRequestId, sessionId: "", content, dispatch });
  if (replayed && taskId !== undefined) task = await call.sessions.schedules.find(taskId);
  return { clientRequestId, replayed, ...task ? { task } : { deleted: true } };
}
