// HTTP calls and sockets to DSH, as both of its APIs have them. The built-in WebSocket and fetch are not used, because
// they send even loopback calls to HTTP_PROXY.
import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import { text } from "node:stream/consumers";
import { WebSocket } from "ws";
import { Inbox } from "../../inbox.ts";

/** A POST of `json`, or a GET without it. The body that comes back is text, since DSH's refusals are not JSON. */
export async function request(url, json, headers) {
  const method = json ? "POST" : "GET";
  const sent = http.request(url, { method, headers: { "content-type": "application/json", ...headers }, agent: false });
  const [response] = await once(sent.end(JSON.stringify(json)), "response");
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

export function send(origin, method, payload, headers) {
  const envelope = { type: "client-request", rpcId: crypto.randomUUID(), method, payload };
  return request(`${origin}/api/${method}`, envelope, headers);
}

/** The value of a call that must succeed. */
export async function unary(origin, method, payload, headers) {
  const { status, body } = await send(origin, method, payload, headers);
  const result = status === 200 && JSON.parse(body).result;
  assert(result.ok, `${method}: ${status} ${body}`);
  return result.value;
}

/** An open socket whose frames go into `inbox`. */
export async function listen(url, headers) {
  const inbox = new Inbox();
  const socket = new WebSocket(url, { headers }).on("message", (data) => inbox.put(JSON.parse(data)));
  await once(socket, "open");
  const closed = new Promise((resolve) => socket.on("error", () => {}).on("close", resolve));
  closed.then((code) => inbox.end(`closed with ${code}`));
  return {
    inbox,
    send: (frame) => socket.send(JSON.stringify(frame)),
    close() {
      socket.close();
      return closed;
    },
  };
}
