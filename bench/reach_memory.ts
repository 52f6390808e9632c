import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocket, WebSocketServer } from "ws";
import { callAdmin } from "../src/daemon/admin/socket.ts";
import { listen } from "../src/net/listener.ts";
import { startReachLab } from "../testkit/bridge/reach_lab.ts";
import { newTlsIdentity } from "../testkit/net/certificate.ts";
import { lookup } from "../testkit/v2/phone.ts";
import { against, printTable } from "./figures.ts";
import { addressAt, linkComputer, startStreamProxy } from "./reach_paths.ts";
import { residentBytes } from "./usage.ts";

/** Each takes three descriptors in the relay, and three in this process. */
const COMPUTERS = 3000;
const AT_ONCE = 50;
/** What a phone loads before it falls idle: about a list of sessions and the tail of one. */
const GREETING = randomBytes(50_000);
/** As the apps do. The relay would close a silent stream. */
const PHONE_PING_MS = 25_000;
/** A new process has shrunk by then. */
const SETTLE_MS = 35_000;
/** Past two heartbeats of each phone and each computer. No collection of garbage is forced. */
const IDLE_MS = 55_000;
/** The buffer is nginx's default. */
const NGINX_OPTIONS = { buffer: "16k", connections: 2 * (COMPUTERS + AT_ONCE) };
const TARGET_KB = 60;

/**
 * How much each proxy grows, from when it knows no computer to when all have had an idle phone for a while. The relay
 * holds more just after they have connected. About a third of its figure is the TLS of the computer's link.
 */
export async function reachMemory() {
  await using parts = new AsyncDisposableStack();
  const { relay, root } = parts.use(await startReachLab({ ca: false }));
  const computer = await startComputer(parts);
  const nginx = await startStreamProxy(parts, computer.port, NGINX_OPTIONS);
  const nginxBefore = await residentBytes(nginx.pid);
  // Making its first key and issuing tokens leave the relay with spare memory, which would hide some of the growth.
  const restart = () => relay.server.stop().then(() => relay.start());
  await restart();
  await sleep(SETTLE_MS);
  const relayBefore = await residentBytes(relay.server.pid);
  const store = join(root, "relay", "relay");
  const issued = [];
  while (issued.length < COMPUTERS) {
    issued.push(await callAdmin(store, "issueConnector", { name: "Bench" }));
  }
  await restart();

  const nginxAfter = await withIdlePhones(issued, nginx.port, () => residentBytes(nginx.pid));
  await forEach(issued, ({ joinUrl }) => linkComputer(parts, joinUrl, computer.accept));
  const relayAfter = await withIdlePhones(issued, relay.port, async () => {
    const bytes = await residentBytes(relay.server.pid);
    assert.equal(await relay.metric("streams"), COMPUTERS);
    assert.doesNotMatch(relay.server.output.stderr, /has gone/);
    return bytes;
  });

  const row = (name, before, after, target) => {
    const each = (after - before) / COMPUTERS / 1000;
    const sizes = { "MB before": (before / 1e6).toFixed(0), "MB after": (after / 1e6).toFixed(0) };
    return { Process: name, ...sizes, "KB each": each.toFixed(1), Target: against(each, target) };
  };
  printTable(`Memory with ${COMPUTERS} computers that each have an idle phone`, [
    row("nginx, which holds no link to a computer", nginxBefore, nginxAfter),
    row("Relay", relayBefore, relayAfter, TARGET_KB),
  ]);
}

/** One TLS server that stands for every computer's. It greets a WebSocket, and answers its pings. */
async function startComputer(parts) {
  const sockets = new WebSocketServer({ noServer: true });
  const upgrade = ({ request, stream, head }) =>
    sockets.handleUpgrade(request, stream, head, (ws) => ws.on("error", () => {}).send(GREETING));
  const server = await listen({ upgrade }, { host: "127.0.0.1", port: 0, tls: await newTlsIdentity() });
  return parts.adopt(server, () => server.close());
}

/** Connects a phone to each computer through `port`, lets them idle, and returns the result of `read`. */
async function withIdlePhones(issued, port, read) {
  using phones = new DisposableStack();
  const answering = new Set();
  await forEach(issued, async ({ label }) => {
    const ws = new WebSocket(addressAt(port, label), { rejectUnauthorized: false, lookup }).on("error", () => {});
    ws.on("pong", () => answering.add(ws)).on("close", () => answering.delete(ws));
    phones.defer(() => ws.terminate());
    await once(ws, "message");
    phones.adopt(setInterval(() => ws.ping(), PHONE_PING_MS), clearInterval);
  });
  await sleep(IDLE_MS);
  assert.equal(answering.size, COMPUTERS);
  return await read();
}

async function forEach(items, work) {
  const queue = items.values();
  await Promise.all(Array.from({ length: AT_ONCE }, async () => {
    for (const item of queue) await work(item);
  }));
}
