// The front's connection to the real DSH 0.1.0 behind it, over the Proxy API.
import { once } from "node:events";
import { request } from "node:http";
import { buffer, json } from "node:stream/consumers";
import { WebSocket } from "ws";
import { prefixed } from "./errors.ts";

export class Upstream {
  #origin;
  #sockets = [];
  #ended = new AbortController();
  /** Aborts when the host is gone or this connection is closed. */
  signal = this.#ended.signal;

  constructor(url) {
    this.#origin = new URL(url).origin;
  }

  /** Opens both event sockets. */
  async listen(onFrame) {
    this.#sockets = ["mux", "host"].map((name) =>
      new WebSocket(`${this.#origin}/api/events.${name}`, { maxPayload: 0 })
        .on("message", (data) => onFrame(JSON.parse(data)))
        .on("error", () => {})
        .on("close", () => this.#ended.abort())
    );
    await Promise.all(this.#sockets.map((socket) => once(socket, "open")));
  }

  async call(method, payload = {}, { rpcId = crypto.randomUUID(), signal } = {}) {
    const { result } = await this.#post(method, { type: "client-request", rpcId, method, payload }, signal);
    if (!result.ok) throw prefixed(result.error);
    return result.value;
  }

  /** Asking for its models is what makes the host load a session and nothing more. */
  load(sessionId) {
    return this.call("session.models", { sessionId });
  }

  respond(rpcId, result) {
    return this.#post("respond", { type: "client-response", rpcId, result });
  }

  /** The status, body and headers of a GET. */
  download(path, signal) {
    const read = async (response) => [response.statusCode, await buffer(response), response.headers];
    return this.#send("GET", path, undefined, read, signal);
  }

  #post(path, body, signal) {
    return this.#send("POST", path, body, json, signal);
  }

  async #send(method, path, body, read, signal) {
    const sent = request(`${this.#origin}/api/${path}`, {
      method,
      headers: { "content-type": "application/json" },
      agent: false,
      signal: AbortSignal.any(signal ? [signal, this.signal] : [this.signal]),
    });
    sent.on("error", () => {}).end(JSON.stringify(body));
    try {
      const [response] = await once(sent, "response");
      return await read(response);
    } catch (error) {
      // A call can notice the host's death before the sockets do, and a dead DSH sends no error reply.
      if (!signal?.aborted && !(error instanceof SyntaxError)) this.#ended.abort();
      throw error;
    }
  }

  async close() {
    this.#ended.abort();
    const open = this.#sockets.filter((socket) => socket.readyState !== WebSocket.CLOSED);
    await Promise.all(open.map((socket) => new Promise((resolve) => socket.on("close", resolve).terminate())));
  }
}
