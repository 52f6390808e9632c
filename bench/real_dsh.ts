import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { Agent, request } from "node:http";
import { dirname, join } from "node:path";
import { WebSocket } from "ws";
import { tempDir } from "../testkit/bridge/cli.ts";
import { startDsh } from "../testkit/dsh/real_dsh.ts";
import { Inbox } from "../testkit/inbox.ts";
import { installDsh } from "../testkit/install.ts";
import { startFedModel } from "./fed_model.ts";
import { tokensOf } from "./work.ts";

/**
 * The pinned DSH on a fed model, and the quickest client of it: one that keeps its connection and checks nothing. Given
 * the `root` of an earlier one, it has that one's sessions.
 */
export async function startRealDsh(parts, root = parts.use(tempDir()).path) {
  await installDsh();
  const model = await startFedModel(parts);
  const { url, project, pid } = parts.use(await startDsh({ root, modelUrl: model.url }));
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
    pid,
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

/** Has DSH run `turns`, with their tools, in a new session. Returns the session's id. */
export async function playSession(dsh, turns) {
  const sessionId = await dsh.newSession();
  const ends = new Inbox();
  using _ = await dsh.listen(({ type, data }) => type === "turn/end" && ends.put(data.reason));
  for (const turn of turns) {
    for (const { source, output } of turn.steps.flatMap(({ calls }) => calls).filter(({ source }) => source)) {
      const path = join(dsh.project, source);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, output);
    }
    await dsh.prompt(sessionId, turn.prompt, turn.steps.map(({ text, calls }) => ({ tokens: tokensOf(text), calls })));
    assert.deepEqual(await ends.take(() => true, "the end of a turn"), { kind: "completed" });
  }
  return sessionId;
}
