import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { HostError } from "../../src/host/errors.ts";
import { SCOPES } from "../../src/protocol/constants.ts";
import { askToRun, auditLines, auditOf } from "../../testkit/bridge/audit.ts";
import { startFileLab } from "../../testkit/bridge/file_lab.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { FakeDsh } from "../../testkit/dsh/fake_dsh.ts";
import { reply, user } from "../../testkit/dsh/log_events.ts";
import { startConnectorLab } from "../../testkit/v1/scripted_relay.ts";
import { Phone, sendId } from "../../testkit/v2/phone.ts";

const SECRET = "swordfish";
const written = ({ dataDir }) =>
  readdirSync(join(dataDir, "audit")).map((name) => readFileSync(join(dataDir, "audit", name), "utf8")).join();
const fails = (kind) => () => Promise.reject(new HostError(kind, "No"));

Deno.test("changes to who may connect are recorded with the device and the route", async () => {
  await using lab = await startLab();
  const lost = await lab.pairPhone();
  await using local = new Phone(() => lab.localUrl, "Browser");
  await local.pair(await lab.code(["sessions.read"]));
  await lab.admin.setScopes({ id: lost.id, scopes: ["prompt.send"] });
  await lab.admin.revoke(lost.id);
  await (await local.connect()).ask("c2s.device.revoke", {});
  await lab.admin.setPaused(true);
  const [first, second] = [lost, local].map(({ id, name }) => ({ deviceId: id, deviceName: name }));
  const expected = [
    { action: "pair", route: "lan", address: "127.0.0.1", ...first, scopes: SCOPES },
    { action: "pair", route: "loopback", ...second, scopes: ["sessions.read"] },
    { action: "scopes", route: "owner", ...first, scopes: ["prompt.send"] },
    { action: "revoke", route: "owner", ...first },
    { action: "revoke", route: "loopback", ...second },
    { action: "pause", route: "owner" },
  ];
  assert.deepEqual(
    auditOf(lab).map(({ id: _, ...entry }) => entry),
    expected.map((entry) => ({ time: lab.clock.now(), outcome: "done", ...entry })),
  );
});

Deno.test("an Allow is written before DSH is told, and only the answer that counted reads as done", async () => {
  await using lab = await startLab();
  const [socket, late] = [await lab.connect(), await lab.connect()];
  const answer = (socket, requestId, decision) =>
    socket.request("c2s.approval.respond", { requestId, decision, reason: SECRET });
  let seenByDsh;
  lab.dsh.faults.answer = (eventId, value, usual) => (seenByDsh ??= auditLines(lab).at(-1), usual(eventId, value));
  const first = askToRun(lab.dsh, "rm -rf build\necho done");
  await answer(socket, first, "allow");
  assert.equal(seenByDsh, "allow unknown s1 rm -rf build\necho done");
  const second = askToRun(lab.dsh, "git push");
  await answer(socket, second, "deny");
  await answer(late, second, "allow");
  await answer(late, "never asked", "allow");
  lab.dsh.faults.answer = fails("uncertain");
  await answer(socket, askToRun(lab.dsh, "make"), "allow");
  assert.deepEqual(auditLines(lab).slice(2), [
    "allow done s1 rm -rf build\necho done",
    "deny done s1 git push",
    "allow refused s1 git push",
    "allow refused",
    "allow unknown s1 make",
  ]);
  assert.partialDeepStrictEqual(auditOf(lab)[4], { deviceId: late.welcome.deviceId, tool: "bash", route: "lan" });
  assert(!written(lab).includes(SECRET));
});

Deno.test("an Allow that comes before its call was looked up is still recorded with the command", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const requestId = askToRun(lab.dsh, "make install");
  const lookup = Promise.withResolvers();
  lab.dsh.faults.page = (request, usual) => lookup.promise.then(() => usual(request));
  await lab.restart();
  const socket = await phone.connect();
  const answered = socket.ask("c2s.approval.respond", { requestId, decision: "allow" });
  await socket.sync();
  lookup.resolve();
  await answered;
  assert.equal(auditLines(lab).at(-1), "allow done s1 make install");
});

Deno.test("a prompt is recorded once, and as done only if DSH took it", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  const send = (fields) => socket.request("c2s.session.sendPrompt", { sessionId: "s1", text: SECRET, ...fields });
  const clientSendId = sendId(lab.clock.now());
  await Promise.all([send({ clientSendId }), send({ clientSendId })]);
  await send({ clientSendId });
  await send({ clientSendId: sendId(lab.clock.now()) });
  await send({ clientSendId: sendId(1e12), mode: "queue" });
  await send({ mode: "steer" });
  lab.dsh.faults.prompt = fails("uncertain");
  await send({ clientSendId: sendId(lab.clock.now()), sessionId: "s2" });
  assert.equal(lab.dsh.prompts.length, 2);
  assert.deepEqual(auditLines(lab).slice(1), [
    "prompt done s1",
    "prompt refused s1",
    "prompt refused s1 queue",
    "prompt done s1 steer",
    "prompt unknown s2",
  ]);
  assert(!written(lab).includes(SECRET));
});

