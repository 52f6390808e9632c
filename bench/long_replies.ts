// What opening a session with very long replies costs the bridge in memory, and the other phones in waiting.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { phoneAt, startBridge } from "./bridges.ts";
import { against, printTable } from "./figures.ts";
import { deltaOf, takeFrames } from "./reading.ts";
import { startRealDsh } from "./real_dsh.ts";
import { timed } from "./rounds.ts";
import { StampedStream } from "./stamped_stream.ts";
import { storeRepeatedTurn } from "./stored_sessions.ts";
import { peakResidentBytes } from "./usage.ts";

const REPLIES = 30;
const TOKENS = 15_000;
const PING_EVERY_MS = 5;
const TARGETS = { megabytes: 200, stallMs: 100 };

/** On the real DSH, which has loaded the session or has not. Each time both programs are new. */
export async function longReplies() {
  await using stored = new AsyncDisposableStack();
  const turn = { prompt: "Write", steps: [{ text: " ab".repeat(TOKENS), calls: [] }] };
  const { root, sessionId } = await storeRepeatedTurn(stored, turn, REPLIES);
  const rows = [];
  for (const state of ["Not loaded", "Loaded"]) {
    await using parts = new AsyncDisposableStack();
    const dsh = await startRealDsh(parts, root);
    if (state === "Loaded") await dsh.call("session.rename", { sessionId, title: "Long replies" });
    rows.push({ "In DSH": state, ...await measure(parts, dsh, sessionId) });
  }
  printTable(`Opening a session of ${REPLIES} replies with ${TOKENS} tokens each, while another phone is busy`, rows);
}

async function measure(parts, dsh, sessionId) {
  const otherId = await dsh.newSession();
  const bridge = await startBridge(parts, dsh.url);
  const connect = async (name) => parts.use(phoneAt(bridge.server.localUrl, await bridge.pairPhone(name))).connect();
  const [opener, pinger, watcher] = [await connect("Opens"), await connect("Pings"), await connect("Watches")];
  await watcher.open(otherId);
  const stream = new StampedStream({ perSecond: 100 });
  takeFrames(watcher, (frame) => stream.receive(deltaOf(frame)));

  let opened;
  const pongs = [];
  const tokens = await stream.play(dsh, otherId, async () => {
    await sleep(1000);
    const opening = timed(() => opener.open(sessionId, 60)).then((result) => opened = result);
    for (; !opened; await Promise.race([opening, sleep(PING_EVERY_MS)])) {
      pongs.push((await timed(pinger.sync.bind(pinger))).ms);
    }
  });
  assert.equal(opened.value.messages.at(-1).text.length, 3 * TOKENS);
  const megabytes = peakResidentBytes(bridge.server.pid) / 1e6;
  return {
    "Open, ms": opened.ms.toFixed(0),
    "KB sent": (JSON.stringify(opened.value).length / 1000).toFixed(0),
    "Peak MB": `${megabytes.toFixed(0)} (${against(megabytes, TARGETS.megabytes)})`,
    "Worst pong, ms": `${Math.max(...pongs).toFixed(0)} (${against(Math.max(...pongs), TARGETS.stallMs)})`,
    "Worst token, ms": `${tokens.max.toFixed(0)} (${against(tokens.max, TARGETS.stallMs)})`,
  };
}
