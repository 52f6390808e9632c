// Faults of the transport, which the real DSH cannot be made to show on cue.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { WebSocketServer } from "ws";
import { DshSource } from "../../src/host/source.ts";
import { NO_DSH } from "../../testkit/bridge/cli.ts";
import { fakeClock } from "../../testkit/clock.ts";
import { Inbox } from "../../testkit/inbox.ts";

const PROMPT = { requestId: "r", sessionId: "s", mode: "queue", content: [] };

function connectTo(origin, clock, signal) {
  return new DshSource({ login: { origin }, save: () => Promise.resolve(), clock }).connect(signal);
}

/** `methods` holds each call's value, or a function that handles the response itself. */
async function startFakeHttpsServer(overrides = {}) {
  const methods = {
    "host.describe": { home: "/" },
    "session.list": { items: [] },
    "workspace.list": { items: [], archivedSessionIds: [] },
    ...overrides,
  };
  const server = createServer((request, response) => {
    const value = methods[request.url.replace("/api/", "")];
    if (typeof value === "function") value(response);
    else response.end(JSON.stringify({ type: "server-response", result: { ok: true, value } }));
  });
  const sockets = {};
  new WebSocketServer({ server }).on("connection", (socket, { url }) => sockets[url.split(".")[1]] = socket);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const [clock, stop, signals] = [fakeClock(), new AbortController(), new Inbox()];
  return {
    methods,
    sockets,
    clock,
    signals,
    async connect() {
      const host = await connectTo(`http://127.0.0.1:${server.address().port}`, clock, stop.signal);
      host.watch((signal) => signals.put(signal));
      return host;
    },
    sendFrame: (name, payload) => sockets[name].send(JSON.stringify({ rpcId: "r", payload })),
    [Symbol.dispose]() {
      stop.abort();
      server.close();
      server.closeAllConnections();
    },
  };
}

Deno.test("a failure to connect names its cause", async () => {
  await assert.rejects(connectTo(NO_DSH, fakeClock(), new AbortController().signal), /DSH is not running at/);
  const causes = [[401, /asks for a login/], [403, /loopback/], [404, /is not DSH/], [200, /is not DSH/]];
  for (const [status, cause] of causes) {
    using dsh = await startFakeHttpsServer({ "host.describe": (response) => response.writeHead(status).end("<html>") });
    await assert.rejects(dsh.connect(), cause);
  }
});

Deno.test("a prompt whose answer is lost or unreadable is uncertain, never refused", async () => {
  using dsh = await startFakeHttpsServer();
  const host = await dsh.connect();
  const failures = [
    (response) => response.destroy(),
    (response) => response.write("{", () => response.destroy()),
    (response) => response.writeHead(500).end(),
    (response) => response.end(JSON.stringify({ result: { ok: false, error: { code: "internal", message: "?" } } })),
  ];
  for (const failure of failures) {
    dsh.methods["session.prompt"] = failure;
    await assert.rejects(host.prompt(PROMPT), { kind: "uncertain" });
  }
});

Deno.test("the connection ends when either socket does, when a stream fails, or when a probe fails", async () => {
  const faults = [
    (dsh) => dsh.sockets.mux.terminate(),
    (dsh) => dsh.sockets.host.close(),
    (dsh) => dsh.sendFrame("mux", { type: "stream/error" }),
    (dsh) => {
      dsh.methods["host.describe"] = (response) => response.destroy();
      dsh.clock.tick(15_000);
    },
  ];
  for (const fault of faults) {
    using dsh = await startFakeHttpsServer({ "session.prompt": () => fault(dsh) });
    const host = await dsh.connect();
    await assert.rejects(host.prompt(PROMPT), { kind: "uncertain" });
    assert.match(await host.closed, /stream|broke/);
  }
});

Deno.test("the connection ends when its watcher fails on a signal that a call gives rise to", async () => {
  using dsh = await startFakeHttpsServer({ "session.rename": { title: "New", seq: 1 } });
  const host = await dsh.connect();
  host.watch(() => assert.fail("A bug"));
  assert.deepEqual(await host.rename({ sessionId: "s", title: "New" }), { title: "New" });
  assert.match(await host.closed, /A bug/);
});

