import assert from "node:assert/strict";
import { startLab } from "../../testkit/bridge/lab.ts";
import { reply, turnEnd, turnStart } from "../../testkit/dsh/log_events.ts";

/** The bodies of the notices that a phone gets when the link is lost during a turn, and then lost once more. */
async function noticesAround(begin, whileDown) {
  await using lab = await startLab();
  const socket = await lab.connect();
  begin(lab.dsh, lab.clock);
  for (const happen of [whileDown, () => {}]) {
    await lab.dshDown();
    happen(lab.dsh, lab.clock);
    await lab.dshUp();
    await socket.next("s2c.resync");
    await socket.sync();
  }
  const [{ status, lastActivityTs }] = await socket.list();
  return { bodies: socket.got("s2c.notify").map(({ body }) => body), status, lastActivityTs };
}

const start = (dsh) => dsh.log("s1", turnStart());

Deno.test("a turn that ended while the link was down is announced once", async () => {
  const { bodies, status } = await noticesAround(start, (dsh) => dsh.log("s1", reply("Done"), turnEnd()));
  assert.deepEqual([bodies, status], [["Done"], "idle"]);
});

Deno.test("so is one whose end arrives while the link comes up", async () => {
  const { bodies } = await noticesAround(start, (dsh) => {
    dsh.log("s1", turnEnd());
    dsh.early.push({ type: "event", sessionId: "s1", event: { ...turnEnd(), seq: 1, time: 1001 } });
  });
  assert.deepEqual(bodies, ["The turn is complete."]);
});

const statusSignal = (running) => ({ type: "status", sessionId: "s1", running });

Deno.test("so is one that was shown as running before any of its events came", async () => {
  const { bodies } = await noticesAround((dsh) => dsh.emit(statusSignal(true)), (dsh, clock) => {
    dsh.log("s1", turnStart(), reply("Done"), turnEnd());
    for (const event of dsh.logOf("s1")) event.time = clock.now();
  });
  assert.deepEqual(bodies, ["Done"]);
});

Deno.test("a session that ran and stopped without a turn has no end to announce", async () => {
  const { bodies } = await noticesAround((dsh) => [true, false].forEach((it) => dsh.emit(statusSignal(it))), () => {});
  assert.deepEqual(bodies, []);
});

Deno.test("a turn that a killed DSH never logged is a failure, not the end of the turn before", async () => {
  const outcome = await noticesAround((dsh) => {
    dsh.log("s1", turnStart(), reply("Earlier"), turnEnd());
    dsh.emit({ type: "event", sessionId: "s1", event: { ...turnStart(), seq: 3, time: 2000 } });
  }, () => {});
  assert.deepEqual(outcome, {
    bodies: ["Earlier", "DSH stopped during this turn."],
    status: "error",
    lastActivityTs: 2000,
  });
});

Deno.test("a failure outlives the bridge, until the session is given another prompt", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  async function statusAfterRestart() {
    await lab.restart();
    return (await (await phone.connect()).list()).find(({ id }) => id === "s1").status;
  }
  lab.dsh.log("s1", turnStart(), turnEnd({ kind: "error", error: { message: "No" } }));
  assert.deepEqual([await statusAfterRestart(), await statusAfterRestart()], ["error", "error"]);
  lab.dsh.sessions[0].updatedAt = 5000;
  assert.equal(await statusAfterRestart(), "idle");
});

Deno.test("a turn that a fork has cut short is no failure", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  lab.dsh.log("s1", turnStart(), reply("So far"), turnEnd({ kind: "forked" }));
  const { messages } = await socket.open("s1");
  assert.deepEqual([messages.map(({ role }) => role), socket.got("s2c.notify")], [["assistant"], []]);
  assert.equal((await socket.list()).find(({ id }) => id === "s1").status, "idle");
});
