// The base class of protocol v1's test phone, desktop and relay: a WebSocket that records frames, and lets a test wait
// for them. These test peers are written from the spec, and share no code with the bridge.
import { once } from "node:events";
import { WebSocket } from "ws";
import { Inbox } from "../inbox.ts";

let pings = 0;

/** Either end of a WebSocket that carries frames. It answers pings, unless `isMute` is set. */
export class Peer {
  isMute = false;
  #inbox = new Inbox();

  constructor(ws) {
    this.ws = ws;
    this.frames = this.#inbox.all;
    ws.on("error", () => {});
    ws.on("message", (data) => {
      const frame = JSON.parse(String(data));
      if (frame.t === "ping" && !this.isMute) this.send({ t: "pong", id: frame.id });
      this.#inbox.put(frame);
      this.onFrame?.(frame);
    });
    /** Resolves to the close code. */
    this.closed = new Promise((resolve) =>
      ws.on("close", (code) => {
        this.#inbox.end(`closed with ${code}`);
        resolve(code);
      })
    );
  }

  static async dial(url, headers) {
    const peer = new this(new WebSocket(url.replace(/^http/, "ws"), { headers, rejectUnauthorized: false }));
    await once(peer.ws, "open");
    return peer;
  }

  send(frame) {
    this.ws.send(typeof frame === "string" ? frame : JSON.stringify(frame));
  }

  next(t, test = (_) => true) {
    return this.#inbox.take((frame) => frame.t === t && test(frame), `a "${t}" frame with ${test}`);
  }

  got(t) {
    return this.frames.filter((frame) => frame.t === t);
  }

  /** The payload of the oldest such event that has not been taken. */
  async event(topic, test = (_) => true) {
    return (await this.next("evt", (frame) => frame.topic === topic && test(frame.payload, frame))).payload;
  }

  events(topic) {
    return this.got("evt").filter((frame) => frame.topic === topic).map(({ payload }) => payload);
  }

  /** Resolves when the other end has read all that was sent, and its answers so far have arrived. */
  async sync() {
    const id = `sync-${++pings}`;
    this.send({ t: "ping", id });
    await this.next("pong", (frame) => frame.id === id);
    await this.afterSync?.();
  }

  async [Symbol.asyncDispose]() {
    this.ws.terminate();
    await this.closed;
  }
}
