// A test phone for protocol v1, which uses a relay's HTTP API, streams and events socket as the DSH Remote app does.
// Also has assertions on the relay's replies.
import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { Inbox } from "../inbox.ts";
import { call } from "../v2/phone.ts";
import { Peer } from "./peer.ts";

export const FOLLOW = {
  op: "session.follow",
  args: { address: { kind: "session", sessionId: "s1" }, maxMessages: 40 },
};

/** The status and code of an error, which must have the spec's envelope. */
export function refusal({ status, body }) {
  assert.deepEqual([body.ok, Object.keys(body), typeof body.error?.message], [false, ["ok", "error"], "string"]);
  return `${status} ${body.error.code}`;
}

export function valueOf({ status, body }) {
  assert.deepEqual([status, body.ok], [200, true], JSON.stringify(body));
  return body.value;
}

export class EventsSocket extends Peer {
  /** Returns the `ack` or the `error`. */
  async subscribe(id, deviceId, topics, args = {}) {
    this.send({ t: "sub", id, deviceId, topics, args });
    const before = this.frames.length;
    await this.sync();
    return this.frames.slice(before).find((frame) => frame.id === id);
  }
}

/** `address()` gives the relay's current URL, which can change when a test restarts the relay. */
export class App {
  #parts = new AsyncDisposableStack();

  constructor(address, { deviceToken, deviceId }) {
    this.address = address;
    this.id = deviceId;
    this.token = deviceToken;
    this.headers = { authorization: `Bearer ${deviceToken}` };
  }

  request(path, body) {
    return call(`${this.address()}/api/v1${path}`, { body, headers: this.headers });
  }

  get(path) {
    return this.request(path).then(valueOf);
  }

  op(desktopId, op, args) {
    return this.request(`/devices/${desktopId}/op`, { op, args });
  }

  decide(askId, decision, answers) {
    return this.request(`/approvals/${askId}`, { decision, answers });
  }

  async askIds() {
    return (await this.get("/approvals")).items.map(({ askId }) => askId);
  }

  async connect(url = this.address()) {
    const socket = this.#parts.use(await EventsSocket.dial(`${url}/api/v1/events`, this.headers));
    socket.ready = await socket.next("ready");
    return socket;
  }

  /** Gives `{status, body}` for a refusal, and otherwise the stream. */
  async follow(desktopId, body = FOLLOW, url = this.address()) {
    const options = { method: "POST", headers: this.headers, agent: false, rejectUnauthorized: false };
    const request = (url.startsWith("https") ? https : http)
      .request(`${url}/api/v1/devices/${desktopId}/stream`, options).end(JSON.stringify(body));
    this.#parts.defer(() => void request.destroy());
    const [response] = await once(request, "response");
    request.on("error", () => {});
    const { statusCode: status, headers } = response;
    if (status !== 200) return { status, body: JSON.parse(await text(response)) };
    const inbox = new Inbox();
    let rest = "";
    response.on("error", () => {}).setEncoding("utf8").on("data", (more) => {
      const records = (rest + more).split("\n\n");
      rest = records.pop();
      for (const record of records) {
        const [, event, data] = /^event: (\w+)\ndata: ([^\r\n]*)$/.exec(record) ?? [];
        inbox.put(event ? { event, data: JSON.parse(data) } : { event: record.startsWith(":") ? "comment" : record });
      }
    });
    return {
      status,
      headers,
      records: inbox.all,
      next: async (name, test = (_) => true) =>
        (await inbox.take(({ event, data }) => event === name && test(data))).data,
      closed: new Promise((resolve) => response.on("close", () => resolve(inbox.end("the stream closed")))),
      leave: () => request.destroy(),
    };
  }

  [Symbol.asyncDispose]() {
    return this.#parts.disposeAsync();
  }
}
