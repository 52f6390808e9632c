import { join } from "node:path";
import { startDeno } from "../testkit/bridge/cli.ts";
import { eventually } from "../testkit/inbox.ts";
import { phoneAt, startBridge } from "./bridges.ts";
import { median, medianRatio, printTable, ratioCells } from "./figures.ts";
import { deltaOf, takeFrames } from "./reading.ts";
import { startRealDsh } from "./real_dsh.ts";
import { alternate, column } from "./rounds.ts";
import { startScriptedDsh } from "./scripted_dsh.ts";
import { StampedStream } from "./stamped_stream.ts";

const WARM_UP = { count: 3000, perSecond: 1000 };
const ROUND = { count: 250, perSecond: 100 };
const ROUNDS = 9;
/** Against a forwarder that reads nothing, since no program in between can be faster than that. */
const TARGET = 1.08;

/**
 * From the model's write to the reader's parsed frame, on one clock and without TLS, which DSH lacks. DSH serves its
 * sockets one after the other, so it has one reader at a time: while it is read directly, the bridge is attached
 * elsewhere, which keeps its process warm.
 */
export async function tokenDelay() {
  await using parts = new AsyncDisposableStack();
  const dsh = await startRealDsh(parts);
  const elsewhere = await startScriptedDsh(parts, 1);
  const bridge = await startBridge(parts, dsh.url);
  const phone = parts.use(phoneAt(bridge.server.localUrl, await bridge.pairPhone("Bench")));
  const forwarder = parts.use(startDeno(["run", "-A", join(import.meta.dirname, "bare_forwarder.ts"), dsh.url]));
  const [, forwarderUrl] = await forwarder.printed(/Forwarding at (\S+),/);

  async function attach(url, sessionId) {
    await bridge.json("attach", url);
    const socket = await phone.connect();
    const list = async () => (await socket.request("c2s.sessions.list", {})).payload.sessions;
    await eventually(async () => (await list())?.some(({ id }) => id === sessionId));
    return socket;
  }
  async function readAt(url, pace) {
    await (await attach(elsewhere.url, elsewhere.sessionIds[0])).drop();
    const stream = new StampedStream(pace);
    const onEvent = ({ data: { chunk } }) => chunk?.type === "text-delta" && stream.receive(chunk.text);
    using _ = await dsh.listen(onEvent, url);
    return await stream.play(dsh, await dsh.newSession());
  }
  const readers = (pace) => ({
    direct: () => readAt(undefined, pace),
    forwarded: () => readAt(forwarderUrl, pace),
    async bridged() {
      const sessionId = await dsh.newSession();
      const socket = await attach(dsh.url, sessionId);
      await socket.open(sessionId);
      const stream = new StampedStream(pace);
      takeFrames(socket, (frame) => stream.receive(deltaOf(frame)));
      return await stream.play(dsh, sessionId).finally(() => socket.drop());
    },
  });

  await alternate(1, readers(WARM_UP));
  const { direct, forwarded, bridged } = await alternate(ROUNDS, readers(ROUND));
  const row = (name, results, target) => ({
    Reader: name,
    "p50 ms": median(column(results, "p50")).toFixed(2),
    "p99 ms": median(column(results, "p99")).toFixed(2),
    "Mean ms": median(column(results, "mean")).toFixed(2),
    "Against DSH's socket": medianRatio(column(results, "mean"), column(direct, "mean")).toFixed(2),
    ...ratioCells(medianRatio(column(results, "mean"), column(forwarded, "mean")), target),
  });
  printTable(`Model token to reader, ${ROUND.perSecond} a second: medians of ${ROUNDS} rounds of ${ROUND.count}`, [
    row("DSH's own socket", direct),
    row("A bare forwarder", forwarded),
    row("A phone", bridged, TARGET),
  ]);
}
