import { Buffer } from "node:buffer";
import { setTimeout as sleep } from "node:timers/promises";
import { startPoorLink } from "../testkit/net/poor_link.ts";
import { phoneAt, startBridge } from "./bridges.ts";
import { against, median, medianRatio, printTable, ratioCells } from "./figures.ts";
import { completeList, readBack, readTail, TAIL_ROWS } from "./reading.ts";
import { alternate, column, timed } from "./rounds.ts";
import { startScriptedDsh } from "./scripted_dsh.ts";

export const LINK = { bytesPerSecond: 50_000, roundTripMs: 150 };
const SESSIONS = 300;
const ROUNDS = 3;
/** About 2 MB, in rows so long that a page is bounded by its bytes. */
const LONG_HISTORY = { rows: 1000, wordiness: 32 };
const PROBE_EVERY_MS = 1000;
/** The second is what the apps give a pong. */
const TARGETS = { ratio: 0.35, waitSeconds: 4 };
/** What each client adds to its proof. */
const CLIENTS = { "No extension": {}, "Extensions": { acceptEncoding: ["deflate-raw"], watchSessions: [] } };
const ORDERS = [
  { how: "together, as the Android app does after a welcome", waitsForList: false },
  { how: "one after the other", waitsForList: true },
];

/**
 * Over TLS. Each connection has a link to itself, and begins with nothing cached. The text is seeded, and deflates like
 * real prose. Most of the bytes that remain are ids and counters, which stronger settings shrink by only 4% more.
 */
export async function linkTime() {
  await using parts = new AsyncDisposableStack();
  const dsh = await startScriptedDsh(parts, SESSIONS);
  const bridge = await startBridge(parts, dsh.url);
  const clients = [];
  for (const [name, proof] of Object.entries(CLIENTS)) {
    clients.push({ name, proof, phone: await bridge.pairPhone(name) });
  }

  async function arrive({ phone, proof }, sessionId, { waitsForList, ...linkOptions }) {
    const link = parts.use(await startPoorLink(bridge.server.url, linkOptions));
    const { ms, value } = await timed(async () => {
      const socket = await parts.use(phoneAt(link.url, phone)).connect(proof);
      const listed = socket.list();
      if (waitsForList) await listed;
      const [tail] = await Promise.all([
        readTail(socket, sessionId),
        listed.then((snapshot) => completeList(socket, snapshot, dsh.sessionIds)),
      ]);
      return { socket, tail };
    });
    return { ...value, seconds: ms / 1000, kb: link.bytesDown / 1000 };
  }

  const [warmUpId, longId, askingId, ...roundIds] = dsh.sessionIds;
  for (const id of [warmUpId, ...roundIds.slice(0, ROUNDS * ORDERS.length)]) dsh.fill(id, { rows: 4 * TAIL_ROWS });
  const visit = (client, sessionId, linkOptions) =>
    arrive(client, sessionId, linkOptions).then((arrival) => arrival.socket.drop().then(() => arrival));
  for (const client of clients) await visit(client, warmUpId, { bytesPerSecond: Infinity, roundTripMs: 0 });
  for (const [order, { how, waitsForList }] of ORDERS.entries()) {
    const run = (client) => (round) => visit(client, roundIds[order * ROUNDS + round], { ...LINK, waitsForList });
    printArrivals(how, await alternate(ROUNDS, Object.fromEntries(clients.map((it) => [it.name, run(it)]))));
  }

  const rows = dsh.fill(longId, LONG_HISTORY);
  const arrivals = await Promise.all(clients.map((client) => arrive(client, longId, LINK)));
  const loads = arrivals.map(({ socket, tail }, at) => ({
    name: clients[at].name,
    socket,
    done: timed(() => readBack(socket, longId, tail, rows)),
  }));
  printWaits(await probeDuring(loads, dsh, askingId));
}

/** Pings, and raises an approval, at a steady rate for as long as a load lasts. */
async function probeDuring(loads, dsh, sessionId) {
  const probed = loads.map((load) => ({ ...load, pongs: [], approvals: [] }));
  const busy = new Set(probed);
  for (const load of probed) load.done.catch(() => {}).then(() => busy.delete(load));
  // The first probe comes right behind the request for a page, which is the worst time.
  for (await sleep(LINK.roundTripMs); busy.size > 0; await sleep(PROBE_EVERY_MS)) {
    const approvalId = crypto.randomUUID();
    const arrivals = [...busy].map(({ socket, pongs, approvals }) => {
      pongs.push(timed(() => socket.sync()));
      const isThis = (card) => JSON.stringify(card).includes(approvalId);
      approvals.push(timed(() => socket.next("s2c.pending.approval", isThis)));
      return approvals.at(-1);
    });
    dsh.push({ type: "approval/requested", sessionId, approvalId, toolName: "bash", reason: approvalId });
    Promise.allSettled(arrivals).then(() => dsh.push({ type: "approval/resolved", sessionId, approvalId }));
  }
  const seconds = async (waits) => (await Promise.all(waits)).map(({ ms }) => ms / 1000);
  return await Promise.all(probed.map(async ({ name, done, pongs, approvals }) => (
    { name, load: await done, pongs: await seconds(pongs), approvals: await seconds(approvals) }
  )));
}

function printArrivals(how, results) {
  const [plain] = Object.values(results);
  printTable(
    `Connect, list ${SESSIONS} sessions and open one (${how}), at ${LINK.bytesPerSecond / 1000} KB/s and ` +
      `${LINK.roundTripMs} ms round trip: medians of ${ROUNDS} rounds`,
    Object.entries(results).map(([name, rounds]) => ({
      Client: name,
      "KB down": median(column(rounds, "kb")).toFixed(0),
      Seconds: median(column(rounds, "seconds")).toFixed(2),
      ...ratioCells(
        medianRatio(column(rounds, "seconds"), column(plain, "seconds")),
        rounds === plain ? undefined : TARGETS.ratio,
      ),
    })),
  );
}

function printWaits(results) {
  const megabytes = Buffer.byteLength(JSON.stringify(results[0].load.value)) / 1e6;
  printTable(
    `Seconds of waiting while ${megabytes.toFixed(1)} MB of history loads on that link`,
    results.map(({ name, load, pongs, approvals }) => ({
      Client: name,
      "The load": (load.ms / 1000).toFixed(1),
      "Pong, median": median(pongs).toFixed(2),
      "Pong, worst": Math.max(...pongs).toFixed(2),
      "Approval, median": median(approvals).toFixed(2),
      "Approval, worst": Math.max(...approvals).toFixed(2),
      Target: against(Math.max(...pongs, ...approvals), TARGETS.waitSeconds),
    })),
  );
}
