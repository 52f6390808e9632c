import assert from "node:assert/strict";
import { sendId } from "../testkit/v2/phone.ts";
import { newBridge } from "./bridges.ts";
import { median, percentile, printTable, ratioCells } from "./figures.ts";
import { setJournal } from "./full_journal.ts";
import { completeList, readBack, readTail } from "./reading.ts";
import { alternate, column, timed } from "./rounds.ts";
import { startScriptedDsh } from "./scripted_dsh.ts";
import { residentBytes } from "./usage.ts";

const ROUNDS = 11;
const GROWTH = 10;
/** "The same", give or take the disk. */
const SAME = 1.2;
/** With these, the journal is one short of its limit. */
const SENDS = 99;
const INPUTS = [
  { name: "5,000 sessions", size: 5000, prepare: manySessions },
  { name: "20,000 rows", size: 20_000, prepare: longSession },
  { name: "9,900 sends in the journal", size: 9900, prepare: fullJournal },
];
/** Those that an idle bridge has too count only above its own. */
const FIGURES = {
  startMs: { label: "Start to linked, ms above idle", target: GROWTH },
  listMs: { label: "List, ms", target: GROWTH },
  openMs: { label: "Open, ms", target: GROWTH },
  pageMs: { label: "Page through all, ms", target: GROWTH },
  sendMs: { label: "One send, ms", target: SAME },
  megabytes: { label: "Memory, MB above idle", target: GROWTH },
};
const UNRESOLVED = { Ratio: "", Target: "the tenth is within the noise" };

/** Every round of every input is a new process, with one phone on TLS. No collection of garbage is forced. */
export async function scale() {
  await using parts = new AsyncDisposableStack();
  const contenders = { idle: await idleBridge(parts) };
  for (const { name, size, prepare } of INPUTS) {
    contenders[`tenth of ${name}`] = await prepare(parts, size / GROWTH);
    contenders[name] = await prepare(parts, size);
  }
  const results = await alternate(ROUNDS, contenders);

  const figure = (name, field) => median(column(results[name], field));
  const aboveIdle = (name, field) => figure(name, field) - (figure("idle", field) ?? 0);
  function idleSpread(field) {
    const values = column(results.idle, field).map((value) => value ?? 0);
    return percentile(values, 0.75) - percentile(values, 0.25);
  }
  printTable(
    `Against a tenth of the input: medians of ${ROUNDS} rounds. An idle bridge starts in ` +
      `${figure("idle", "startMs").toFixed(0)} ms and holds ${figure("idle", "megabytes").toFixed(0)} MB`,
    INPUTS.flatMap(({ name }) =>
      Object.keys(results[name][0]).map((field) => {
        const [tenth, whole] = [aboveIdle(`tenth of ${name}`, field), aboveIdle(name, field)];
        const { label, target } = FIGURES[field];
        const verdict = tenth > idleSpread(field) ? ratioCells(whole / tenth, target) : UNRESOLVED;
        return { Input: name, Figure: label, "A tenth": tenth.toFixed(1), Whole: whole.toFixed(1), ...verdict };
      })
    ),
  );
}

async function idleBridge(parts) {
  const { run } = await setUp(parts, 1);
  return () => run(() => ({}));
}

async function manySessions(parts, count) {
  const { dsh, run } = await setUp(parts, count);
  return () =>
    run(async (socket) => {
      const { ms } = await timed(async () => completeList(socket, await socket.list(), dsh.sessionIds));
      return { listMs: ms };
    });
}

async function longSession(parts, size) {
  const { dsh, sessionId, run } = await setUp(parts, 1);
  const rows = dsh.fill(sessionId, { rows: size });
  return async () => {
    // A start reads no row.
    const { startMs: _, ...figures } = await run(async (socket) => {
      const { ms: openMs, value: tail } = await timed(() => readTail(socket, sessionId));
      return { openMs, pageMs: (await timed(() => readBack(socket, sessionId, tail, rows))).ms };
    });
    return figures;
  };
}

async function fullJournal(parts, count) {
  const { dataDir, deviceId, sessionId, run } = await setUp(parts, 1);
  async function send(socket) {
    const prompt = { sessionId, text: "Go on", clientSendId: sendId() };
    const { ms, value: receipt } = await timed(() => socket.ask("c2s.session.sendPrompt", prompt));
    assert.equal(receipt.status, "accepted");
    // Until DSH has logged a prompt, the next would be refused.
    await socket.event(sessionId, "message.final");
    return ms;
  }
  return async () => {
    const clientSendId = await setJournal(dataDir, { count, deviceId, sessionId });
    return await run(async (socket) => {
      assert.equal((await socket.ask("c2s.session.delivery", { sessionId, clientSendId })).status, "accepted");
      await socket.open(sessionId);
      const times = [];
      while (times.length < SENDS) times.push(await send(socket));
      return { sendMs: median(times) };
    });
  };
}

/** A DSH, and a stopped bridge with a paired phone. `run` starts it for one piece of work, which returns figures. */
async function setUp(parts, sessionCount) {
  const dsh = await startScriptedDsh(parts, sessionCount);
  const bridge = newBridge(parts, dsh.url);
  await using _ = await bridge.start();
  const phone = parts.use(await bridge.pairPhone("Bench"));

  async function run(work) {
    const { ms: startMs, value } = await timed(bridge.start);
    await using server = value;
    const figures = await work(await phone.connect());
    return { startMs, ...figures, megabytes: await residentBytes(server.pid) / 1e6 };
  }
  return { dsh, sessionId: dsh.sessionIds[0], dataDir: bridge.dataDir, deviceId: phone.id, run };
}
