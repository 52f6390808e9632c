import assert from "node:assert/strict";
import { Inbox } from "../testkit/inbox.ts";
import { phoneAt, startBridge } from "./bridges.ts";
import { against, median, medianRatio, printTable } from "./figures.ts";
import { startSocketIo, startWs } from "./node_baselines.ts";
import { deltaOf, takeFrames } from "./reading.ts";
import { alternate, column } from "./rounds.ts";
import { startScriptedDsh } from "./scripted_dsh.ts";
import { chunkOf } from "./scripted_log.ts";
import { Seeded } from "./seeded.ts";
import { cpuMs } from "./usage.ts";
import { tokensOf } from "./work.ts";

const PHONES = 20;
const BURST = 10;
const TOKENS = 5000;
const ROUNDS = 5;
const TARGET = 0.5;
const SERVERS = { "Bridge": startBridgeServer, "ws on Node": startWs, "Socket.IO on Node": startSocketIo };

/**
 * Each server reads tokens from a DSH socket of its own, and passes them to its phones without TLS. A burst is one
 * write, and the next waits until every phone has it, so that no server gains by falling behind.
 */
export async function frameCpu() {
  await using parts = new AsyncDisposableStack();
  const tokens = tokensOf(new Seeded(1).paragraph(TOKENS, TOKENS)).slice(0, TOKENS);
  const contenders = {};
  for (const [name, start] of Object.entries(SERVERS)) contenders[name] = await prepare(parts, start, tokens);

  await alternate(1, contenders);
  const results = await alternate(ROUNDS, contenders);
  const isMerged = column(results.Bridge, "frames").some((frames) => frames < PHONES * TOKENS);
  printTable(
    `Server CPU, ${PHONES} phones, bursts of ${BURST}: medians of ${ROUNDS} rounds of ${TOKENS} tokens`,
    Object.entries(results).map(([name, rounds]) => {
      const ratio = (field) => medianRatio(column(results.Bridge, field), column(rounds, field));
      const cells = (unit, field) => ({
        [`µs per ${unit}`]: median(column(rounds, field)).toFixed(1),
        [`Bridge's ratio per ${unit}`]: ratio(field).toFixed(2),
      });
      return {
        Server: name,
        Frames: median(column(rounds, "frames")),
        ...isMerged && cells("token", "perToken"),
        ...cells("frame", "perFrame"),
        Target: name === "Bridge" ? "" : against(ratio("perFrame"), TARGET),
      };
    }),
  );
}

/** Starts a server with its DSH and its phones, and returns a function that plays one round. */
async function prepare(parts, start, tokens) {
  const dsh = await startScriptedDsh(parts, 1);
  const [sessionId] = dsh.sessionIds;
  const { pid, connect } = await start(parts, dsh.url, sessionId);
  const texts = Array(PHONES).fill("");
  const bursts = new Inbox();
  let [frames, lettersDue] = [0, 0];
  for (const phone of texts.keys()) {
    await connect((frame) => {
      const text = deltaOf(frame);
      if (text === undefined) return;
      frames++;
      texts[phone] += text;
      if ((lettersDue -= text.length) === 0) bursts.put(frames);
    });
  }

  return async () => {
    texts.fill("");
    frames = 0;
    const before = await cpuMs(pid);
    for (let at = 0; at < tokens.length; at += BURST) {
      const burst = tokens.slice(at, at + BURST);
      lettersDue = burst.join("").length * PHONES;
      dsh.emit(sessionId, "assistant/chunk", ...burst.map(chunkOf));
      await bursts.take(() => true, "a whole burst");
    }
    const microseconds = (await cpuMs(pid) - before) * 1000;
    for (const text of texts) assert.equal(text, tokens.join(""));
    return { frames, perFrame: microseconds / frames, perToken: microseconds / (PHONES * tokens.length) };
  };
}

async function startBridgeServer(parts, dshUrl, sessionId) {
  const { server, pairPhone } = await startBridge(parts, dshUrl);
  async function connect(onFrame) {
    const socket = await parts.use(phoneAt(server.localUrl, await pairPhone("Bench"))).connect();
    await socket.open(sessionId);
    takeFrames(socket, onFrame);
  }
  return { pid: server.pid, connect };
}