Deno.test("the connection ends when either socket falls silent, though calls are still answered", async () => {
  for (const silent of ["mux", "host", "neither"]) {
    using dsh = await startFakeHttpsServer();
    const host = await dsh.connect();
    dsh.sockets[silent]?.pause();
    dsh.clock.tick(15_000);
    await Promise.all(
      ["mux", "host"].filter((name) => name !== silent).map(async (name) => {
        await once(dsh.sockets[name], "ping");
        // Once a frame behind it has been heard, so has the pong.
        dsh.sendFrame(name, { type: "host/workspace-removed", workspaceId: name });
        await dsh.signals.take(({ workspaceId }) => workspaceId === name);
      }),
    );
    dsh.clock.tick(10_000);
    const cause = await Promise.race([host.closed, host.listDirectory({}).catch(() => "still open")]);
    assert.match(cause, silent === "neither" ? /still open/ : /fell silent/);
    dsh.sockets[silent]?.terminate();
  }
});

Deno.test("a fault while handling a frame ends the connection, not the process", async () => {
  using dsh = await startFakeHttpsServer();
  const host = await dsh.connect();
  host.watch(() => assert.fail("a bug"));
  dsh.sendFrame("host", { type: "host/workspace-removed", workspaceId: "w" });
  assert.match(await host.closed, /a bug/);
});

Deno.test("unknown frames are skipped, and `running: false` does not overtake the end of the reply", async () => {
  using dsh = await startFakeHttpsServer();
  await dsh.connect();
  dsh.sockets.host.send("not json");
  dsh.sendFrame("host", { type: "host/novelty" });
  dsh.sendFrame("host", { type: "host/session-status", sessionId: "s", running: false });
  dsh.sendFrame("host", { type: "host/workspace-removed", workspaceId: "w" });
  await dsh.signals.take(({ type }) => type === "workspace-remove");
  dsh.clock.tick(1000);
  assert.deepEqual(dsh.signals.all.map(({ type }) => type), ["baseline", "workspace-remove", "status"]);
});

Deno.test("a turn that fails without logging its end is given one, and a turn that logs it gets no second", async () => {
  using dsh = await startFakeHttpsServer();
  await dsh.connect();
  const event = (sessionId, type, seq) =>
    dsh.sendFrame("mux", { type: "session/event", sessionId, event: { type, seq, time: 1, data: {} } });
  for (const sessionId of ["unlogged", "logged"]) {
    event(sessionId, "turn/start", 4);
    dsh.sendFrame("host", { type: "host/agent-error", sessionId, message: "disk full" });
    dsh.sendFrame("host", { type: "host/session-status", sessionId, running: false });
  }
  event("logged", "turn/end", 5);
  dsh.sendFrame("host", { type: "host/workspace-removed", workspaceId: "w" });
  const isEnd = ({ event }) => event?.type === "turn/end";
  await Promise.all([dsh.signals.take(isEnd), dsh.signals.take(({ type }) => type === "workspace-remove")]);
  dsh.clock.tick(1000);
  assert.deepEqual(dsh.signals.all.filter(isEnd).map(({ sessionId, event }) => [sessionId, event.data.reason]), [
    ["logged", undefined],
    ["unlogged", { kind: "error", error: { message: "disk full" } }],
  ]);
});

Deno.test("a page keeps of its chunks only what replies without a message have said, and its first and last seq", async () => {
  const chunk = (type, text) => ({ type: "assistant/chunk", data: { chunk: { type, text } } });
  const many = (type, text) => Array(3000).fill(chunk(type, text));
  const log = [
    ...many("text-delta", "final"),
    { type: "assistant/message", data: {} },
    { type: "step/end" },
    ...many("text-delta", "retried"),
    { type: "llm/retry" },
    chunk("block-start"),
    ...many("reasoning-delta", "a"),
    ...many("text-delta", "b"),
    { type: "command/run" },
    ...many("text-delta", "c"),
    ...many("tool-call-delta"),
    { type: "step/end" },
    ...many("text-delta", "d"),
  ];
  const records = log.map((event, seq) => ({ event: { ...event, seq, time: 1, data: event.data ?? {} } }));
  using dsh = await startFakeHttpsServer({ "session.history": { events: records, hasMore: true } });
  const { events, hasMore, endsInReply } = await (await dsh.connect()).page({ sessionId: "s", maxMessages: 1 });

  assert.deepEqual([events[0].seq, events.at(-1).seq, hasMore, endsInReply], [0, log.length - 1, true, true]);
  assert(events.length < 15);
  assert.deepEqual(events.flatMap(({ unfinishedReply }) => unfinishedReply ?? []), [
    { startedAfterSeq: 6002, thinking: "a".repeat(3000), text: "b".repeat(3000) + "c".repeat(3000) },
  ]);
  assert.equal(events.slice(-2).map(({ data }) => data.chunk.text).join(""), "d".repeat(3000));
});
