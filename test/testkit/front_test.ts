// Other tests assert that the front (the stand-in for a newer DSH) recorded no violations. That is evidence only if the
// front does record what is wrong, which these tests check.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { json, text } from "node:stream/consumers";
import { WebSocket, WebSocketServer } from "ws";
import { startFront } from "../../testkit/dsh/front/front.ts";

/** A front in 0.1.2 mode, logged in, before a host that answers each method with its entry in `replies`. */
async function startWith(replies) {
  const host = createServer(async (incoming, response) => {
    const { method } = await json(incoming);
    response.end(JSON.stringify({ result: { ok: true, value: replies[method] ?? {} } }));
  });
  new WebSocketServer({ server: host });
  await once(host.listen(0, "127.0.0.1"), "listening");
  const front = await startFront({ upstream: `http://127.0.0.1:${host.address().port}`, mode: "0.1.2" });

  async function send(url, options, body) {
    const [response] = await once(request(url, { agent: false, ...options }).end(body), "response");
    return { headers: response.headers, body: await text(response) };
  }
  const cookie = (await send(front.url)).headers["set-cookie"][0].split(";")[0];
  const api = `http://127.0.0.1:${front.port}/api`;
  return {
    violations: front.violations,
    async call(method, args) {
      const options = { method: "POST", headers: { cookie, "content-type": "application/json" } };
      const envelope = { type: "client-request", rpcId: "1", method, payload: { args } };
      return JSON.parse((await send(`${api}/${method}`, options, JSON.stringify(envelope))).body).result;
    },
    async open(frame) {
      const socket = new WebSocket(`${api}/remote.mux`, { headers: { cookie } });
      await once(socket, "open");
      socket.send(JSON.stringify({ type: "open", streamId: "1", payload: { args: {} }, ...frame }));
      return socket;
    },
    async [Symbol.asyncDispose]() {
      await front.stop();
      await once(host.close(), "close");
    },
  };
}

Deno.test("the front refuses and records a wrong request", async () => {
  await using front = await startWith({ "session.cancel": { accepted: true } });
  assert.equal((await front.call("session/cancel", { request: { sessionId: "s" } })).ok, true);
  assert.deepEqual(front.violations, []);

  assert.equal((await front.call("session/cancel", { sessionId: "s" })).error.code, "gateway/arguments-invalid");
  assert.match(front.violations.pop(), /Missing \[request\], extra \[sessionId\]/);

  assert.equal((await front.call("session/cancel", { request: { id: "s" } })).error.code, "gateway/input-invalid");
  assert.match(front.violations[0], /request to session\/cancel breaks DSH's schema.*sessionId/);

  const [code] = await once(await front.open({ endpoint: "$events", extra: true }), "close");
  assert.equal(code, 1008);
  assert.match(front.violations.pop(), /invalid frame/);
});

Deno.test("the front lets a client try the other spelling of a command's attachments, and nothing more", async () => {
  await using front = await startWith({});
  const execute = (more) => front.call("commands/execute", { agentId: "s", line: "/plan", ...more });
  assert.equal((await execute({ submittedAttachments: [] })).error.code, "gateway/arguments-invalid");
  assert.equal((await execute({ images: [] })).ok, true);
  assert.deepEqual(front.violations, []);

  for (const more of [{}, { images: [], submittedAttachments: [] }, { attachments: [] }]) {
    assert.equal((await execute(more)).error.code, "gateway/arguments-invalid");
    assert.match(front.violations.pop(), /commands\/execute/);
  }
});

Deno.test("the front records a reply or a stream item that DSH's schemas do not allow", async () => {
  await using front = await startWith({
    "session.cancel": { accepted: "yes" },
    "session.create": { sessionId: "s", surplus: 1 },
    "workspace.list": { items: [] },
  });
  await front.call("session/cancel", { request: { sessionId: "s" } });
  assert.match(front.violations.pop(), /reply of session\/cancel breaks DSH's schema.*accepted/);

  await front.call("session/create", { request: {} });
  assert.match(front.violations.pop(), /reply of session\/create breaks DSH's schema.*surplus/);

  const socket = await front.open({ endpoint: "workspace/follow" });
  await once(socket, "message");
  assert.match(front.violations.pop(), /reply of workspace\/follow breaks DSH's schema.*archivedSessionIds/);
  socket.close();
  await once(socket, "close");
});
