// When a person is told that work has ended, while jobs, subagents and goals outlast a turn.
import assert from "node:assert/strict";
import { HOUR, SECOND } from "../../src/runtime/clock.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { hostJob, hostSession } from "../../testkit/dsh/fake_dsh.ts";
import { goalRound, reply, turnEnd, turnStart, user } from "../../testkit/dsh/log_events.ts";
import { eventually } from "../../testkit/inbox.ts";

const NEXT_TURN_MS = 3 * SECOND;
const NEXT_ROUND_MS = 15 * SECOND;
const FAILURE = { kind: "error", error: { message: "It broke" } };

/** A lab with one phone, whose helpers all act on the session s1. */
async function startScene() {
  const lab = await startLab();
  const { dsh, clock } = lab;
  dsh.now = clock.now;
  const phone = await lab.pairPhone();
  let socket = await phone.connect();
  const seen = new Set();
  const isNew = (frame) => frame.type === "s2c.notify" && !seen.has(frame.seq) && seen.add(frame.seq);
  const start = (message = user("Go")) => {
    dsh.sessions[0].running = true;
    dsh.log("s1", turnStart(), message);
  };
  const end = (text, reason) => {
    dsh.log("s1", reply(text), turnEnd(reason));
    dsh.sessions[0].running = false;
  };
  return Object.assign(lab, {
    startTurn: start,
    endTurn: end,
    turn: (text, reason) => (start(), end(text, reason)),
    round: (number) => (start(goalRound(dsh.goalOf("s1"), number)), end(`Round ${number}`)),
    job: (status) => dsh.setJobs("s1", [hostJob("bash-1", { status })]),
    goal: (action) => dsh.changeGoal("s1", { action, request: { objective: "Ship it" } }),
    /** The notices since the last call, once `ms` more have passed. */
    async noticesAfter(ms = 0) {
      await socket.sync();
      clock.tick(ms);
      await socket.sync();
      return socket.frames.filter(isNew).map(({ payload: { title, body } }) => `${title.split(":")[0]}: ${body}`);
    },
    async restartAround(meanwhile = () => {}) {
      const resumeCursor = socket.cursor;
      await lab.stop();
      meanwhile();
      clock.jump(SECOND);
      await lab.start();
      socket = await phone.connect({ resumeCursor });
    },
  });
}

Deno.test("Finished waits for the last job and subagent, and comes once if no turn follows", async () => {
  await using lab = await startScene();
  lab.job("running");
  lab.dsh.add(hostSession("child", { origin: "subagent", parentSessionId: "s1", running: true }));
  lab.turn("Started");
  assert.deepEqual(await lab.noticesAfter(10 * SECOND), []);
  lab.dsh.log("child", reply("The child's answer"), turnEnd());
  lab.job("stopping");
  assert.deepEqual(await lab.noticesAfter(10 * SECOND), []);
  lab.job("killed");
  assert.deepEqual(await lab.noticesAfter(NEXT_TURN_MS - 1), []);
  assert.deepEqual(await lab.noticesAfter(1), ["Finished: Started"]);
  lab.job("killed");
  assert.deepEqual(await lab.noticesAfter(10 * SECOND), []);
  await lab.restartAround();
  assert.deepEqual(await lab.noticesAfter(10 * SECOND), []);
});

Deno.test("the next turn's end replaces a Finished that was held, and a failure is never held", async () => {
  await using lab = await startScene();
  lab.job("running");
  lab.turn("Started");
  lab.job("completed");
  lab.startTurn();
  assert.deepEqual(await lab.noticesAfter(10 * SECOND), []);
  lab.endTurn("The job is done");
  assert.deepEqual(await lab.noticesAfter(10 * SECOND), ["Finished: The job is done"]);

  lab.job("running");
  lab.turn("Started");
  lab.turn("", FAILURE);
  assert.match(String(await lab.noticesAfter()), /^Failed: [^,]*It broke$/);
  lab.job("completed");
  assert.deepEqual(await lab.noticesAfter(10 * SECOND), []);
});

Deno.test("a Finished that is held outlives a restart and a loss of DSH, whenever the job ends", async () => {
  await using lab = await startScene();
  lab.job("running");
  lab.turn("First");
  await lab.restartAround();
  await lab.dshDown();
  await lab.dshUp();
  assert.deepEqual(await lab.noticesAfter(10 * SECOND), []);
  lab.job("completed");
  assert.deepEqual(await lab.noticesAfter(NEXT_TURN_MS), ["Finished: First"]);

  lab.job("running");
  lab.turn("Second");
  lab.dsh.log("s1", user("The job has ended", { kind: "plugin" }));
  await lab.restartAround(() => lab.job("completed"));
  assert.deepEqual(await lab.noticesAfter(10 * SECOND), ["Finished: Second"]);
});

