// The calls that DSH's web page makes on DSH 0.1.2 and later (the Remote API), for desktop.ts.
import assert from "node:assert/strict";
import { listen, request, unary } from "./wire.ts";

/** `url` has to carry the token. */
export async function openRemoteDesktop(url) {
  const { origin } = new URL(url);
  const login = await request(url);
  assert(login.headers["set-cookie"], `The token got ${login.status} and no cookie`);
  const headers = { cookie: login.headers["set-cookie"].map((cookie) => cookie.split(";")[0]).join("; ") };
  const { inbox, send, close } = await listen(`${origin}/api/remote.mux`, headers);
  const call = (endpoint, args = {}) => unary(origin, endpoint, { args }, headers);

  /** A stream that has delivered its first item. */
  async function open(endpoint, args) {
    const streamId = crypto.randomUUID();
    send({ type: "open", streamId, endpoint, payload: { args } });
    const frame = await inbox.take((frame) => frame.streamId === streamId, `the start of ${endpoint}`);
    assert.equal(frame.type, "item", `${endpoint}: ${JSON.stringify(frame.error)}`);
    return { streamId, first: frame.value };
  }

  const { first: { clientId } } = await open("$events", {});

  async function asked(sessionId, event, valueOf) {
    const { value: { eventId } } = await inbox.take(
      ({ value }) => value?.type === "waterfall" && value.agentId === sessionId && value.event === event,
      event,
    );
    return async (answer) => {
      await call("$events/result", { clientId, eventId, outcome: { kind: "result", value: valueOf(answer) } });
    };
  }

  return {
    api: "remote",
    call,
    close,
    act: (namespace, method, request) => call(`${namespace}/${method}`, { request }),
    approval: (sessionId) => asked(sessionId, "approval/request", (outcome) => outcome),
    question: (sessionId) => asked(sessionId, "user-questions/request", (answers) => ({ answers })),
    // Until 0.2 a page needs a cursor, which only a follow gives.
    async records(sessionId, maxMessages) {
      const request = { address: { kind: "session", sessionId }, maxMessages };
      const { streamId, first } = await open("session/follow", { request });
      send({ type: "cancel", streamId });
      return first.records;
    },
  };
}
