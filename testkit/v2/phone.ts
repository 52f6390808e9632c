// A phone for tests: a client of protocol v2 that is written from the spec and shares no code with the bridge. It
// records every frame, and checks the rules that hold for all frames.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { createHash, createPublicKey, generateKeyPairSync, sign, X509Certificate } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { inflateRawSync } from "node:zlib";
import { WebSocket } from "ws";
import { Inbox } from "../inbox.ts";

const b64 = (data) => Buffer.from(data).toString("base64url");
const hash = (data) => createHash("sha256").update(data).digest("base64url");

/** Every name in a test leads to loopback, and no DNS server is asked. */
export function lookup(_name, { all }, done) {
  queueMicrotask(() => all ? done(null, [{ address: "127.0.0.1", family: 4 }]) : done(null, "127.0.0.1", 4));
}

export function pinOf(socket) {
  const { publicKey } = new X509Certificate(socket.getPeerCertificate().raw);
  return `sha256:${hash(publicKey.export({ type: "spki", format: "der" }))}`;
}

export function sendId(ms = Date.now()) {
  return `${ms}-${crypto.randomUUID()}`;
}

/** One HTTP request. An object `body` goes as JSON. `more` are options of the connection. */
export async function call(url, { body, method = body ? "POST" : "GET", headers, ...more } = {}) {
  const options = { method, headers: { "content-type": "application/json", ...headers }, rejectUnauthorized: false };
  const request = (url.startsWith("https") ? https : http).request(url, { ...options, lookup, agent: false, ...more });
  request.end(typeof body === "object" ? JSON.stringify(body) : body);
  const [response] = await once(request, "response");
  const pin = url.startsWith("https") ? pinOf(response.socket) : undefined;
  return { status: response.statusCode, headers: response.headers, pin, body: JSON.parse(await text(response)) };
}

export class Phone {
  #sockets = [];

  /** `address()` is where the bridge listens now. */
  constructor(address, name = "Test phone", key = generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey) {
    this.address = address;
    this.name = name;
    this.key = key;
    this.publicKey = createPublicKey(key).export({ type: "spki", format: "der" }).subarray(-65);
    this.id = hash(this.publicKey);
  }

  pair(code, fields = {}, headers = {}) {
    const body = { v: 2, code, publicKey: b64(this.publicKey), deviceName: this.name, appVersion: "1.0", ...fields };
    return call(`${this.address()}/phone/pair`, { body, headers });
  }

  proof(challenge, fields = {}) {
    const proof = { ...challenge, deviceId: this.id, deviceName: this.name, appVersion: "1.0", ...fields };
    const signed = `deeppilot-auth-v2\ndevice-id:${b64(proof.deviceId)}\nnonce:${proof.nonce}\n` +
      `audience:${b64(proof.audience)}\nissued-at:${proof.issuedAt}\nexpires-at:${proof.expiresAt}\n` +
      `device-name:${b64(proof.deviceName)}\napp-version:${b64(proof.appVersion)}\n` +
      `resume-cursor:${proof.resumeCursor ?? "-"}`;
    return { ...proof, signature: b64(sign("sha256", Buffer.from(signed), this.key)) };
  }

  /** A socket that has its `challenge`. */
  async dial({ path = "/phone?at=test", ...options } = {}) {
    const socket = new PhoneSocket(this.address() + path, options);
    this.#sockets.push(socket);
    await once(socket.ws, "open");
    socket.challenge = await socket.next("s2c.auth.challenge");
    return socket;
  }

  /** A socket that has its `welcome`. `fields` go into the proof. */
  async connect(fields = {}, socketOptions) {
    const socket = await this.dial(socketOptions);
    socket.send("c2s.auth.prove", this.proof(socket.challenge, fields));
    socket.welcome = await socket.next("s2c.welcome");
    return socket;
  }