Deno.test("modes, commands, goals, schedules and answers are recorded without the words in them", async () => {
  await using lab = await startLab({ dsh: new FakeDsh().withSchedules() });
  const socket = await lab.connect();
  const send = (type, fields) =>
    socket.request(`c2s.${type}`, { sessionId: "s1", clientRequestId: sendId(lab.clock.now()), ...fields });
  const run = (line, more) => send("session.command", { line, ...more });
  const clientRequestId = sendId(lab.clock.now());
  for (let i = 0; i < 2; i++) await run("/permission  danger-full-access ", { clientRequestId });
  for (const line of ["/permission auto", `/plan ${SECRET}`, "/plan off", `/goal\n${SECRET}`, `/nope ${SECRET}`]) {
    await run(line);
  }
  lab.dsh.faults["commands.run"] = () => ({ commandId: "c", result: { kind: "error", text: SECRET } });
  await run(`/permission ${SECRET}`);
  lab.dsh.faults["commands.run"] = fails("uncertain");
  await run("/compact");
  await send("session.goal.manage", { action: "create", expectedGoal: null, patch: { objective: SECRET } });
  await send("schedule.create", { title: SECRET, prompt: SECRET, after_seconds: 600 });
  await send("session.queue.update", { itemId: "i", action: "edit", text: SECRET });
  await send("session.feedback", { text: SECRET });
  lab.dsh.askQuestion("s2", "e1");
  await socket.ask("c2s.question.respond", { requestId: "q-e1", answers: [{ id: "q", custom: SECRET }] });
  await send("session.cancel");
  assert.deepEqual(auditLines(lab).slice(1), [
    "mode done s1 /permission danger-full-access",
    "mode done s1 /permission auto",
    "mode done s1 /plan on",
    "mode done s1 /plan off",
    "command done s1 /goal",
    "command refused s1 /nope",
    "mode refused s1 /permission",
    "command unknown s1 /compact",
    "goal done s1 create",
    "schedule done s1 create",
    "queue refused s1 edit",
    "command done s1 /feedback",
    "answer done s2",
    "stop done s1",
  ]);
  assert(!written(lab).includes(SECRET));
});

Deno.test("files that are downloaded, viewed or exported are recorded, and listing them is not", async () => {
  await using files = await startFileLab({ ".env": "KEY=1\n" });
  await files.list("");
  await files.open(".env");
  await files.read(0);
  await files.close();
  await files.text(".env");
  await files.open("missing");
  const presented = { type: "deliverables/presented", data: { turn: 1, callId: "c", files: [{ path: ".env" }] } };
  files.lab.dsh.log("s1", presented, user("Hello"), reply("Hi"));
  await files.send("file.open", { ref: { kind: "deliverable", sourceSeq: 0, fileIndex: 0 }, transferId: "d" });
  await files.socket.download("c2s.session.export", { sessionId: "s1", format: "markdown" });
  assert.deepEqual(auditLines(files.lab).slice(1), [
    "download done s1 .env",
    "view done s1 .env line 1",
    "download refused s1 missing",
    `download done s1 ${files.folder}/.env`,
    "export done s1 markdown",
  ]);
});

Deno.test("an export that breaks off reads as done, since the phone has a part of it", async () => {
  await using lab = await startLab();
  const connect = lab.dsh.connect.bind(lab.dsh);
  async function* breaksOff() {
    yield new Uint8Array(100_000);
    throw new HostError("unreachable", "Gone");
  }
  lab.dsh.connect = () => connect().then((host) => ({ ...host, commands: { export: breaksOff } }));
  await lab.restart();
  assert.equal(await (await lab.connect()).refusal("c2s.session.export", { sessionId: "s1" }), "E_INTERNAL");
  assert.equal(auditLines(lab).at(-1), "export done s1 zip");
});

Deno.test("the ops and decisions of protocol v1 are recorded, under one device", async () => {
  await using lab = await startConnectorLab();
  const { link, dsh } = lab;
  const prompt = { sessionId: "s1", requestId: "r", mode: "queue", content: [{ type: "text", text: SECRET }] };
  for (let i = 0; i < 2; i++) await link.op("session.prompt", prompt);
  await link.op("session.list", {});
  await link.op("fileUploads.upload", { agentId: "s1", request: { name: SECRET, data: SECRET } });
  dsh.faults.invoke = () => false;
  await link.op("userQuestions.answer", { agentId: "s1", callId: "c", answer: { custom: SECRET } });
  dsh.faults.invoke = fails("busy");
  await link.op("session.prompt", { ...prompt, requestId: "r2" });
  let seenByDsh;
  dsh.faults.answer = (eventId, value, usual) => (seenByDsh ??= auditLines(lab).at(-1), usual(eventId, value));
  for (const decision of ["approved", "denied"]) {
    const callId = askToRun(dsh, `echo ${decision}`);
    const { askId } = await link.event("approval.ask", (ask) => ask.callId === callId);
    link.send({ t: "approval", askId, decision });
    await link.event("approval.settled", (settled) => settled.askId === askId);
  }
  dsh.log("s1", user("The prompt has reached the log"));
  lab.clock.tick(5000);
  await link.op("session.cancel", { sessionId: "s1" });
  assert.equal(seenByDsh, "allow unknown s1 echo approved");
  assert.deepEqual(auditLines(lab), [
    "prompt done s1 queue",
    "upload done s1",
    "answer refused s1",
    "prompt refused s1 queue",
    "allow done s1 echo approved",
    "deny done s1 echo denied",
    "stop done s1",
  ]);
  assert(auditOf(lab).every(({ route, deviceId }) => route === "v1" && deviceId === "v1"));
  assert(!written(lab).includes(SECRET));
});
