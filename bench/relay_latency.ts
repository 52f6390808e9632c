import assert from "node:assert/strict";
import { Agent, request } from "node:http";
import { join } from "node:path";
import { WebSocket } from "ws";
import { startDeno } from "../testkit/bridge/cli.ts";
import { hello } from "../testkit/v1/desktop.ts";
import { against, median, percentile, printTable } from "./figures.ts";
import { connectorToken, startAlone, startCluster } from "./relays.ts";

const WARM_UP = 5000;
const ROUNDS = 15;
const OPS = 1000;
const ARGS = { sessionId: "s1", content: [{ type: "text", text: "x".repeat(200) }] };

/** One op at a time, on one kept connection, to a desktop that answers at once. The paths take turns. */
export async function relayLatency() {
  await using parts = new AsyncDisposableStack();
  const bare = parts.use(startDeno(["run", "-A", "--quiet", join(import.meta.dirname, "bare_hop.ts")]));
  const [, url] = await bare.printed(/Relaying at (\S+),/);
  const alone = await startAlone(parts);
  const { nodes: [near, far] } = await startCluster(parts, 2);
  const through = async (phones, desktops, id) =>
    connect(parts, {
      id,
      url: phones.url,
      desktopUrl: desktops.url,
      token: await connectorToken(phones),
      headers: (await phones.phone()).headers,
    });
  const paths = [
    { name: "Bare hop", op: await connect(parts, { id: "bare", url, desktopUrl: url }) },
    { name: "One node, KV", op: await through(alone, alone, "alone"), target: 1.5 },
    { name: "Redis, same node", op: await through(near, near, "near"), target: 1.5 },
    { name: "Redis, across nodes", op: await through(near, far, "far"), target: 2.5 },
  ].map((path) => ({ ...path, rounds: [] }));

  for (const { op } of paths) await time(op, WARM_UP);
  for (let round = 0; round < ROUNDS; round++) for (const { op, rounds } of paths) rounds.push(await time(op, OPS));
  printTable(
    `Op round trip: medians of ${ROUNDS} rounds of ${OPS}`,
    paths.map(({ name, rounds, target }) => {
      const ms = (at) => median(rounds.map((round) => round[at])).toFixed(2);
      const ratio = (at) => median(rounds.map((round, n) => round[at] / paths[0].rounds[n][at])).toFixed(2);
      const figures = {
        "p50 ms": ms("p50"),
        "p99 ms": ms("p99"),
        "p50 ratio": ratio("p50"),
        "p99 ratio": ratio("p99"),
      };
      return { Path: name, ...figures, "Target at p50": against(Number(ratio("p50")), target) };
    }),
  );
}

async function time(op, count) {
  const times = [];
  while (times.length < count) {
    const start = performance.now();
    const reply = await op();
    times.push(performance.now() - start);
    assert.deepEqual(JSON.parse(reply), { ok: true, value: ARGS });
  }
  return { p50: median(times), p99: percentile(times, 0.99) };
}

/** Attaches a desktop, and returns a function that calls it. */
async function connect(parts, { id, url, desktopUrl, token, headers }) {
  const desktop = new WebSocket(`${desktopUrl.replace("http", "ws")}/api/v1/attach?token=${token}`);
  parts.defer(() => desktop.terminate());
  await new Promise((resolve, reject) =>
    desktop.on("error", reject).on("open", () => desktop.send(JSON.stringify(hello(id)))).on("message", (data) => {
      const { t, id, args } = JSON.parse(data);
      if (t === "welcome") resolve();
      else desktop.send(JSON.stringify(t === "ping" ? { t: "pong", id } : { t: "res", id, ok: true, value: args }));
    })
  );
  const agent = parts.adopt(new Agent({ keepAlive: true }), (agent) => agent.destroy());
  const body = JSON.stringify({ op: "session.prompt", args: ARGS });
  return () =>
    new Promise((resolve, reject) =>
      request(`${url}/api/v1/devices/${id}/op`, { method: "POST", headers, agent }, (response) => {
        let text = "";
        response.setEncoding("utf8").on("data", (more) => text += more).on("end", () => resolve(text));
      }).on("error", reject).end(body)
    );
}
