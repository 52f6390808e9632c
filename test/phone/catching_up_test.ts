// Cases that the simulation has found in which a phone kept showing stale state, and was not told to resync.
import assert from "node:assert/strict";
import { SCOPES } from "../../src/protocol/constants.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { reply, toolCall, toolResult, turnEnd, turnStart, user } from "../../testkit/dsh/log_events.ts";

const statesOf = ({ messages }) => messages.flatMap(({ tool }) => tool?.state ?? []);
const deltasOf = (socket) => socket.got("s2c.session.event").filter(({ kind }) => kind === "message.delta");

/** Runs `meanwhile` between DSH's next read of a log and its answer. */
function afterRead(dsh, meanwhile) {
  dsh.faults.page = async (request, usual) => {
    delete dsh.faults.page;
    const page = usual(request);
    await meanwhile();
    return page;
  };
}

/** Asks for a page that has to wait, because the phone has not confirmed a long delta. `flow` lets it come. */
async function waitingPage(lab) {
  const socket = await (await lab.pairPhone()).connect({}, { autoPong: false });
  lab.dsh.log("s1", turnStart(), user("Go".repeat(5000)), toolCall("a", "ls"), toolCall("b", "ls"));
  await socket.open("s1", 1);
  const pings = [];
  socket.ws.on("ping", (ping) => pings.push(ping));
  await socket.open("s2");
  lab.dsh.stream("s2").say("x".repeat(60_000));
  await socket.event("s2", "message.delta");
  const page = socket.request("c2s.session.history", { sessionId: "s1", beforeSeq: 3 });
  await socket.sync();
  await socket.sync();
  assert.deepEqual(socket.got("s2c.history.page"), []);
  return { page, flow: () => socket.ws.on("ping", (ping) => socket.ws.pong(ping)).pong(pings.at(-1)) };
}

Deno.test("a call that began before the bridge was watching ends with its turn", async () => {
  await using lab = await startLab();
  lab.dsh.log("s1", turnStart(), toolCall("a", "sleep 9"));
  await lab.restart();
  const socket = await lab.connect();
  assert.deepEqual(statesOf(await socket.open("s1")), ["running"]);
  lab.dsh.log("s1", turnEnd());
  await socket.sync();
  const ends = socket.got("s2c.session.event").map(({ kind, data }) => [kind, data.callId, data.ok]);
  assert.deepEqual(ends, [["tool.end", "a", false], ["turn.end", undefined, true]]);
});

Deno.test("a call that ends while DSH reads its tail or page is not shown as running", async () => {
  await using lab = await startLab();
  lab.dsh.log("s1", turnStart(), toolCall("a", "ls"), toolCall("b", "ls"));
  await lab.restart();
  const socket = await lab.connect();
  afterRead(lab.dsh, () => lab.dsh.log("s1", toolResult("a", "files")));
  const page = await socket.ask("c2s.session.history", { sessionId: "s1", beforeSeq: 9 }, "s2c.history.page");
  assert.deepEqual([statesOf(page), page.messages[0].tool.summary], [["ok", "running"], "files"]);
  afterRead(lab.dsh, () => lab.dsh.log("s1", turnEnd()));
  assert.deepEqual(statesOf(await socket.open("s1")), ["ok", "error"]);
});

Deno.test("a call that ends while its page waits for the link is not shown as running", async () => {
  await using lab = await startLab();
  const { page, flow } = await waitingPage(lab);
  lab.dsh.log("s1", toolResult("a", "files"));
  flow();
  assert.deepEqual(statesOf((await page).payload), ["ok"]);
});

Deno.test("a page that has waited through a loss of DSH is not sent", async () => {
  await using lab = await startLab();
  const { page, flow } = await waitingPage(lab);
  await lab.dshDown();
  lab.dsh.log("s1", toolResult("a", "files"));
  await lab.dshUp();
  flow();
  assert.equal((await page).payload.code, "E_INTERNAL");
});

Deno.test("a tail is whole while a call before it still runs", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  lab.dsh.log("s1", turnStart(), toolCall("a", "ls"), toolCall("b", "ls"));
  assert.equal((await socket.open("s1", 1, 2)).incremental, undefined);
});

for (
  const [change, apply] of Object.entries({
    "gained a scope": (lab, phone) => lab.admin.setScopes({ id: phone.id, scopes: SCOPES }),
    "lost a scope": (lab, phone) => lab.admin.setScopes({ id: phone.id, scopes: [] }),
    "was revoked and paired again": async (lab, phone) => {
      await lab.admin.revoke(phone.id);
      await phone.pair(await lab.code(["sessions.read"]));
    },
  })
) {
  Deno.test(`a device that ${change} is told to resync, until it has a newer cursor`, async () => {
    await using lab = await startLab();
    const phone = await lab.pairPhone(["sessions.read"]);
    async function resyncs(resumeCursor) {
      const socket = await phone.connect({ resumeCursor });
      await socket.sync();
      return socket.got("s2c.resync").length;
    }
    const { cursor } = await phone.connect();
    assert.equal(await resyncs(cursor), 0);
    await apply(lab, phone);
    assert.deepEqual([await resyncs(cursor), await resyncs(cursor)], [1, 1]);
    assert.equal(await resyncs((await phone.connect()).cursor), 0);
  });
}

Deno.test("a phone that is cut off before it has the start of a reply gets it when it opens the session", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  lab.dsh.stream("s1").say("so far");
  const first = await phone.connect({ watchSessions: ["s1"] });
  await first.drop();
  await lab.offline(phone);
  const second = await phone.connect({ watchSessions: ["s1"], resumeCursor: first.cursor });
  await second.open("s1");
  await second.sync();
  assert.deepEqual(deltasOf(second).map(({ data }) => data.text), ["so far"]);
});

Deno.test("a watch from before a gap does not count as having the start of a reply", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  await (await phone.connect()).open("s1");
  lab.dsh.stream("s1").say("so far");
  const { cursor } = await phone.connect({ resumeCursor: 1 });
  const socket = await phone.connect({ resumeCursor: cursor });
  await socket.open("s1");
  await socket.sync();
  assert.deepEqual(deltasOf(socket).map(({ data }) => data.text), ["so far"]);
});

Deno.test("a phone that opens its session again on a resync gets the reply that is streaming", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  await socket.open("s1");
  await lab.dshDown();
  await lab.dshUp();
  lab.dsh.stream("s1").say("so far");
  await socket.open("s1");
  await socket.sync();
  const kinds = socket.got("s2c.session.event").map(({ kind }) => kind);
  assert.deepEqual(kinds, ["message.delta", "message.start", "message.delta"]);
});

Deno.test("a lost tail does not leave a phone with a row that a crash of DSH undid", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  // The phone holds another row under seq 1.
  lab.dsh.log("s1", user("Go"), turnEnd({ kind: "interrupted" }));
  // A tail counts as lost while no pong follows it.
  const connect = () => phone.connect({}, { autoPong: false });
  for (const _ of "twice") assert.equal((await (await connect()).open("s1", 60, 1)).incremental, undefined);
  lab.dsh.log("s1", reply("More"));
  assert.equal((await (await connect()).open("s1", 60, 1)).incremental, undefined);
  assert.equal((await (await connect()).open("s1", 60, 2)).incremental, true);
});
