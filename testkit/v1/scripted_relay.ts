// For tests of the bridge's protocol v1 connector: starts a bridge that is attached to a fake relay, whose every frame
// the test controls.
import { once } from "node:events";
import { WebSocketServer } from "ws";
import { startLab } from "../bridge/lab.ts";
import { Inbox } from "../inbox.ts";
import { Peer } from "./peer.ts";

let requests = 0;

/** The relay's end of one link, which does only what a test tells it to. */
class RelayEnd extends Peer {
  async welcome(more) {
    this.hello = await this.next("hello");
    this.send({ t: "welcome", v: 1, deviceId: this.hello.deviceId, serverTime: 1, ...more });
    await this.sync();
    return this;
  }

  /** Returns the request's id. */
  start(op, args, more) {
    const id = `r${++requests}`;
    this.send({ t: "req", id, op, args, ...more });
    return id;
  }

  /** The first `res` or `stream` frame for that id that has not been taken. */
  reply(id, t = "res") {
    return this.next(t, (frame) => frame.id === id);
  }

  /** The value, or the code of the error. */
  async op(op, args) {
    const { ok, value, error } = await this.reply(this.start(op, args), op === "session.follow" ? "stream" : "res");
    return ok ? value : error?.code;
  }

  subscribe(id, topics, args) {
    this.send({ t: "sub", id, topics, args });
    return this.sync();
  }
}

/** The bridge of `startLab`, attached to a scripted relay as `lab.link`. */
export async function startConnectorLab({ relay, ...options } = {}) {
  await using parts = new AsyncDisposableStack();
  const server = parts.adopt(new WebSocketServer({ host: "127.0.0.1", port: 0 }), (server) => server.close());
  await once(server, "listening");
  const dials = new Inbox();
  server.on("connection", (ws, request) => dials.put(Object.assign(new RelayEnd(ws), { request })));
  parts.defer(() => Promise.all(dials.all.map((end) => end[Symbol.asyncDispose]())));
  const url = new URL(`ws://127.0.0.1:${server.address().port}/api/v1/attach`);
  const settings = { url, token: "the-token", deviceId: "home", deviceName: "Home PC", allowedSessions: [], ...relay };
  const lab = parts.use(await startLab({ ...options, relay: settings }));
  const status = async () => (await lab.admin.status()).relay;
  const dialled = () => dials.take(() => true, "a connection");
  const link = await (await dialled()).welcome();
  const running = parts.move();
  const more = { link, status, dialled, dials: dials.all, [Symbol.asyncDispose]: () => running.disposeAsync() };
  return Object.assign(Object.create(lab), more);
}
