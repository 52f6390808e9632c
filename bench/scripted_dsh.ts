// As much of DSH 0.1.0's Proxy API as the benchmarks need, for loads that the real one is too slow to make or to serve.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { WebSocketServer } from "ws";
import { promptOf, ScriptedLog } from "./scripted_log.ts";
import { Seeded } from "./seeded.ts";
import { catalogOf, turnsOf } from "./work.ts";

export async function startScriptedDsh(parts, sessionCount) {
  const random = new Seeded(sessionCount);
  const { sessions, workspaces } = catalogOf(random, sessionCount);
  const logs = new Map();
  const logOf = (sessionId) => logs.getOrInsertComputed(sessionId, () => new ScriptedLog(random));
  const listeners = new Map();

  /** Sends frames on the mux socket, all in one write. */
  function push(...payloads) {
    for (const [ws, stream] of listeners) {
      stream.cork();
      for (const payload of payloads) {
        ws.send(JSON.stringify({ type: "server-request", rpcId: crypto.randomUUID(), method: payload.type, payload }));
      }
      stream.uncork();
    }
  }

  /** Logs and pushes one event for each of `data`. */
  function emit(sessionId, type, ...data) {
    push(...data.map((it) => ({ type: "session/event", sessionId, event: logOf(sessionId).add(type, it) })));
  }

  const always = (value, text = JSON.stringify(value)) => () => text;
  const methods = {
    "host.describe": always({ version: "0.0.1", home: "/home/dev" }),
    "session.list": always({ items: sessions }),
    "workspace.list": always({ items: workspaces, archivedSessionIds: [] }),
    "session.history": (request) => logOf(request.sessionId).page(request),
    "session.prompt"({ sessionId, content }) {
      emit(sessionId, "user/message", promptOf(content));
      return '{"accepted":true}';
    },
  };
  const server = createServer(async (request, response) => {
    const { rpcId, method, payload } = await json(request);
    if (request.url === "/api/respond") return response.end('{"accepted":true}');
    if (!Object.hasOwn(methods, method)) return response.writeHead(404).end();
    const result = `{"ok":true,"value":${methods[method](payload)}}`;
    response.setHeader("content-type", "application/json")
      .end(`{"type":"server-response","rpcId":${JSON.stringify(rpcId)},"result":${result}}`);
  });
  const sockets = new WebSocketServer({ server }).on("connection", (ws, { url, socket }) => {
    ws.on("error", () => {}).on("close", () => listeners.delete(ws));
    if (url.endsWith(".mux")) listeners.set(ws, socket);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  parts.defer(() => {
    for (const ws of sockets.clients) ws.terminate();
    server.close();
  });

  return {
    url: `http://127.0.0.1:${server.address().port}`,
    sessionIds: sessions.map(({ sessionId }) => sessionId),
    push,
    emit,
    /** Gives a session a past, with the options of `turnsOf`. Returns how many rows that made. */
    fill(sessionId, options) {
      logs.set(sessionId, new ScriptedLog(random, turnsOf(random, options)));
      return logOf(sessionId).rows;
    },
  };
}
