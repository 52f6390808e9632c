// The web page of DSH 0.1.0 and 0.1.1.
import { listen, request, unary } from "./desktop_wire.ts";

export async function openProxyDesktop(url) {
  const { origin } = new URL(url);
  const { inbox, close } = await listen(`${origin}/api/events.mux`);
  const call = (method, payload = {}) => unary(origin, method, payload);

  async function asked(sessionId, type, valueOf) {
    const { rpcId, payload } = await inbox.take(({ payload: p }) => p.sessionId === sessionId && p.type === type);
    return async (answer) => {
      const result = { ok: true, value: { sessionId, ...valueOf(answer, payload) } };
      await request(`${origin}/api/respond`, { type: "client-response", rpcId, result });
    };
  }

  return {
    api: "proxy",
    call,
    close,
    act: (namespace, method, fields) => call(`${namespace}.${method}`, fields),
    approval: (sessionId) =>
      asked(sessionId, "approval/requested", (outcome, { approvalId }) => ({ approvalId, outcome })),
    question: (sessionId) => asked(sessionId, "question/requested", (answers) => ({ answer: { answers } })),
    records: async (sessionId, maxMessages) => (await call("session.history", { sessionId, maxMessages })).events,
  };
}
