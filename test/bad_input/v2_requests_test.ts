import assert from "node:assert/strict";
import * as fc from "fast-check";
import { REQUESTS } from "../../src/protocol/requests.ts";
import { Phone, sendId } from "../../testkit/v2/phone.ts";
import { forAll, noise, notAnObject, oddText, pick, spoilt, spoiltAmong, wrongFor, zeros } from "./generate.ts";
import { faultsIn, startWatchedLab, watchBridge } from "./watch.ts";
import { MIB } from "./wire.ts";

const ID = sendId(Date.UTC(2030, 0, 1));
const WEEKLY = { time: "09:00:00", time_zone: "UTC", weekdays: [1] };
/** A valid value for every field of every request. */
const FIELDS = {
  ...Object.fromEntries(
    ["deviceId", "attachmentId", "workspaceId", "itemId", "requestId", "expectedDefinitionId", "enrollKey"]
      .concat("title", "provider", "model", "reasoningEffort", "text", "reason").map((name) => [name, "a"]),
  ),
  ...Object.fromEntries(["tailCount", "sinceSeq", "beforeSeq", "atSeq", "limit", "maxFrameBytes"].map((n) => [n, 1])),
  sessionId: "s1",
  sessionIds: ["s1"],
  binary: false,
  ...{
    sourceSeq: 1,
    fileIndex: 0,
    seq: 1,
    callId: "a",
    offset: 1,
    against: "head",
    hidden: false,
    query: "a",
    version: "a",
  },
  ...{ rootRef: "a", transferId: "a", ref: { kind: "workspace", rootRef: "a", path: "a" } },
  format: "zip",
  clientSendId: ID,
  clientRequestId: ID,
  path: "/a",
  cwd: "/a",
  images: [{ mediaType: "image/png", data: "AAAA", name: "a" }],
  documents: [{ mediaType: "text/plain", name: "a", text: "a", truncated: false }],
  attachments: [{ type: "image", mediaType: "image/png", name: "a", data: "AAAA" }],
  mode: "queue",
  timeZone: "UTC",
  action: "remove",
  line: "/a",
  category: "other",
  decision: "deny",
  answers: [{ id: "q", selected: ["A"], custom: "a" }],
  deviceToken: "a".repeat(64),
  environment: "development",
  categories: { "turn.completed": true },
  endpoint: "https://127.0.0.1:1/",
  keys: { p256dh: new Phone().publicKey.toString("base64url"), auth: "A".repeat(22) },
  appUrl: "https://127.0.0.1:1/",
  computerId: "desk",
  preferences: { soundEnabled: false, quietHours: { enabled: true, startMinutes: 1, endMinutes: 2, timeZone: "UTC" } },
  ...{ agentPreset: "a", makeFolder: false, cursor: "a", jobId: "a", startedAt: 1 },
  expectedGoal: { id: "a", revision: 1 },
  patch: { objective: "a", maxGoalRounds: 1 },
  ...{ id: "a", before: "a", prompt: "a", active: true, expectedUpdatedAt: "a" },
  ...{ activityId: "a", goalId: "a" },
  weekly: WEEKLY,
  timing: { kind: "weekly", weekly: WEEKLY },
  change: { kind: "cron", cron: { expression: "* * * * *", time_zone: "UTC" } },
  target: { kind: "new", create: { cwd: "/a", agentPreset: "a" } },
  expected: { id: "a", kind: "every", title: "a", prompt: "a", scheduledAt: "a", everySeconds: 60 },
};
/** Where a request needs another value. It is given to the schema at once, since it can decide what else is asked for. */
const OWN_FIELDS = {
  "c2s.session.goal.manage": { action: "edit" },
  "c2s.schedule.host.edit": { action: "update", patch: { title: "a", active: true } },
};
/** `schedule.create` takes only one selector, and `weekly` has the most parts. */
const OTHER_SELECTORS = ["after_seconds", "at", "every_seconds", "daily", "cron"];

/** A valid payload for each row of the table, of the fields that its schema asks for. */
const PAYLOADS = Object.fromEntries(
  Object.entries(REQUESTS).map(([type, row]) => {
    const names = new Set();
    try {
      row.payload.parse(new Proxy({}, { get: (_, name) => (names.add(name), OWN_FIELDS[type]?.[name]) }));
    } catch { /* Only the names are wanted. */ }
    if (names.has("cwd")) names.delete("workspaceId");
    for (const name of OTHER_SELECTORS) names.delete(name);
    const payload = pick({ ...FIELDS, ...OWN_FIELDS[type] }, [...names]);
    // A path in a session's folder is relative, and any other absolute.
    if (/git|files/.test(type) && names.has("path")) payload.path = "a";
    row.payload.parse(payload);
    return [type, payload];
  }),
);

let count = 0;

/** The error that a payload in JSON gets, if any. Its id comes last, where it is hardest to find. */
async function errorFor(socket, type, payload) {
  const id = `bad-${++count}`;
  const before = socket.frames.length;
  socket.ws.send(`{"v":2,"type":"${type}","payload":${payload},"id":"${id}"}`);
  await socket.sync();
  return socket.frames.slice(before).find((frame) => frame.id === id && frame.type === "s2c.error")?.payload;
}