  /** Fails if any frame broke a rule that holds for all of them. */
  async [Symbol.asyncDispose]() {
    await Promise.all(this.#sockets.map((socket) => socket.drop()));
    for (const socket of this.#sockets) assert.deepEqual(socket.violations, []);
  }
}

class PhoneSocket {
  violations = [];
  maxFrameBytes = 1024 * 1024;
  #inbox = new Inbox();
  #highestSeq = -1;
  /** The binary formats that were asked for. */
  #formats = new Set();

  constructor(url, options) {
    this.ws = new WebSocket(url, { rejectUnauthorized: false, lookup, ...options });
    this.ws.on("upgrade", (response) => this.stream = response.socket).on("error", () => {});
    this.ws.on("message", (data, isBinary) => {
      const { json, body } = isBinary ? this.#unpack(data) : { json: data };
      // Not enumerable, so that frames compare by their envelopes.
      const frame = Object.defineProperties(JSON.parse(json), { body: { value: body }, bytes: { value: data.length } });
      if (frame.v !== 2) this.violations.push(`${frame.type} is not a v2 frame`);
      if (json.length > this.maxFrameBytes) this.violations.push(`${frame.type} takes ${json.length} bytes`);
      if (frame.seq <= this.#highestSeq) this.violations.push(`${frame.type} is out of order`);
      this.#highestSeq = frame.seq ?? this.#highestSeq;
      this.#inbox.put(frame);
    });
    const heartbeat = setInterval(() => this.ws.readyState === WebSocket.OPEN && this.ws.ping(), 25_000);
    this.ws.on("close", (code) => {
      clearInterval(heartbeat);
      this.#inbox.end(`closed with ${code}`);
    });
    /** Resolves to the close code and reason. */
    this.closed = new Promise((resolve) => this.ws.on("close", (code, reason) => resolve([code, String(reason)])));
  }

  #unpack(data) {
    if (!this.#formats.has(data[0])) this.violations.push(`A binary frame of format ${data[0]} was not asked for`);
    if (data[0] === 2) return { json: inflateRawSync(data.subarray(1)) };
    const end = 5 + data.readUInt32BE(1);
    return { json: data.subarray(5, end), body: data.subarray(end) };
  }

  /** Each has `bytes`, its size as it was sent, and a binary chunk has its `body`. */
  get frames() {
    return this.#inbox.all;
  }

  /** What the apps save: the highest seq, or the welcome's cursor if the connection was not resumed. */
  get cursor() {
    return Math.max(this.#highestSeq, this.welcome.resumed ? -1 : this.welcome.cursor);
  }

  /** The payloads of one type so far. */
  got(type) {
    return this.frames.filter((frame) => frame.type === type).map(({ payload }) => payload);
  }

  send(type, payload, id) {
    if (payload?.binary === true) this.#formats.add(1);
    if (payload?.acceptEncoding?.includes?.("deflate-raw")) this.#formats.add(2);
    this.ws.send(JSON.stringify({ v: 2, type, id, ts: Date.now(), payload }));
  }

  /** The whole frame that answers. */
  request(type, payload) {
    const id = crypto.randomUUID();
    this.send(type, payload, id);
    return this.#inbox.take((frame) => frame.id === id && !frame.type.endsWith(".chunk"), `an answer to ${type}`);
  }

  /** The receipt of a request that is answered in chunks, with their `data` put together. */
  async download(type, payload) {
    const { id, type: replyType, payload: receipt } = await this.request(type, payload);
    assert.equal(replyType, "s2c.ack", JSON.stringify(receipt));
    const chunks = this.frames.filter((frame) => frame.id === id && frame.type === `s2c${type.slice(3)}.chunk`);
    assert.deepEqual(chunks.map(({ payload }) => payload.index), [...Array(receipt.chunks).keys()]);
    const data = Buffer.concat(
      chunks.map((chunk) => payload.binary ? chunk.body : Buffer.from(chunk.payload.data, "base64")),
    );
    assert.equal(data.length, receipt.bytes);
    return { ...receipt, data };
  }

  /** The payload of an answer that must have `replyType`. */
  async ask(type, payload, replyType = "s2c.ack") {
    const reply = await this.request(type, payload);
    assert.equal(reply.type, replyType, `${type} got ${JSON.stringify(reply).slice(0, 500)}`);
    return reply.payload;
  }

  /** The error code of a request that must fail. */
  async refusal(type, payload) {
    return (await this.ask(type, payload, "s2c.error")).code;
  }

  async next(type, test = (_) => true) {
    return (await this.#inbox.take((frame) => frame.type === type && test(frame.payload), `${type} ${test}`)).payload;
  }

  event(sessionId, kind, test = (_) => true) {
    return this.next("s2c.session.event", (p) => p.sessionId === sessionId && p.kind === kind && test(p.data));
  }

  /** The next summary of a session that a delta brings. */
  async summary(sessionId, test = (_) => true) {
    const find = ({ upserted }) => upserted.find((summary) => summary.id === sessionId && test(summary));
    return find(await this.next("s2c.sessions.delta", find));
  }

  open(sessionId, tailCount, sinceSeq) {
    return this.ask("c2s.session.open", { sessionId, tailCount, sinceSeq }, "s2c.session.tail");
  }

  async list() {
    return (await this.ask("c2s.sessions.list", {}, "s2c.sessions.snapshot")).sessions;
  }

  pending() {
    return this.ask("c2s.pending.list", {}, "s2c.pending.snapshot");
  }

  /** Once this resolves, everything that the bridge sent before it has arrived. */
  sync() {
    return this.ask("c2s.ping", {}, "s2c.pong");
  }

  /** Cuts the link without a close frame. */
  drop() {
    this.ws.terminate();
    return this.closed;
  }
}
