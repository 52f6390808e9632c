// How long an approval, the ack of its answer and a pong take on a poor link that many streaming replies share.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "../testkit/inbox.ts";
import { startPoorLink } from "../testkit/net/poor_link.ts";
import { phoneAt, startBridge } from "./bridges.ts";
import { against, median, printTable } from "./figures.ts";
import { LINK } from "./link_time.ts";
import { timed } from "./rounds.ts";
import { startScriptedDsh } from "./scripted_dsh.ts";
import { chunkOf } from "./scripted_log.ts";

const SESSIONS = 16;
const TOKENS_PER_SECOND = [30, 50];
const SECONDS = 30;
/** A reply ends after about this many tokens. Its final message then has its whole text again. */
const REPLY_TOKENS = 500;
const PROBE_EVERY_MS = 700;
const TARGET_SECONDS = 1;
const FORMS = { "Delta events": {}, Streams: { assistantStream: true } };

export async function busyLink() {
  const rows = [];
  for (const perSecond of TOKENS_PER_SECOND) {
    for (const [form, proof] of Object.entries(FORMS)) {
      rows.push({ Form: form, "Tokens a second": perSecond, ...await measure(proof, perSecond) });
    }
  }
  printTable(
    `Seconds of waiting, median and worst, while ${SESSIONS} open sessions stream for ${SECONDS} s at ` +
      `${LINK.bytesPerSecond / 1000} KB/s and ${LINK.roundTripMs} ms round trip`,
    rows,
  );
}

/** Over TLS, without compression. Fails unless every token arrives, once and in order. */
async function measure(proof, perSecond) {
  await using parts = new AsyncDisposableStack();
  const dsh = await startScriptedDsh(parts, SESSIONS);
  const bridge = await startBridge(parts, dsh.url);
  const link = parts.use(await startPoorLink(bridge.server.url, LINK));
  const socket = await parts.use(phoneAt(link.url, await bridge.pairPhone("Bench"))).connect(proof);
  await Promise.all(dsh.sessionIds.map((id) => socket.open(id)));

  let isStreaming = true;
  const streaming = stream(dsh, perSecond).finally(() => isStreaming = false);
  const probes = [];
  for (; isStreaming; await sleep(PROBE_EVERY_MS)) probes.push(probe(dsh, socket));
  const [text, waits] = await Promise.all([streaming, Promise.all(probes)]);
  const deltas = () => [...socket.got("s2c.session.event"), ...socket.got("s2c.session.delta")];
  const textOf = (id) =>
    deltas().filter(({ sessionId, kind }) => sessionId === id && kind === "message.delta")
      .map((delta) => (delta.data ?? delta).text).join("");
  await eventually(() => dsh.sessionIds.every((id) => textOf(id).length >= text.length));
  for (const id of dsh.sessionIds) assert.equal(textOf(id), text);

  const seconds = Object.entries(waits[0]).map(([name]) => [name, waits.map((wait) => wait[name] / 1000)]);
  return {
    ...Object.fromEntries(
      seconds.map(([name, all]) => [name, `${median(all).toFixed(2)}; ${Math.max(...all).toFixed(2)}`]),
    ),
    "KB of text": (text.length * SESSIONS / 1000).toFixed(0),
    "KB down": (link.bytesDown / 1000).toFixed(0),
    Target: against(Math.max(...seconds.flatMap(([, all]) => all)), TARGET_SECONDS),
  };
}

/** Returns the text that each session has streamed. Their replies end at different times. */
async function stream(dsh, perSecond) {
  const began = performance.now();
  const tokens = Array.from({ length: SECONDS * perSecond }, (_, number) => ` ${number}`.padEnd(8, "x"));
  for (const [number, token] of tokens.entries()) {
    await sleep(Math.max(0, began + number * 1000 / perSecond - performance.now()));
    for (const [index, id] of dsh.sessionIds.entries()) {
      dsh.emit(id, "assistant/chunk", chunkOf(token));
      if ((number + index * 31) % REPLY_TOKENS < REPLY_TOKENS - 1) continue;
      const text = tokens.slice(Math.max(0, number + 1 - REPLY_TOKENS), number + 1).join("");
      dsh.emit(id, "assistant/message", { message: { role: "assistant", content: [{ type: "text", text }] } });
    }
  }
  return tokens.join("");
}

async function probe(dsh, socket) {
  const [sessionId] = dsh.sessionIds;
  const approvalId = crypto.randomUUID();
  const pong = timed(() => socket.sync());
  const approval = timed(() =>
    socket.next("s2c.pending.approval", (card) => JSON.stringify(card).includes(approvalId))
  );
  dsh.push({ type: "approval/requested", sessionId, approvalId, toolName: "bash", reason: approvalId });
  const { ms, value: { requestId } } = await approval;
  const ack = await timed(() => socket.ask("c2s.approval.respond", { requestId, decision: "allow" }, "s2c.ack"));
  const list = await timed(() => socket.ask("c2s.pending.list", {}, "s2c.pending.snapshot"));
  return { Approval: ms, Ack: ack.ms, Pong: (await pong).ms, "Pending list": list.ms };
}
