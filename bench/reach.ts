import assert from "node:assert/strict";
import { startReachLab } from "../testkit/bridge/reach_lab.ts";
import { startPoorLink } from "../testkit/net/poor_link.ts";
import { eventually } from "../testkit/inbox.ts";
import { call } from "../testkit/v2/phone.ts";
import { phoneAt, startBridge } from "./bridges.ts";
import { against, median, medianRatio, printTable, ratioCells } from "./figures.ts";
import { addressAt, portOf, startStreamProxy } from "./reach_paths.ts";
import { bareThroughput, bridgeThroughput } from "./reach_throughput.ts";
import { deltaOf, takeFrames } from "./reading.ts";
import { startRealDsh } from "./real_dsh.ts";
import { alternate, column, timed } from "./rounds.ts";
import { StampedStream } from "./stamped_stream.ts";

const TOKENS = { warmUp: { count: 3000, perSecond: 1000 }, round: { count: 250, perSecond: 100 }, rounds: 7 };
const CONNECTS = { warmUps: 2, rounds: 9 };
/** Round trips in milliseconds. With one leg slow at a time, a round trip more on either shows as a whole one. */
const LEGS = [{ phone: 50, computer: 50 }, { phone: 100, computer: 0 }, { phone: 0, computer: 100 }];
const TARGETS = { tokenRatio: 1.3, moreRoundTrips: 1 };

/** One bridge and one pinned phone, with the relay or nginx between them. */
export async function reach() {
  await using parts = new AsyncDisposableStack();
  const dsh = await startRealDsh(parts);
  const lab = parts.use(await startReachLab({ ca: false }));
  const bridge = await startBridge(parts, dsh.url);
  const device = await bridge.pairPhone("Bench");
  const nginx = await startStreamProxy(parts, portOf(bridge.server.url));
  const label = await joinAt(lab.relay.port, lab, bridge);
  const pathAt = (port, pid) => ({ phone: parts.use(phoneAt(addressAt(port, label), device)), pid });
  const paths = {
    Direct: pathAt(portOf(bridge.server.url)),
    nginx: pathAt(nginx.port, nginx.pid),
    Relay: pathAt(lab.relay.port, lab.relay.server.pid),
  };
  await tokenDelay(paths, dsh);
  await bridgeThroughput(paths, dsh);
  await bareThroughput(lab);
  await connectTime(lab, bridge, device);
}

/** Has the bridge join the relay, which it is to dial at `port`. Returns its label. */
async function joinAt(port, lab, bridge) {
  const { joinUrl, label } = await lab.issue();
  // Without a certificate authority the command fails, though pinned phones are served.
  const { stderr } = await bridge.run("join", Object.assign(new URL(joinUrl), { port }).href);
  const isServed = () => call(`${addressAt(lab.relay.port, label)}/phone/health`).catch(() => false);
  await eventually(isServed).catch(() => assert.fail(stderr));
  return label;
}

/** From the model's write to the phone's parsed frame, on one clock. */
async function tokenDelay(paths, dsh) {
  async function read({ phone }, pace) {
    const sessionId = await dsh.newSession();
    const socket = await phone.connect();
    await eventually(async () => (await socket.list()).some(({ id }) => id === sessionId));
    await socket.open(sessionId);
    const stream = new StampedStream(pace);
    takeFrames(socket, (frame) => stream.receive(deltaOf(frame)));
    return await stream.play(dsh, sessionId).finally(() => socket.drop());
  }
  const readers = (pace) =>
    Object.fromEntries(Object.entries(paths).map(([name, path]) => [name, () => read(path, pace)]));

  const { warmUp, round, rounds } = TOKENS;
  await alternate(1, readers(warmUp));
  const results = await alternate(rounds, readers(round));
  printTable(
    `Model token to phone over TLS, ${round.perSecond} a second: medians of ${rounds} rounds of ${round.count}`,
    Object.entries(results).map(([name, figures]) => ({
      Path: name,
      "p50 ms": median(column(figures, "p50")).toFixed(2),
      "p99 ms": median(column(figures, "p99")).toFixed(2),
      "Mean ms": median(column(figures, "mean")).toFixed(2),
      ...ratioCells(
        medianRatio(column(figures, "mean"), column(results.nginx, "mean")),
        name === "Relay" ? TARGETS.tokenRatio : undefined,
      ),
    })),
  );
}

/**
 * Each leg is a hop that delays every byte, and charges a round trip for a new connection. On the computer's leg nginx
 * dials the computer, where the computer dials the relay.
 */
async function connectTime(lab, bridge, device) {
  await using parts = new AsyncDisposableStack();
  const delayed = async (port, roundTripMs) =>
    portOf(parts.use(await startPoorLink(`https://127.0.0.1:${port}`, { bytesPerSecond: Infinity, roundTripMs })).url);
  const rows = [];
  for (const legs of LEGS) {
    const label = await joinAt(await delayed(lab.relay.port, legs.computer), lab, bridge);
    const proxy = await startStreamProxy(parts, await delayed(portOf(bridge.server.url), legs.computer));
    const connectorAt = async (port) => {
      const phone = parts.use(phoneAt(addressAt(await delayed(port, legs.phone), label), device));
      return async () => {
        const { ms, value: socket } = await timed(() => phone.connect());
        await socket.drop();
        return ms;
      };
    };
    const contenders = { nginx: await connectorAt(proxy.port), relay: await connectorAt(lab.relay.port) };
    await alternate(CONNECTS.warmUps, contenders);
    const { nginx, relay } = await alternate(CONNECTS.rounds, contenders);
    const roundTripsOf = (times) => median(times) / (legs.phone + legs.computer);
    const more = roundTripsOf(relay.map((ms, round) => ms - nginx[round]));
    rows.push({
      "Phone's leg, ms": legs.phone,
      "Computer's leg, ms": legs.computer,
      "nginx, ms": median(nginx).toFixed(0),
      "Relay, ms": median(relay).toFixed(0),
      "nginx, round trips": roundTripsOf(nginx).toFixed(2),
      "Relay, round trips": roundTripsOf(relay).toFixed(2),
      More: more.toFixed(2),
      Target: against(more, TARGETS.moreRoundTrips),
    });
  }
  printTable(`Connecting, from the TCP handshake to the welcome: medians of ${CONNECTS.rounds} rounds`, rows);
}
