import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { once } from "node:events";
import { Agent, request } from "node:http";
import { WebSocket } from "ws";
import { tempDir } from "../testkit/bridge/cli.ts";
import { startDsh } from "../testkit/dsh/real_dsh.ts";
import { installDsh } from "../testkit/install.ts";
import { startFedModel } from "./fed_model.ts";

/** The pinned DSH on a fed model, and the quickest client of it: one that keeps its connection and checks nothing. */
export async function startRealDsh(parts) {
  await installDsh();
  const model = await startFedModel(parts);
  const { url, project } = parts.use(await startDsh({ root: parts.use(tempDir()).path, modelUrl: model.url }));
  const { origin } = new URL(url);
  const agent = parts.adopt(new Agent({ keepAlive: true }), (agent) => agent.destroy());

  async function call(method, payload) {
    const options = { method: "POST", headers: { "content-type": "application/json" }, agent };
    const body = JSON.stringify({ type: "client-request", rpcId: crypto.randomUUID(), method, payload });
    const [response] = await once(request(`${origin}/api/${method}`, options).end(body), "response");
    const { result } = JSON.parse(Buffer.concat(await Array.fromAsync(response)));
    assert(result.ok, result.error?.message);
    return result.value;
  }

  return {
    url: origin,
    project,
    call,
    newSession: async () => (await call("session.create", { cwd: project })).sessionId,
    /** Starts a turn in which the model gives `replies`. */
    prompt(sessionId, text, replies) {
      model.replies.push(...replies);
      return call("session.prompt", { sessionId, mode: "queue", content: [{ type: "text", text }] });
    },
    /** Reads the events of all sessions from DSH's own socket, until the result is disposed. */
    async listen(onEvent, at = origin) {
      const ws = new WebSocket(`${at}/api/events.mux`).on("message", (data) => {
        const { payload } = JSON.parse(data);
        if (payload.type === "session/event") onEvent(payload.event);
      });
      await once(ws, "open");
      return { [Symbol.dispose]: () => ws.terminate() };
    },
  };
}
