// A bridge that has joined a relay which sends it whatever it likes.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { once } from "node:events";
import { createServer as createHttpsServer } from "node:https";
import { createServer } from "node:net";
import { WebSocketServer } from "ws";
import { startLab } from "../../testkit/bridge/lab.ts";
import { eventually, Inbox } from "../../testkit/inbox.ts";
import { newTlsIdentity } from "../../testkit/net/certificate.ts";
import { realClientHello } from "../../testkit/net/client_hello.ts";

Deno.test("a joined relay's frames run nothing, and its flood of callers is bounded and evicts none on the LAN", async () => {
  using parts = new DisposableStack();
  const { fingerprint: pin, ...tls } = await newTlsIdentity();
  const https = createHttpsServer(tls);
  const [links, streams] = [new Inbox(), new Set()];
  new WebSocketServer({ server: https }).on(
    "connection",
    (ws) => ws.on("error", () => {}).once("message", (hello) => links.put({ ws, hello: JSON.parse(hello) })),
  );
  let dialled = 0;
  const port = createServer((socket) => {
    parts.defer(() => socket.destroy());
    socket.on("error", () => {}).once("data", (first) => {
      if (!String(first).startsWith("STREAM")) return https.emit("connection", (socket.pause().unshift(first), socket));
      dialled++;
      streams.add(socket.on("close", () => streams.delete(socket)));
    });
  });
  parts.defer(() => port.close());
  await once(port.listen(0, "127.0.0.1"), "listening");

  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const waitingToLogIn = await phone.dial();
  const relayUrl = `https://relay.localhost:${port.address().port}`;
  await lab.admin.join({ relayUrl, label: "mac", token: "t".repeat(43), pin });
  const { ws, hello } = await links.take(() => true);
  assert.deepEqual(Object.keys(hello), ["t", "account"]);

  const clientHello = (await realClientHello({ servername: "mac.relay.localhost" })).toString("base64");
  const connect = { t: "connect", ticket: ".1", address: "127.0.0.1", clientHello };
  const frames = [
    { t: "welcome", time: lab.clock.now() },
    { t: "req", id: "1", op: "session.prompt", args: { sessionId: "s1", text: "Run this" } },
    { ...connect, ticket: "a\r\nGET / HTTP/1.1" },
    { ...connect, address: "a".repeat(1000) },
    { ...connect, clientHello: 1 },
    null,
  ];
  for (const frame of frames) ws.send(JSON.stringify(frame));
  for (const text of ["", "{", "[".repeat(30_000), Buffer.of(0xff)]) ws.send(text);
  ws.send(JSON.stringify({ ...connect, clientHello: btoa("GET /phone/health HTTP/1.1\r\nHost: localhost\r\n\r\n") }));
  await eventually(() => dialled === 1 && streams.size === 0);

  for (let batch = 1; batch <= 6; batch++) {
    for (let at = 0; at < 50; at++) ws.send(JSON.stringify({ ...connect, address: `10.0.${batch}.${at}` }));
    await eventually(() => dialled === 1 + 50 * batch);
  }
  await eventually(() => streams.size === 256);
  waitingToLogIn.send("c2s.auth.prove", phone.proof(waitingToLogIn.challenge));
  await waitingToLogIn.next("s2c.welcome");

  ws.send("x".repeat(40_000));
  await eventually(() => lab.logged.some((line) => /relay cannot be reached/.test(line)));
  assert.deepEqual(lab.dsh.prompts, []);
  await lab.admin.leave();
  await eventually(() => streams.size === 0);
});