Deno.test("v2: one wrong value anywhere in any request gets E_PROTOCOL, and goes no further", async () => {
  await using lab = await startWatchedLab();
  const socket = await lab.connect();
  const { check } = await watchBridge(lab);
  const wrong = (value) =>
    fc.oneof({ weight: 4, arbitrary: wrongFor(value) }, fc.constantFrom("null", "9007199254740992", "-1", "0.5"));
  // A job's start is whatever number DSH has given it, and a task may have no `updatedAt`.
  const isValid = ({ text }) => /"startedAt":[-.\d]{1,16}[,}]|"expectedUpdatedAt":null/.test(text);
  const inputs = spoiltAmong(PAYLOADS, { wrong }).filter((input) => !isValid(input));
  await forAll(inputs, 1000, async ({ name, text }) => {
    assert.equal((await errorFor(socket, name, text))?.code, "E_PROTOCOL");
  });
  await check();
});

Deno.test("v2: odd text in any request is no fault, and reaches DSH well formed and without __proto__", async () => {
  await using lab = await startWatchedLab();
  const socket = await lab.connect();
  const wrong = (value) =>
    typeof value === "string"
      ? oddText.map((text) => JSON.stringify(text))
      : fc.constant(JSON.stringify(value).replace(/^{"/, '{"__proto__":{"isPolluted":true},"'));
  // These would enrol with a push relay.
  const payloads = Object.fromEntries(Object.entries(PAYLOADS).filter(([, payload]) => !("enrollKey" in payload)));
  await forAll(spoiltAmong(payloads, { wrong }), 300, async ({ name, text }) => {
    assert.notEqual((await errorFor(socket, name, text))?.code, "E_INTERNAL");
  });
  await socket.request("c2s.session.rename", { sessionId: "s1", title: "a\ud800" });
  assert.deepEqual(lab.dsh.calls.findLast(([name]) => name === "rename")[1], { sessionId: "s1", title: "a\ufffd" });
  assert.doesNotMatch(JSON.stringify([lab.dsh.calls, socket.frames]), /(?<!\\)(\\\\)*\\ud[89a-f]|isPolluted/);
  assert.deepEqual([faultsIn(lab), {}.isPolluted], [[], undefined]);
});

Deno.test("v2: a frame that is binary or no envelope gets E_PROTOCOL, before the login and after", async () => {
  await using lab = await startWatchedLab();
  const [member, stranger] = [await lab.connect(), lab.unpairedPhone()];
  stranger.address = () => lab.localUrl;
  const { check } = await watchBridge(lab);
  const ping = { v: 2, type: "c2s.ping", id: "a" };
  const unknown = oddText.map((type) => JSON.stringify({ v: 2, type }));
  const frames = fc.oneof(noise, notAnObject(ping), spoilt(ping, { except: ["", "v"] }), unknown);
  await forAll(frames, 100, async (frame) => {
    const waiting = await stranger.dial();
    for (const socket of [waiting, member]) {
      socket.ws.send(frame);
      assert.equal((await socket.next("s2c.error")).code, "E_PROTOCOL");
      await socket.sync();
    }
    await waiting.drop();
  });
  await check();
});

Deno.test("v2: the request with the most values is read, and a missing scope is reported before an excess", async () => {
  await using lab = await startWatchedLab();
  const [member, reader] = [await lab.connect(), await lab.connect(["sessions.read"])];
  const answers = Array.from({ length: 100 }, (_, i) => ({ id: `${i}`, selected: Array(100).fill("A"), custom: "a" }));
  assert.equal(await member.refusal("c2s.question.respond", { requestId: "r", answers }), "E_NOT_FOUND");
  assert.match((await errorFor(member, "c2s.ping", `{"a":${zeros(16_384)}}`)).message, /More than 16384 values/);
  const large = JSON.stringify({ sessionId: "s1", pad: "x".repeat(MIB) });
  assert.equal((await errorFor(reader, "c2s.session.sendPrompt", large)).code, "E_FORBIDDEN");
  assert.match((await errorFor(reader, "c2s.session.open", large)).message, /More than 1048576 bytes/);
  assert.equal(await errorFor(member, "c2s.session.open", large), undefined);
});

Deno.test("v2: requests in progress are bounded over all of a device's sockets, and give their room back", async () => {
  await using lab = await startWatchedLab();
  const { promise, resolve } = Promise.withResolvers();
  lab.dsh.faults.skills = () => promise;
  const phone = await lab.pairPhone(["sessions.read"]);
  const [first, second, other] = [await phone.connect(), await phone.connect(), await lab.connect(["sessions.read"])];
  // 32 KB of text, and 1 MB of memory.
  const payload = `{"sessionId":"s1","a":${zeros(16_000)}}`;
  for (let i = 0; i < 8; i++) assert.equal(await errorFor(first, "c2s.session.skills", payload), undefined);
  assert.equal((await errorFor(second, "c2s.session.skills", payload))?.code, "E_BUSY");
  assert.equal(await errorFor(other, "c2s.session.skills", payload), undefined);
  resolve([]);
  for (let i = 0; i < 8; i++) await first.next("s2c.session.skills");
  assert.equal(await errorFor(second, "c2s.session.skills", payload), undefined);
});

Deno.test("v2: a burst of frames on one socket does not hold up another's", async () => {
  await using lab = await startWatchedLab();
  const phone = await lab.pairPhone();
  const [noisy, quiet] = [await phone.connect(), await phone.connect()];
  const skills = (socket, sessionId) => socket.request("c2s.session.skills", { sessionId });
  let overtaking;
  lab.dsh.faults.skills = () => (overtaking ??= skills(quiet, "s2"), []);
  noisy.stream.cork();
  const burst = Array.from({ length: 100 }, () => skills(noisy, "s1"));
  noisy.stream.uncork();
  await Promise.all(burst);
  await overtaking;
  assert.equal(lab.dsh.calls.at(-1)[1].sessionId, "s1");
});
