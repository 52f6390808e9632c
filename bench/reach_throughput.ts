// How fast bytes pass through the relay and through nginx: between a bridge and a phone, and between two bare sockets.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { randomBytes } from "node:crypto";
import { on, once } from "node:events";
import { writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { KIB, MIB } from "../src/runtime/bytes.ts";
import { fileClient } from "../testkit/bridge/file_lab.ts";
import { DOMAIN } from "../testkit/bridge/reach_lab.ts";
import { eventually } from "../testkit/inbox.ts";
import { realClientHello } from "../testkit/net/client_hello.ts";
import { median, medianRatio, printTable } from "./figures.ts";
import { linkComputer, startStreamProxy } from "./reach_paths.ts";
import { alternate, column, timed } from "./rounds.ts";
import { cpuMs } from "./usage.ts";

/** The largest file that the bridge serves, and its largest chunk. */
const [FILE_BYTES, CHUNK_BYTES] = [32 * MIB, 256 * KIB];
const DOWNLOAD = { requests: 1024, atOnce: 8 };
const UPLOAD = { requests: 32, atOnce: 2, bytes: 4 * MIB };
const BARE_BYTES = 1024 * MIB;
const ROUNDS = 5;
const TARGET = 0.5;

/** Each of `paths` has its `phone`, and the `pid` of its proxy if it has one. */
export async function bridgeThroughput(paths, dsh) {
  writeFileSync(join(dsh.project, "large.bin"), randomBytes(FILE_BYTES));
  const sessionId = await dsh.newSession();

  // The file is read over and over. Its first chunk is left out, since the bridge keeps that one small.
  await compare("Download from the bridge", paths, TARGET, async ({ phone }, measure) => {
    const socket = await phone.connect();
    await eventually(async () => (await socket.list()).some(({ id }) => id === sessionId));
    const { transferId } = await (await fileClient(socket, sessionId)).open("large.bin");
    const offsetOf = (number) => (1 + number % (FILE_BYTES / CHUNK_BYTES - 1)) * CHUNK_BYTES;
    const send = (number) =>
      socket.send("c2s.file.read", { sessionId, transferId, offset: offsetOf(number), binary: true }, String(number));
    const bytesOf = (data, isBinary) => isBinary ? data.length - 5 - data.readUInt32BE(1) : 0;
    const figures = await measure(() => pipeline(socket, DOWNLOAD, send, bytesOf));
    await socket.drop();
    return figures;
  });

  // A real attachment would measure DSH, which decodes and stores it.
  const ping = Buffer.from(JSON.stringify({ v: 2, type: "c2s.ping", payload: { padding: "A".repeat(UPLOAD.bytes) } }));
  await compare("Upload to the bridge", paths, TARGET, async ({ phone }, measure) => {
    const socket = await phone.connect();
    const send = () => socket.ws.send(ping, { binary: false });
    const bytesOf = (data) => JSON.parse(data).type === "s2c.pong" ? ping.length : 0;
    const figures = await measure(() => pipeline(socket, UPLOAD, send, bytesOf));
    await socket.drop();
    return figures;
  });
}

/**
 * Keeps `atOnce` requests in flight, and returns the bytes that were carried. `bytesOf` is 0 for a frame that answers
 * none. The frames are taken from the test phone, which would keep them all.
 */
async function pipeline({ ws }, { requests, atOnce }, send, bytesOf) {
  const frames = on(ws.removeAllListeners("message"), "message", { close: ["close"] });
  let [sent, answered, total] = [0, 0, 0];
  while (sent < atOnce) send(sent++);
  for await (const [data, isBinary] of frames) {
    assert(isBinary || !data.includes('"s2c.error"'), isBinary ? "" : String(data));
    const bytes = bytesOf(data, isBinary);
    if (bytes === 0) continue;
    total += bytes;
    if (++answered === requests) return total;
    if (sent < requests) send(sent++);
  }
  assert.fail("The socket closed");
}

/**
 * TLS and framing at the two ends take most of the time of a real transfer, which hides the proxy's own cost. Here the
 * ends do no more than send a ClientHello, write and count.
 */
export async function bareThroughput(lab) {
  await using parts = new AsyncDisposableStack();
  const block = Buffer.alloc(MIB);
  async function pour(stream) {
    stream.on("error", () => {}).resume();
    for (let bytes = 0; bytes < BARE_BYTES; bytes += MIB) await new Promise((done) => stream.write(block, done));
    stream.end();
  }
  const { joinUrl, label } = await lab.issue();
  await linkComputer(parts, joinUrl, pour);
  const port = await listenWith(parts, pour);
  const nginx = await startStreamProxy(parts, port);
  const hello = await realClientHello({ servername: `${label}.${DOMAIN}` });
  const paths = { Direct: { port }, nginx, Relay: { port: Number(lab.relay.port), pid: lab.relay.server.pid } };
  await compare("Download between bare sockets", paths, undefined, ({ port }, measure) =>
    measure(async () => {
      const socket = connect(port, "127.0.0.1").resume();
      socket.write(hello);
      await once(socket, "end");
      assert.equal(socket.bytesRead, BARE_BYTES);
      return BARE_BYTES;
    }));
}

async function listenWith(parts, onSocket) {
  const server = parts.adopt(createServer({ noDelay: true }, onSocket), (server) => void server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

/** `transfer(path, measure)` returns the result of `measure(work)`, where `work` resolves to the bytes it has carried. */
async function compare(title, paths, least, transfer) {
  const measureWith = (pid) => async (work) => {
    const cpuBefore = pid && await cpuMs(pid);
    const { ms, value: bytes } = await timed(work);
    return { bytes, rate: bytes / ms / 1000, cpu: pid && (await cpuMs(pid) - cpuBefore) / bytes * 1e6 };
  };
  const contenders = Object.fromEntries(
    Object.entries(paths).map(([name, path]) => [name, () => transfer(path, measureWith(path.pid))]),
  );
  await alternate(1, contenders);
  const results = await alternate(ROUNDS, contenders);
  printTable(
    `${title}: medians of ${ROUNDS} rounds of ${(median(column(results.Relay, "bytes")) / 1e6).toFixed(0)} MB`,
    Object.entries(results).map(([name, rounds]) => {
      const ratio = medianRatio(column(rounds, "rate"), column(results.nginx, "rate"));
      return {
        Path: name,
        "MB/s": median(column(rounds, "rate")).toFixed(0),
        "Proxy's CPU, s per GB": median(column(rounds, "cpu"))?.toFixed(2) ?? "",
        Ratio: ratio.toFixed(2),
        Target: least && name === "Relay" ? `${least} or more: ${ratio >= least ? "met" : "missed"}` : "",
      };
    }),
  );
}
