// A phone, the relay, the bridge and DSH, each in a process of its own.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { tempDir } from "../../testkit/bridge/cli.ts";
import { startStack, testEachHost } from "../../testkit/bridge/stack.ts";
import { eventually } from "../../testkit/inbox.ts";
import { refusal, valueOf } from "../../testkit/v1/app.ts";
import { relayCommands } from "../../testkit/v1/relay_cli.ts";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
/** So short that several heartbeats and renewals of an ask pass in every run. */
const HURRIED = { DSH_RELAY_HEARTBEAT_SECONDS: "4", DSH_RELAY_APPROVAL_TTL_SECONDS: "8" };

testEachHost("the DSH Remote app drives DSH through the relay", async (host, t) => {
  using dir = tempDir();
  const relay = relayCommands(dir.path);
  await using servers = new AsyncDisposableStack();
  let server = servers.use(await relay.serve([], HURRIED));
  const [{ token }, phone] = await Promise.all([relay.json("issue-connector", "--name", "PC"), relay.phone()]);
  await using app = phone;
  const bridgeEnv = { BRIDGE_RELAY_URL: relay.url, BRIDGE_RELAY_TOKEN: token, BRIDGE_RELAY_DEVICE_ID: "home" };
  await using stack = await startStack({ host, bridgeEnv });
  const { desktop, socket: v2, dsh: { project } } = stack;
  const op = (name, args) => app.op("home", name, args).then(valueOf);
  const online = () => eventually(async () => (await app.get("/devices")).online.includes("home"));
  let events;
  async function listen() {
    events = await app.connect();
    await events.subscribe("asks:home", "home", ["approval.ask", "question.ask"]);
    await events.subscribe("status:home", "home", ["session.status", "session.activity"]);
  }
  const create = async (agentPreset = "standard") =>
    (await op("session.create", { cwd: project, agentPreset })).sessionId;
  const send = (sessionId, text, requestId = `app-${crypto.randomUUID()}`) =>
    op("session.prompt", { requestId, sessionId, mode: "queue", content: [{ type: "text", text }] });
  const status = (id, wanted) =>
    events.event("session.status", ({ sessionId, status }) => sessionId === id && status === wanted);
  const ended = (sessionId) => status(sessionId, "running").then(() => desktop.turnEnded(sessionId));
  const rowOf = async (id, query = "") =>
    (await app.get(`/devices/home/sessions${query}`)).items.find(({ sessionId }) => sessionId === id);
  const follow = (sessionId, maxMessages = 40) =>
    app.follow("home", { op: "session.follow", args: { address: { kind: "session", sessionId }, maxMessages } });
  async function raise(script, topic = "approval.ask") {
    const sessionId = await create();
    await send(sessionId, script);
    const isOurs = (ask) => ask.sessionId === sessionId;
    const card = await v2.next(topic === "approval.ask" ? "s2c.pending.approval" : "s2c.pending.question", isOurs);
    return { ...await events.event(topic, isOurs), requestId: card.requestId };
  }
  const settled = (id) => events.event("approval.settled", ({ askId }) => askId === id).then(({ by }) => by);
  const cleared = (id) => v2.next("s2c.pending.cleared", ({ requestId }) => requestId === id);
  await online();
  await listen();

  await t.step("a prompt runs once, and its turn streams in the shapes that the app reads", async () => {
    const sessionId = await create(stack.front ? "standard" : "ptc");
    await events.event("session.activity", (it) => it.sessionId === sessionId && it.kind === "added");
    await events.subscribe("log", "home", ["session.event"], { sessionIds: [sessionId] });
    const stream = await follow(sessionId);
    const snapshot = await stream.next("chunk");
    assert.partialDeepStrictEqual(snapshot, { type: "snapshot", header: { id: sessionId }, hasMore: false });
    for (const _ of [1, 2]) await send(sessionId, "!say secret-reply", "app-1");
    const next = async (wanted, test = (_) => true) =>
      (await stream.next("chunk", ({ event }) => event?.type === wanted && test(event.data))).event;
    await next("user/message", ({ source }) => source.rpcId === "app-1");
    assert.partialDeepStrictEqual((await next("assistant/message")).data.message.content, [{ text: "secret-reply" }]);
    const { seq } = await next("turn/end");
    assert.equal((await events.event("session.event", ({ type }) => type === "turn/end")).seq, seq);
    await status(sessionId, "idle");
    const seqs = [snapshot.cursor, ...stream.records.flatMap(({ data }) => data?.event?.seq ?? [])];
    assert(seqs.every((seq, index) => index === 0 || seq > seqs[index - 1]), String(seqs));
    assert.equal((await desktop.prompts(sessionId)).length, 1);

    const { records, hasMore, cursor } = await (await follow(sessionId, 1)).next("chunk");
    const args = { address: { kind: "session", sessionId }, throughSeq: cursor, beforeSeq: records[0].event.seq };
    const older = await op("session.page", args);
    assert.deepEqual([hasMore, older.hasMore], [true, false]);
    assert(older.records.at(-1).event.seq < args.beforeSeq);
    assert(older.records.some(({ type, event }) => type === "event" && event.data.source?.rpcId === "app-1"));
    assert.partialDeepStrictEqual(await rowOf(sessionId), { running: false, blank: false, cwd: project });
  });

  await t.step("a model is chosen from the catalog, and shows in the list", async () => {
    const sessionId = await create();
    const { default: usual, groups, routableProviders } = await op("model.catalog");
    assert(routableProviders.includes(usual.provider));
    const { id: provider, models } = groups.find(({ id }) => id === usual.provider);
    const choice = { provider, model: models.find(({ id }) => id !== usual.model).id };
    await op("session.selectModel", { sessionId, ...choice });
    assert.partialDeepStrictEqual((await rowOf(sessionId)).projections.values.modelSelection.next, choice);
    await op("session.selectModel", { sessionId, provider, model: usual.model });
  });

  await t.step("DSH's refusals reach the phone as errors", async () => {
    assert.equal(refusal(await follow("session-none")), "400 remote_error");
    const content = [{ type: "image", mediaType: "image/png", data: PIXEL.slice(0, 20) }];
    const sessionId = await create();
    const prompt = { requestId: "app-2", sessionId, mode: "queue", content };
    assert.equal(refusal(await app.op("home", "session.prompt", prompt)), "400 remote_error");
    if (host.command) return;
    const upload = { agentId: sessionId, request: { data: PIXEL } };
    const uploaded = await app.op("home", "fileUploads.upload", upload);
    if (host.front === "current") assert.equal(typeof uploaded.body.value.receiptId, "string");
    else assert.equal(refusal(uploaded), "501 op_not_supported");
  });

  await t.step("a turn is cancelled, and a running session is archived only on request", async () => {
    const sessionId = await create();
    await send(sessionId, "!hang");
    await status(sessionId, "running");
    // 0.1.2 archives a running session without asking.
    if (host.front !== "0.1.2") {
      const { error } = (await app.op("home", "workspace.archiveSession", { sessionId })).body;
      assert.match(`${error.code} ${error.message}`, /^remote_error workspace\/session-active:/);
    }
    await op("session.cancel", { sessionId });
    await status(sessionId, "idle");
    const { archivedSessionIds } = await op("workspace.archiveSession", { sessionId, stopActivity: true });
    assert.deepEqual(archivedSessionIds, [sessionId]);
    assert.equal(await rowOf(sessionId), undefined);
    assert(await rowOf(sessionId, "?includeArchived=true"));
  });

  await t.step("a prompt that is cancelled at once is in the log, and its turn is stopped", async () => {
    for (let round = 0; round < 5; round++) {
      const sessionId = await create();
      await send(sessionId, "!hang");
      await op("session.cancel", { sessionId });
      // DSH logs no `turn/end` for a turn that is cancelled this early.
      await eventually(async () => !(await rowOf(sessionId)).running);
      assert.equal((await desktop.prompts(sessionId)).length, 1);
    }
  });

  await t.step("an ask answered on a v1 phone, a v2 phone or the desktop is settled on the other two", async () => {
    const answerers = {
      v1: async ({ askId }) => valueOf(await app.decide(askId, "approved")),
      v2: ({ requestId }) => v2.ask("c2s.approval.respond", { requestId, decision: "allow" }),
      desktop: async ({ sessionId }) => (await desktop.approval(sessionId))("allowed-once"),
    };
    for (const [name, answer] of Object.entries(answerers)) {
      const ask = await raise(`!approve echo ran >> ${name}`);
      assert.match(ask.displayReason.en, /^echo ran >> /);
      assert.deepEqual([await app.askIds(), existsSync(join(project, name))], [[ask.askId], false]);
      await answer(ask);
      assert.equal(await settled(ask.askId), name === "v1" ? "phone" : "desktop");
      await Promise.all([cleared(ask.requestId), ended(ask.sessionId)]);
      assert.equal(refusal(await app.decide(ask.askId, "approved")), "404 unknown_ask");
      assert.deepEqual([await app.askIds(), readFileSync(join(project, name), "utf8")], [[], "ran\n"]);
    }
  });

  await t.step("a question takes the phone's answers", async () => {
    const { askId, sessionId } = await raise("!ask", "question.ask");
    valueOf(await app.decide(askId, "approved", [{ id: "plan", selected: ["B"] }, { id: "note", custom: "Go" }]));
    await ended(sessionId);
    assert.deepEqual(JSON.parse((await desktop.outputs(sessionId))[0]).answers, [
      { id: "plan", selected: ["B"] },
      { id: "extras", selected: [] },
      { id: "note", selected: [], custom: "Go" },
    ]);
  });

  await t.step("an option with half a surrogate pair can be chosen", async () => {
    const questions = [{ id: "q", question: "Which?", options: [{ label: "A" }, { label: "B \ud83d" }] }];
    const ask = await raise(`!ask ${JSON.stringify(questions)}`, "question.ask");
    assert.equal(ask.questions[0].options[1].label, "B \ufffd");
    valueOf(await app.decide(ask.askId, "approved", [{ id: "q", selected: ["B \ufffd"] }]));
    await ended(ask.sessionId);
    const [output] = await desktop.outputs(ask.sessionId);
    assert.deepEqual(JSON.parse(output).answers, [{ id: "q", selected: ["B \ud83d"] }]);
  });

  await t.step("an ask outlives a killed relay, and a denied command does not run", async () => {
    const { askId, sessionId } = await raise("!approve touch secret-file");
    assert.deepEqual(events.events("device.status"), []);
    await server.stop("SIGKILL");
    server = servers.use(await relay.serve([], HURRIED));
    await listen();
    await eventually(async () => (await app.askIds()).includes(askId));
    valueOf(await app.decide(askId, "denied"));
    await desktop.turnEnded(sessionId);
    assert(!existsSync(join(project, "secret-file")));
  });

  await t.step("the relay's files and both logs hold no token and no content", async () => {
    await server.stop();
    const files = readdirSync(join(dir.path, "relay")).map((name) => readFileSync(join(dir.path, "relay", name)));
    const all = [...files, server.output.stderr, stack.bridge.output.stderr].join();
    assert(all.includes("approval.denied"));
    for (const secret of [token, app.token, "secret-"]) assert(!all.includes(secret));
  });
});
