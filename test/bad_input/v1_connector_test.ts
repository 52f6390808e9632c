// What a relay sends to the connector.
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { OPS, RelayFrame, STREAM_OP } from "../../src/relay/wire.ts";
import { startConnectorLab } from "../../testkit/v1/scripted_relay.ts";
import { forAll, noise, notAnObject, pick, spoilt, spoiltAmong, tooDeep } from "./generate.ts";
import { watchBridge, WatchedDsh } from "./watch.ts";

const FIELDS = {
  v: 1,
  askTtlSeconds: 1,
  code: "a",
  message: "a",
  id: "a",
  op: "model.catalog",
  args: { sessionIds: ["s1"] },
  deadlineMs: 1000,
  topics: ["session.event"],
  decision: "approved",
  answers: [{ id: "q", selected: ["A"], custom: "a" }],
};
const SESSION = { sessionId: "s1" };
const WINDOW = { address: { kind: "session", ...SESSION }, maxMessages: 1, beforeSeq: 1, assistantStream: true };
const ARGS = pick({
  "harness.info": {},
  "session.list": { cursor: "a", includeArchived: true },
  "session.page": WINDOW,
  "session.follow": WINDOW,
  "session.prompt": { ...SESSION, requestId: "a", mode: "queue", content: [{ type: "text" }] },
  // Not the session that is prompted, where it would wait for that prompt to be logged.
  "session.cancel": { sessionId: "s2" },
  "session.create": { workspaceId: "a", cwd: "/a", agentPreset: "a" },
  "session.selectModel": { ...SESSION, provider: "a", model: "a" },
  "userQuestions.answer": { agentId: "s1", callId: "a", answer: {} },
  "fileUploads.upload": { agentId: "s1", request: {} },
  "model.catalog": {},
  "workspace.archiveSession": SESSION,
  "workspace.unarchiveSession": SESSION,
}, OPS);

Deno.test("v1: the connector acts on no broken frame, and keeps its link", async () => {
  await using lab = await startConnectorLab({ dsh: new WatchedDsh() });
  lab.dsh.askApproval("s1", "e1");
  const { askId } = await lab.link.event("approval.ask");
  const { check } = await watchBridge(lab);
  const frames = RelayFrame.options.flatMap(({ shape: { t, ...shape } }) => {
    const valid = { t: t.value, ...pick({ ...FIELDS, askId }, Object.keys(shape)) };
    // An op's own schema reads its args.
    const except = t.value === "req" ? ["args.sessionIds", "args.sessionIds.0"] : [];
    return [spoilt(valid, { except }), notAnObject(valid)];
  });
  await forAll(fc.oneof(...frames, noise), 400, async (frame) => {
    const before = lab.link.frames.length;
    lab.link.ws.send(frame);
    await lab.link.sync();
    for (const { t, error } of lab.link.frames.slice(before)) assert(t === "pong" || error.code === "bad_args");
  });
  await check();
  assert.equal(lab.dials.length, 1);
});

Deno.test("v1: one wrong value anywhere in any op gets bad_args, and goes no further", async () => {
  await using lab = await startConnectorLab({ dsh: new WatchedDsh() });
  const { check } = await watchBridge(lab);
  const deepExtra = fc.record({
    name: fc.constant("session.create"),
    text: tooDeep.map((deep) => `{"passedOn":${deep}}`),
  });
  let count = 0;
  await forAll(fc.oneof({ weight: 20, arbitrary: spoiltAmong(ARGS) }, deepExtra), 400, async ({ name, text }) => {
    const id = `bad-${++count}`;
    const answer = new Promise((resolve) => lab.link.onFrame = (frame) => frame.id === id && resolve(frame));
    lab.link.send(`{"t":"req","op":"${name}","args":${text},"id":"${id}"}`);
    assert.equal((await answer).error?.code, "bad_args");
  });
  await check();
  for (const op of OPS.filter((op) => op !== STREAM_OP)) assert.notEqual(await lab.link.op(op, ARGS[op]), "bad_args");
});

Deno.test("v1: half a pair and __proto__ from another relay do not reach DSH", async () => {
  await using lab = await startConnectorLab();
  lab.link.send('{"t":"req","id":"a","op":"session.create","args":{"more":{"__proto__":{"a":1},"text":"\\ud800"}}}');
  await lab.link.reply("a");
  assert.equal(JSON.stringify(lab.dsh.invoked), '[["session/create",{"request":{"more":{"text":"\ufffd"}}}]]');
});
