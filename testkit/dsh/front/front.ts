// The "front" is a proxy that makes a real DSH 0.1.0 look like a newer DSH, so that tests can run the bridge against
// the Remote API. In this folder, "the host" is that real DSH. The front is an independent reading of DSH's source, so
// nothing in this folder may use the bridge's own code.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, STATUS_CODES } from "node:http";
import { text } from "node:stream/consumers";
import { WebSocketServer } from "ws";
import { commands } from "./commands.ts";
import { downloads } from "./downloads.ts";
import { createGateway } from "./gateway.ts";
import { goals } from "./goals.ts";
import { jobs } from "./jobs.ts";
import { createLogin } from "./login.ts";
import { mentions } from "./mentions.ts";
import { Mirror } from "./mirror.ts";
import { serveMux } from "./mux.ts";
import { reads } from "./reads.ts";
import { hostedStore, scheduleEndpoints } from "./schedules.ts";
import { loadPublished } from "./schemas.ts";
import { slashCommands } from "./slash_commands.ts";
import { subagents } from "./subagents.ts";
import { Upstream } from "./upstream.ts";

const DAY_MS = 86_400_000;

/**
 * `upstream` is the real host's URL, and `mode` is "0.1.2" or "current" (0.2.2). The same `secret` and port keep
 * cookies valid over a restart. `without` names endpoints and downloads that this DSH lacks. `violations` collects
 * what a client did wrong and what broke DSH's schemas. `schedules` is the form of those endpoints, "0.1.7" or "0.2.2".
 * The front stops when the host does.
 */
export async function startFront(
  {
    upstream: hostUrl,
    mode,
    port = 0,
    secret = "front",
    without = [],
    cookieLifetimeMs = 30 * DAY_MS,
    schedules = mode === "current" ? "0.2.2" : undefined,
  },
) {
  assert(mode === "0.1.2" || mode === "current", `Unknown mode: ${mode}`);
  const current = mode === "current";
  const upstream = new Upstream(hostUrl);
  const violations = [];
  const violation = (what) => void (upstream.signal.aborted || violations.push(what));
  const published = current ? undefined : await loadPublished(violation);
  const login = createLogin(secret, cookieLifetimeMs);
  const mirror = new Mirror(upstream, current, violation);
  const uploads = [];
  const scheduleStore = hostedStore(mirror);
  const sockets = new WebSocketServer({ noServer: true });
  const connections = new Set();
  const server = createServer().on("connection", (connection) => {
    connections.add(connection.on("close", () => connections.delete(connection)));
  });

  let stopped;
  const stop = () => stopped ??= Promise.resolve().then(shutDown);
  async function shutDown() {
    const closed = [...sockets.clients].map((socket) => new Promise((done) => socket.on("close", done).terminate()));
    closed.push(new Promise((done) => server.close(done)), upstream.close());
    for (const connection of connections) connection.destroy();
    await Promise.all(closed);
  }

  try {
    await upstream.listen((frame) =>
      mirror.exclusive(() => mirror.handle(frame))
        .catch((error) => violation(`The front failed at ${frame.payload.type}: ${error.stack}`))
    );
    const { home } = await upstream.call("host.describe");
    const handlers = {
      ...reads(mirror, home),
      ...commands(mirror, violation),
      ...slashCommands(mirror, uploads),
      ...mentions(mirror),
      ...goals(mirror),
      ...subagents(mirror, violation),
      ...jobs(mirror),
      ...scheduleEndpoints(scheduleStore, schedules),
    };
    const gateway = createGateway({ handlers, current, schedules, without, violation, published });
    const files = downloads(mirror, without);
    route(server, sockets, { login, gateway, files, current, violation, gone: upstream.signal });
    await once(server.listen(port, "127.0.0.1"), "listening");
    upstream.signal.throwIfAborted();
  } catch (error) {
    await stop();
    throw error;
  }
  upstream.signal.addEventListener("abort", stop);

  return {
    url: `http://127.0.0.1:${server.address().port}/?token=${login.token}`,
    port: server.address().port,
    violations,
    /** Each `{sessionId, receiptId, name, data, lines}`, where `lines` are the commands that were given the file. */
    uploads,
    scheduleStore,
    /** The sessions with an open `session/follow`. */
    follows: () => [...mirror.logs.values()].filter(({ followers }) => followers.size).map((log) => log.sessionId),
    /** The sessions that the host has loaded, as far as its frames have said. */
    loaded: () => mirror.loaded(),
    /** Adds to the output of a running job, which `job/follow` serves. `channel` is "stdout" unless given. */
    writeJobOutput: (jobId, text, channel) => mirror.jobs.write(jobId, text, channel),
    stop,
    [Symbol.asyncDispose]: stop,
  };
}

function route(server, sockets, { login, gateway, files, current, violation, gone }) {
  /** The status, body and headers of the answer. */
  async function answer(request, signal) {
    const { pathname, searchParams } = new URL(request.url, "http://front");
    if (pathname === "/") return login.index(request, searchParams);
    if (!pathname.startsWith("/api/")) return [404, "not found"];
    const rejection = login.rejection(request);
    if (rejection) return [rejection, STATUS_CODES[rejection].toLowerCase()];
    const endpoint = pathname.slice("/api/".length);
    if (["GET", "HEAD"].includes(request.method) && files.has(endpoint)) {
      return await files.get(endpoint)(searchParams, signal);
    }
    if (request.method !== "POST" || !gateway.has(endpoint)) return [404, "not found"];

    const malformed = (status, why) => {
      violation(`${endpoint}: ${why}`);
      return [status, why];
    };
    if (!/^application\/json *(;|$)/i.test(request.headers["content-type"])) {
      return malformed(415, "Not marked as JSON");
    }
    const sent = await text(request);
    let body;
    try {
      body = JSON.parse(sent);
    } catch {
      return malformed(400, "Not JSON");
    }
    return [200, JSON.stringify(await gateway.call(endpoint, body, signal)), { "content-type": "application/json" }];
  }

  server.on("request", async (request, response) => {
    const left = new AbortController();
    response.on("close", () => left.abort());
    const [status, body, headers] = await answer(request, left.signal).catch((error) => [500, error.stack]);
    if (!gone.aborted) {
      response.writeHead(status, { "content-type": "text/plain; charset=utf-8", ...headers }).end(body);
    }
  });

  server.on("upgrade", (request, socket, head) => {
    socket.on("error", () => {});
    if (request.url.split("?")[0] !== "/api/remote.mux") return socket.destroy();
    const status = login.rejection(request);
    if (status) {
      socket.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n`);
    } else sockets.handleUpgrade(request, socket, head, (client) => serveMux(client, { gateway, current, violation }));
  });
}