Deno.test("a goal gives one notice of its end, and none for its rounds", async () => {
  await using lab = await startScene();
  lab.goal("create");
  lab.round(1);
  assert.deepEqual(await lab.noticesAfter(10 * SECOND), []);
  lab.goal("block");
  lab.goal("edit");
  assert.deepEqual(await lab.noticesAfter(10 * SECOND), ["Goal blocked: No rounds are left"]);

  lab.goal("resume");
  lab.startTurn(goalRound(lab.dsh.goalOf("s1"), 2));
  lab.goal("complete");
  lab.endTurn("Shipped");
  lab.dsh.project("s1", lab.dsh.sessions[0].projections.values);
  assert.deepEqual(await lab.noticesAfter(10 * SECOND), ["Goal complete: Ship it"]);
  lab.turn("Afterwards");
  assert.deepEqual(await lab.noticesAfter(), ["Finished: Afterwards"]);
});

Deno.test("an ordinary turn is announced while a goal is paused, or has been halted by a failure", async () => {
  await using lab = await startScene();
  lab.goal("create");
  lab.goal("pause");
  lab.turn("Paused");
  assert.deepEqual(await lab.noticesAfter(), ["Finished: Paused"]);
  lab.goal("resume");
  lab.turn("", FAILURE);
  assert.equal((await lab.noticesAfter()).length, 1);
  lab.turn("Halted");
  assert.deepEqual(await lab.noticesAfter(), ["Finished: Halted"]);
});

Deno.test("a turn that the bridge joins midway is announced only if the goal then takes no further step", async () => {
  await using lab = await startScene();
  lab.goal("create");
  for (const [next, notices] of [[() => lab.round(2), []], [() => lab.goal("block"), ["Goal blocked"]]]) {
    await lab.restartAround(() => lab.startTurn(goalRound(lab.dsh.goalOf("s1"), 1)));
    lab.endTurn("A round");
    next();
    assert.deepEqual((await lab.noticesAfter(10 * SECOND)).map((notice) => notice.split(":")[0]), notices);
  }
  await lab.restartAround();
  assert.deepEqual(await lab.noticesAfter(10 * SECOND), []);

  lab.goal("resume");
  lab.turn("", { kind: "aborted", reason: { kind: "user" } });
  await lab.restartAround(() => lab.startTurn());
  lab.endTurn("No round");
  assert.deepEqual(await lab.noticesAfter(NEXT_ROUND_MS), ["Finished: No round"]);
  lab.turn("Nor this");
  assert.deepEqual(await lab.noticesAfter(), ["Finished: Nor this"]);
});

Deno.test("a goal that ended unseen is not announced, from a baseline or when a stale list is put right", async () => {
  await using lab = await startScene();
  lab.goal("create");
  await lab.restartAround(() => lab.goal("complete"));
  assert.deepEqual(await lab.noticesAfter(10 * SECOND), []);

  lab.goal("create");
  const [session] = lab.dsh.sessions;
  let current;
  await lab.restartAround(() => {
    const stale = session.projections;
    lab.goal("complete");
    [current, session.projections] = [session.projections, stale];
  });
  lab.dsh.project("s1", current.values);
  assert.deepEqual(await lab.noticesAfter(10 * SECOND), []);
  assert.equal((await (await lab.connect()).list()).find(({ id }) => id === "s1").goal.phase, "complete");
});

Deno.test("a goal that stops between two rounds is announced, also if the bridge was stopped just then", async () => {
  await using lab = await startScene();
  lab.goal("create");
  lab.round(1);
  assert.deepEqual(await lab.noticesAfter(NEXT_ROUND_MS), ["Finished: Round 1"]);
  assert.equal((await (await lab.connect()).list()).find(({ id }) => id === "s1").goal.activation, "disarmed");

  for (const [end, notices] of [["block", ["Goal blocked: No rounds are left"]], ["complete", ["Finished: Round 2"]]]) {
    lab.goal("resume");
    lab.round(2);
    await lab.restartAround(() => lab.goal(end));
    assert.deepEqual(await lab.noticesAfter(), notices);
  }

  lab.goal("create");
  lab.round(1);
  lab.goal("pause");
  await lab.restartAround();
  assert.deepEqual(await lab.noticesAfter(NEXT_ROUND_MS), []);
});

Deno.test("a goal's round is still known after a restart, though DSH's own count stands still", async () => {
  await using lab = await startScene();
  lab.goal("create");
  lab.round(1);
  lab.round(2);
  await lab.restartAround();
  const socket = await lab.connect();
  await eventually(async () => (await socket.list()).find(({ id }) => id === "s1").goal.roundsStarted === 2);
  assert.equal(lab.dsh.sessions[0].projections.values.goal.roundsStarted, 0);
});

Deno.test("a round that DSH drops because its goal was just paused is no failure, but another blocked turn is", async () => {
  await using lab = await startScene();
  lab.goal("create");
  lab.round(1);
  lab.goal("pause");
  for (const notices of [[], ["Failed: DSH blocked this turn."]]) {
    lab.dsh.log("s1", turnStart(), turnEnd({ kind: "blocked" }));
    assert.deepEqual(await lab.noticesAfter(), notices);
  }
});

Deno.test("the end of a goal is announced although the clock was set back since the bridge connected", async () => {
  await using lab = await startScene();
  lab.clock.jump(-HOUR);
  lab.goal("create");
  lab.startTurn(goalRound(lab.dsh.goalOf("s1"), 1));
  lab.goal("complete");
  lab.endTurn("Shipped");
  assert.deepEqual(await lab.noticesAfter(10 * SECOND), ["Goal complete: Ship it"]);
});
