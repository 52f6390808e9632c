// Bytes on a socket, for what an HTTP or WebSocket library would refuse to send. Only ever to loopback.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { connect } from "node:net";
import { eventually } from "../../testkit/inbox.ts";

export const [KIB, MIB] = [2 ** 10, 2 ** 20];

export const UPGRADE = {
  connection: "Upgrade, close",
  upgrade: "websocket",
  "sec-websocket-version": "13",
  "sec-websocket-key": "AAAAAAAAAAAAAAAAAAAAAA==",
};

export function head(method, path, headers) {
  const lines = Object.entries({ host: "127.0.0.1", ...headers }).map(([name, value]) => `${name}: ${value}\r\n`);
  return `${method} ${path} HTTP/1.1\r\n${lines.join("")}\r\n`;
}

/** `to` is a URL, of which only the port counts, or the path of a Unix socket. */
export function openRaw(to) {
  const socket = to.startsWith("http") ? connect(new URL(to).port, "127.0.0.1") : connect(to);
  let received = "";
  socket.on("error", () => {}).on("data", (data) => received += data);
  return {
    socket,
    write: (data) => new Promise((resolve) => socket.write(data, resolve)),
    /** Resolves to all that was received. */
    closed: new Promise((resolve) => socket.on("close", () => resolve(received))),
    status: () => eventually(() => statusIn(received)),
    [Symbol.dispose]: () => socket.destroy(),
  };
}

export const statusIn = (reply) => Number(/^HTTP\/1\.1 (\d+)/.exec(reply)?.[1]);

/** One request, and its `{status, text, body}`. */
export async function exchange(to, { method = "POST", path, headers, body = "" }) {
  using raw = openRaw(to);
  const usual = { connection: "close", "content-type": "application/json", "content-length": Buffer.byteLength(body) };
  raw.socket.on("data", (data) => statusIn(String(data)) === 101 && raw.socket.destroy());
  raw.write(Buffer.concat([Buffer.from(head(method, path, { ...usual, ...headers })), Buffer.from(body)]));
  const reply = await raw.closed;
  const text = reply.slice(reply.indexOf("\r\n\r\n") + 4);
  assert.doesNotMatch(text, /\bat .*\.[jt]s:\d|TypeError|RangeError/);
  return { status: statusIn(reply), text, body: text.startsWith("{") ? JSON.parse(text) : undefined };
}

export const repeated = (unit, count) => Buffer.alloc(Buffer.byteLength(unit) * count, unit);

/** Just under `bytes` of text. */
export function filled(bytes, [start, unit, end]) {
  const count = Math.floor((bytes - Buffer.byteLength(start + end)) / Buffer.byteLength(unit));
  return Buffer.concat([Buffer.from(start), repeated(unit, count), Buffer.from(end)]);
}

/** The start of a client's text frame, or of a further fragment. Its mask is zero, so the payload follows as it is. */
export function frameHead(length, { isFirst = true, isLast = true } = {}) {
  const bytes = Buffer.alloc(length < 126 ? 6 : 14);
  bytes[0] = (isLast ? 0x80 : 0) | (isFirst ? 1 : 0);
  bytes[1] = 0x80 | (length < 126 ? length : 127);
  if (length >= 126) bytes.writeUInt32BE(length, 6);
  return bytes;
}

/** Writes past the library of a `ws` client, and resolves when the bytes have left or cannot. */
export function writeTo({ ws }, ...parts) {
  return Promise.all(parts.map((part) => new Promise((resolve) => ws._socket.write(part, resolve))));
}

export const sendText = (peer, bytes) => writeTo(peer, frameHead(bytes.length), bytes);

/** Sends fragments of that size for as long as the socket is open. */
export async function sendEndlessly(peer, size) {
  const next = Buffer.concat([frameHead(size, { isFirst: false, isLast: false }), Buffer.alloc(size, "[")]);
  const batch = repeated(next, Math.ceil(64 * KIB / next.length));
  await writeTo(peer, frameHead(1, { isLast: false }), "[");
  while (peer.ws.readyState === peer.ws.OPEN) {
    await writeTo(peer, batch);
    await new Promise((resolve) => setTimeout(resolve));
  }
}
