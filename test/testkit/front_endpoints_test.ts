// Calls the front (the stand-in for a newer DSH) directly, with the real DSH behind it, for the endpoints at which it
// does more than pass a call on.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { tempDir } from "../../testkit/bridge/cli.ts";
import { listen, request, send, unary } from "../../testkit/dsh/desktop/wire.ts";
import { startFront } from "../../testkit/dsh/front/front.ts";
import { startDsh } from "../../testkit/dsh/real_dsh.ts";
import { eventually } from "../../testkit/inbox.ts";
import { startModel } from "../../testkit/model/server.ts";

const textOf = (text) => [{ type: "text", text }];
const tool = (name, args) => `!tool ${name} ${JSON.stringify({ description: "d", run_in_background: true, ...args })}`;

/** A front before `dsh`, and a client of it. Disposal fails if a violation is left. */
async function connect(dsh, mode) {
  const front = await startFront({ upstream: dsh.url, mode });
  const { origin } = new URL(front.url);
  const headers = { cookie: (await request(front.url)).headers["set-cookie"][0].split(";")[0] };
  const socket = await listen(`${origin}/api/remote.mux`, headers);
  const call = (endpoint, args = {}) => unary(origin, endpoint, { args }, headers);

  function open(endpoint, request) {
    const streamId = crypto.randomUUID();
    socket.send({ type: "open", streamId, endpoint, payload: { args: { request } } });
    const frame = (test = () => true) => socket.inbox.take((each) => each.streamId === streamId && test(each));
    return { frame, item: async (test = () => true) => (await frame(({ value }) => value && test(value))).value };
  }
  const events = open("$events");
  await events.item();

  return {
    front,
    current: mode === "current",
    project: dsh.project,
    call,
    open,
    status: async (endpoint) => (await send(origin, endpoint, { args: {} }, headers)).status,
    refusal: async (endpoint, args) => JSON.parse((await send(origin, endpoint, { args }, headers)).body).result.error,
    emitted: async (name, test) => (await events.item(({ event, args }) => event === name && test(...args))).args,
    create: async (more) => (await call("session/create", { request: { cwd: dsh.project, ...more } })).sessionId,
    prompt(sessionId, text) {
      const request = { requestId: crypto.randomUUID(), sessionId, mode: "queue", content: textOf(text) };
      return call("session/prompt", { request });
    },
    async [Symbol.asyncDispose]() {
      await socket.close();
      await front.stop();
      assert.deepEqual(front.violations, []);
    },
  };
}

const isRunning = (client, sessionId, running) =>
  client.emitted("api-session/status", (id, value) => id === sessionId && value === running);

