import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { phoneAt, startBridge } from "./bridges.ts";
import { against, median, medianRatio, printTable, ratioCells } from "./figures.ts";
import { readBack, readTail, TAIL_ROWS } from "./reading.ts";
import { playSession, startRealDsh } from "./real_dsh.ts";
import { alternate, timed } from "./rounds.ts";
import { Seeded } from "./seeded.ts";
import { rowsIn, turnsOf } from "./work.ts";

const ROWS = 2000;
const WARM_UP_ROUNDS = 4;
const ROUNDS = 11;
const TARGETS = { first: 1.3, again: 0.2, reopenBytes: 300 };
/** Long enough for what one step left to do, such as collecting garbage, to stay out of the next. */
const SETTLE_MS = 150;

/**
 * Each round has a fork of its own, which DSH has loaded and paged, and which the bridge has never seen a row of.
 * Neither side has TLS or compression.
 */
export async function sessionOpen() {
  await using parts = new AsyncDisposableStack();
  const dsh = await startRealDsh(parts);
  const turns = [...turnsOf(new Seeded(1), { rows: ROWS })];
  const rows = turns.reduce((sum, turn) => sum + rowsIn(turn), 0);
  const original = await playSession(dsh, turns);
  const forks = [];
  while (forks.length < WARM_UP_ROUNDS + ROUNDS) {
    const { sessionId } = await dsh.call("session.fork", { sessionId: original });
    await dsh.call("session.history", { sessionId });
    forks.push(sessionId);
  }
  const bridge = await startBridge(parts, dsh.url);
  const socket = await parts.use(phoneAt(bridge.server.localUrl, await bridge.pairPhone("Bench"))).connect();

  const tail = await readTail(socket, original);
  const all = await readBack(socket, original, tail, rows);
  assert.deepEqual(all.filter(({ role, tool }) => role === "error" || tool?.state === "error"), []);
  const maxMessages = await fewestMessages(dsh, original, tail[0].seq);

  const settled = (work) => sleep(SETTLE_MS).then(() => timed(work));
  async function history(sessionId, maxMessages) {
    const { ms, value: { events } } = await settled(() => dsh.call("session.history", { sessionId, maxMessages }));
    assert(events[0].event.seq <= tail[0].seq && events.at(-1).event.seq >= tail.at(-1).seq);
    return ms;
  }
  async function open(sessionId) {
    const { ms, value } = await settled(() => readTail(socket, sessionId));
    assert.deepEqual(value, tail);
    socket.send("c2s.session.close", { sessionId });
    await socket.sync();
    return ms;
  }
  const contenders = (sessionIds) => ({
    exact: (round) => history(sessionIds[round], maxMessages),
    generous: (round) => history(sessionIds[round], TAIL_ROWS),
    opens: async (round) => [await open(sessionIds[round]), await open(sessionIds[round])],
  });
  await alternate(WARM_UP_ROUNDS, contenders(forks.slice(ROUNDS)));
  const { exact, generous, opens } = await alternate(ROUNDS, contenders(forks));

  const row = (name, times, target) => ({
    Call: name,
    ms: median(times).toFixed(1),
    [`Against ${TAIL_ROWS} messages`]: medianRatio(times, generous).toFixed(2),
    ...ratioCells(medianRatio(times, exact), target),
  });
  printTable(`The last ${TAIL_ROWS} of ${rows} rows: medians of ${ROUNDS} rounds`, [
    row(`DSH's history, the ${maxMessages} messages that hold them`, exact),
    row(`DSH's history, ${TAIL_ROWS} messages`, generous),
    row("First open", opens.map(([first]) => first), TARGETS.first),
    row("Open again", opens.map(([, again]) => again), TARGETS.again),
  ]);
  const bytes = await reopenBytes(socket, forks[ROUNDS - 1], tail.at(-1).seq);
  printTable("Reopening an unchanged session", [{ Bytes: bytes, Target: against(bytes, TARGETS.reopenBytes) }]);
}

/** DSH pages by messages, and a tool row is none. This is the cheapest call that reaches back to `seq`. */
async function fewestMessages(dsh, sessionId, seq) {
  for (let maxMessages = 1;; maxMessages++) {
    const { events: [{ event }] } = await dsh.call("session.history", { sessionId, maxMessages });
    if (event.seq <= seq) return maxMessages;
  }
}

/** All frames count, also any that follow the tail. */
async function reopenBytes(socket, sessionId, sinceSeq) {
  const before = socket.frames.length;
  await socket.open(sessionId, TAIL_ROWS, sinceSeq);
  await sleep(1000);
  return socket.frames.slice(before).reduce((sum, { bytes }) => sum + bytes, 0);
}
