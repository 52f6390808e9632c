// Scheduled tasks through the real command line and the Remote API, with the real agent doing what a task says.
import assert from "node:assert/strict";
import { HOSTS, startStack } from "../../testkit/bridge/stack.ts";
import { startFront } from "../../testkit/dsh/front/front.ts";
import { sendId } from "../../testkit/v2/phone.ts";

const host = HOSTS.find(({ front }) => front === "current");
const EVERY_HOUR = { kind: "every", every_seconds: 3600 };

Deno.test("scheduled tasks", { ignore: !host }, async (t) => {
  await using stack = await startStack({ host });
  const { socket, dsh } = stack;
  const request = (fields) => ({ clientRequestId: sendId(), ...fields });
  const change = (type, fields) => socket.ask(`c2s.schedule.${type}`, request(fields), "s2c.schedule.updated");
  const refusal = (type, fields) => socket.refusal(`c2s.schedule.${type}`, request(fields));
  const bitsOf = ({ welcome: { capabilities } }) => [capabilities.schedules, capabilities.schedulesHost];
  const replyIn = async (sessionId) =>
    (await socket.event(sessionId, "message.final", ({ role }) => role === "assistant")).data.text;
  async function attach(front) {
    await stack.cli.json("attach", front.url);
    await socket.next("s2c.resync");
    return bitsOf(await stack.phone.connect());
  }

  await t.step("on 0.2.2 a task is made, announced, run and found in its history", async () => {
    assert.deepEqual(bitsOf(socket), [true, true]);
    const sessionId = await stack.session();
    const text = { title: "Check", prompt: "!say Checked" };
    const { task: { id } } = await change("create", { sessionId, ...text, every_seconds: 3600 });
    await socket.next("s2c.schedule.changed");
    assert(socket.frames.find(({ type }) => type === "s2c.schedule.changed").seq > 0);
    await change("host.run", { id });
    assert.equal(await replyIn(sessionId), "Checked");
    const { history } = await socket.ask("c2s.schedule.history", { id, limit: 5 }, "s2c.schedule.history");
    assert.deepEqual(history.records.map((run) => [run.prompt, run.targetSessionId]), [[text.prompt, sessionId]]);
    assert.equal(await refusal("host.create", { ...text, timing: { kind: "at", at: "soon" } }), "E_PROTOCOL");
  });

  await t.step("a task makes its session, and one whose session is archived does not run", async () => {
    const task = { title: "Report", prompt: "!say Reported", timing: EVERY_HOUR };
    const made = await change("host.create", { ...task, target: { kind: "new_once", create: { cwd: dsh.project } } });
    const { task: { target } } = await change("host.run", { id: made.task.id });
    assert.deepEqual(target, { kind: "session", sessionId: made.task.target.sessionId });
    assert.equal((await socket.next("s2c.notify", ({ sessionId }) => sessionId === target.sessionId)).body, "Reported");

    const { task: { id } } = await change("host.create", { ...task, target });
    await change("host.edit", { id, action: "update", patch: { active: false } });
    await change("host.edit", { id: made.task.id, action: "delete" });
    await socket.ask("c2s.session.archive", target, "s2c.session.archived");
    assert.equal(await refusal("host.run", { id }), "E_NOT_FOUND");
  });

  await t.step("on 0.1.7 a task that the agent made is listed, reworded and deleted", async () => {
    await using front = await startFront({ upstream: dsh.url, mode: "current", schedules: "0.1.7" });
    assert.deepEqual(await attach(front), [true, false]);
    const sessionId = await stack.session();
    const target = { kind: "session", sessionId };
    await front.scheduleStore.create({ title: "Check", prompt: "!say Old", timing: EVERY_HOUR, target });
    const { tasks: [expected] } = await socket.ask("c2s.schedule.list", { sessionId }, "s2c.schedule.snapshot");
    const { id } = expected;
    await change("update", { sessionId, id, expected, prompt: "!say New" });
    await front.scheduleStore.fallDue(id);
    assert.equal(await replyIn(sessionId), "New");
    assert.equal(await refusal("host.run", { id }), "E_UNSUPPORTED");
    assert.equal((await change("delete", { sessionId, id })).deleted, true);
    assert.deepEqual([front.scheduleStore.tasks.size, front.violations], [0, []]);
  });

  await t.step("where schedules are switched off, both capabilities are", async () => {
    await using front = await startFront({ upstream: dsh.url, mode: "current", schedules: false });
    assert.deepEqual(await attach(front), [false, false]);
    assert.equal(await refusal("host.list"), "E_UNSUPPORTED");
  });
});