/** The host fails to log the end of a turn that is cancelled before its reply starts, so this one starts first. */
const HELD_REPLY = "!stream 1 0\n!hang";
const hasReply = (item) => /\[0@\d/.test(JSON.stringify(item));

async function goals(client) {
  const { call, current } = client;
  const agentId = await client.create();
  async function announced(goal) {
    if (!current) return;
    const [change] = await client.emitted("goal/activation-changed", ({ sessionId }) => sessionId === agentId);
    assert.deepEqual(change, { sessionId: agentId, ...goal && { goal } });
  }
  // No round starts while this turn runs.
  await client.prompt(agentId, HELD_REPLY);
  const address = { kind: "session", sessionId: agentId };
  await client.open("session/follow", { address, assistantStream: true }).item(hasReply);
  await isRunning(client, agentId, true);
  const { ref: { id } } = await call("goals/create", { agentId, request: { objective: "Ship", maxGoalRounds: 2 } });
  const at = (revision) => ({ agentId, ref: { id, revision } });
  await announced({ id, revision: 1, activation: "armed" });
  const edited = await call("goals/edit", { ...at(1), request: { objective: "Ship it" } });
  assert.partialDeepStrictEqual(edited, { revision: 2, objective: "Ship it", activation: "armed" });
  const stale = await client.refusal("goals/pause", at(1));
  assert.equal(stale.code, "gateway/internal");
  assert.match(stale.message, /stale goal ref/);

  assert.equal((await call("goals/pause", at(2))).phase, "paused");
  await announced({ id, revision: 3, activation: "disarmed" });
  await call("goals/resume", at(3));
  await announced({ id, revision: 4, activation: "armed" });
  await call("session/cancel", { request: { sessionId: agentId } });
  await announced({ id, revision: 4, activation: "disarmed" });
  await isRunning(client, agentId, false);
  assert.partialDeepStrictEqual(await call("goals/complete", at(4)), { phase: "complete", activation: "disarmed" });

  await client.prompt(agentId, "!hang");
  await isRunning(client, agentId, true);
  const { ref } = await call("goals/create", { agentId, request: { objective: "More" } });
  await announced({ ...ref, activation: "armed" });
  assert.deepEqual(await call("goals/clear", { agentId, ref }), { id: ref.id, revision: 2 });
  await announced(undefined);
}

async function mentionsAndPresets(client) {
  const { call, current, project } = client;
  const [name, otherName] = current ? ["ptc", "code"] : ["code", "ptc"];
  const { presets } = await call("agentPresets/list");
  assert.deepEqual(presets.map(({ id }) => id).sort(), [name, "cordis", "minimal", "standard"].sort());
  const unknown = await client.refusal("session/create", { request: { agentPreset: otherName } });
  assert.equal(unknown.code, "agent-preset/not-found");
  const { sessionId, agentPreset } = await call("session/create", { request: { cwd: project, agentPreset: name } });
  const { header, projections } = await client.open("session/follow", { address: { kind: "session", sessionId } })
    .item();
  assert.deepEqual([agentPreset, header.agentPreset, projections.values.agentPreset], [name, name, name]);

  writeFileSync(join(project, "notes.md"), "");
  const agentId = await client.create();
  assert.deepEqual(await call("fileReferences/list", { agentId, query: "note" }), [{ path: "notes.md", kind: "file" }]);
  const [candidate] = await call("sessionReferenceResolver/candidates", { agentId, query: sessionId });
  assert.match(candidate.mention, /^@\[.*\]\(dsh-session:/);
  assert.equal(candidate.sameWorkspace, current || undefined);
}

async function subagents(client) {
  const { call, current } = client;
  const parentSessionId = await client.create();
  await client.prompt(parentSessionId, tool("subagent", { prompt: HELD_REPLY }));
  const [added] = await client.emitted("api-session/added", (row) => row.parentSessionId === parentSessionId);
  const childSessionId = added.sessionId;
  const address = { parentSessionId, childSessionId, mode: "continuable" };
  await isRunning(client, childSessionId, true);
  const child = client.open("session/follow", { address: { kind: "subagent", ...address }, assistantStream: true });
  await child.item(hasReply);
  const logged = async (type, test = () => true) =>
    (await child.item(({ event }) => event?.type === type && test(event.data))).event.data;

  const [endpoint, absent] = current ? ["ByUser", "ByParent"] : ["ByParent", "ByUser"];
  const interrupt = (args) =>
    call(`subagents/interrupt${endpoint}`, current ? { childSessionId: args.childSessionId } : args);
  assert.equal(await client.status(`subagents/interrupt${absent}`), 404);
  assert.deepEqual(await interrupt({ ...address, childSessionId: "none" }), { accepted: true });
  assert.deepEqual(await interrupt(address), { accepted: true });
  assert.equal((await logged("turn/end")).reason.kind, "aborted");
  await isRunning(client, childSessionId, false);
  await client.emitted("api-session/removed", (id) => id === childSessionId);

  const request = { requestId: "r1", ...address, delivery: "queue", content: textOf("!say second") };
  const { messageId } = await call("subagents/prompt", { request });
  assert.equal((await logged("user/message", ({ id }) => id === messageId)).source.rpcId, "r1");
  await child.item(({ frame, event }) => (current ? frame : event?.data)?.chunk?.text === "second");
  assert.equal((await logged("turn/end")).reason.kind, "completed");
  await isRunning(client, childSessionId, true);
  await isRunning(client, childSessionId, false);

  const unknown = await client.refusal("subagents/prompt", { request: { ...request, childSessionId: "none" } });
  assert.equal(unknown.code, "subagent/not-resumable");
}

async function jobs(client) {
  const { front, open } = client;
  if (!client.current) return assert.equal(await client.status("job/kill"), 404);
  const nothing = { sessionId: "none", jobId: "none" };
  assert.equal((await client.refusal("job/kill", { request: nothing })).code, "job/not-found");
  assert.equal((await open("job/follow", nothing).frame()).error.code, "gateway/internal");
  assert.deepEqual(await open("job/list", nothing).item(), { type: "rows", jobs: [] });

  const sessionId = await client.create();
  const list = open("job/list", { sessionId });
  const commands = ["sleep 60", "exit 3", "echo a; sleep 60"];
  await client.prompt(sessionId, commands.map((command) => tool("bash", { command })).join("\n"));
  const { jobs: [older, ended, newer] } = await list.item(({ jobs }) => jobs.length === 3 && jobs[1].finishedAt);
  assert.partialDeepStrictEqual(ended, { owner: sessionId, status: "completed", exitCode: 3 });
  const kill = async ({ id }) => (await client.call("job/kill", { request: { sessionId, jobId: id } })).outcome;
  assert.equal(await kill(ended), "already-finished");

  front.writeJobOutput(newer.id, "é\n");
  const follow = open("job/follow", { sessionId, jobId: newer.id });
  assert.partialDeepStrictEqual(await follow.item(), { type: "opened", from: 0, job: { output: { total: 3 } } });
  assert.partialDeepStrictEqual(await follow.item(), { chunks: [{ at: 0, text: "é\n", channel: "stdout" }], next: 3 });
  front.writeJobOutput(newer.id, "b", "stderr");
  assert.partialDeepStrictEqual(await follow.item(), { chunks: [{ at: 3, text: "b", channel: "stderr" }], next: 4 });

  assert.equal(await kill(newer), "requested");
  await list.item(({ jobs }) => jobs[2]?.status === "stopping");
  const killed = { status: "killed", detail: "signal: SIGTERM; cancelled by the user" };
  assert.partialDeepStrictEqual(await follow.item(), { type: "status", job: killed });
  assert.equal((await follow.frame()).type, "end");
  assert.equal((await list.item(({ jobs }) => jobs[2]?.status === "killed")).jobs[0].status, "running");

  front.writeJobOutput(older.id, "世".repeat(100_000));
  const late = await open("job/follow", { sessionId, jobId: older.id, from: 0 }).item(({ chunks }) => chunks);
  assert.deepEqual([late.lossy, late.chunks[0].at, late.chunks[0].text[0], late.next], [true, 37_857, "世", 300_000]);
  await kill(older);
  await list.item(({ jobs }) => jobs[0]?.status === "killed");
}

async function unloadedLog(client, sessionId) {
  const { call, front } = client;
  const page = (throughSeq) => ({ request: { address: { kind: "session", sessionId }, throughSeq } });
  const { code, message } = await client.refusal("session/page", page(Number.MAX_SAFE_INTEGER));
  assert.equal(code, "gateway/bad-request");
  const end = Number(/^session page through seq 9007199254740991 is past cursor (\d+)$/.exec(message)[1]);
  assert.equal((await call("session/page", page(end))).records.at(-1).event.seq, end);
  if (client.current) assert.equal((await call("session/projections", { request: { sessionId } })).asOfSeq, end);
  assert.deepEqual(front.violations, []);
  await client.refusal("session/page", page(end + 1));
  assert.match(front.violations.pop(), /is past cursor/);
  assert.deepEqual(front.loaded(), []);
}

Deno.test("the front serves what the real DSH behind it has in another form, or not at all", async (t) => {
  await using parts = new AsyncDisposableStack();
  const model = parts.adopt(startModel(), (model) => model.stop());
  const options = { root: parts.use(tempDir()).path, modelUrl: model.url };
  let dsh = parts.use(await startDsh(options));
  async function inEachMode(name, check) {
    for (const mode of ["0.1.2", "current"]) {
      await t.step(`${name} (${mode})`, async () => {
        await using client = await connect(dsh, mode);
        await check(client);
      });
    }
  }

  let sessionId;
  await inEachMode("a new session is loaded", async (client) => {
    sessionId = await client.create();
    await client.prompt(sessionId, "hi");
    await isRunning(client, sessionId, false);
    assert(client.front.loaded().includes(sessionId));
  });
  await inEachMode("goals change, and current DSH says when one is armed or disarmed", goals);
  await inEachMode("files, sessions and presets are listed", mentionsAndPresets);
  await inEachMode("a subagent can be followed, interrupted and prompted", subagents);
  await inEachMode("only current DSH lets a job be followed and killed", jobs);

  await dsh.stop();
  dsh = parts.use(await startDsh(options));
  await inEachMode("a log is read without loading its session", (client) => unloadedLog(client, sessionId));
  await using client = await connect(dsh, "0.1.2");
  client.open("session/follow", { address: { kind: "session", sessionId } });
  assert.equal(await eventually(() => client.front.loaded()[0]), sessionId);
});
