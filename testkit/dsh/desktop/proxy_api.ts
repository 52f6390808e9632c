// The calls that DSH's web page makes on DSH 0.1.0 and 0.1.1 (the Proxy API), for desktop.ts.
import { listen, request, unary } from "./wire.ts";

export async function openProxyDesktop(url) {
  const { origin } = new URL(url);
  const { inbox, close } = await listen(`${origin}/api/events.mux`);
  const call = (method, payload = {}) => unary(origin, method, payload);

  const answererOf = ({ rpcId, payload: { sessionId, approvalId } }) => async (answer) => {
    const value = { sessionId, ...approvalId ? { approvalId, outcome: answer } : { answer: { answers: answer } } };
    await request(`${origin}/api/respond`, { type: "client-response", rpcId, result: { ok: true, value } });
  };
  const asked = (sessionId, type) =>
    inbox.take(({ payload: p }) => p.sessionId === sessionId && p.type === type).then(answererOf);

  /** The asks that DSH has raised and not resolved, each with a function that answers it. */
  function waiting() {
    const open = new Map();
    for (const frame of inbox.all) {
      const { type, approvalId, questionRpcId = frame.rpcId } = frame.payload;
      if (type.endsWith("/requested")) open.set(approvalId ?? questionRpcId, frame);
      if (type.endsWith("/resolved")) open.delete(approvalId ?? questionRpcId);
    }
    return [...open.values()].map((frame) => ({ ...frame.payload, answer: answererOf(frame) }));
  }

  return {
    api: "proxy",
    call,
    close,
    act: (namespace, method, fields) => call(`${namespace}.${method}`, fields),
    approval: (sessionId) => asked(sessionId, "approval/requested"),
    question: (sessionId) => asked(sessionId, "question/requested"),
    waiting,
    records: async (sessionId, maxMessages) => (await call("session.history", { sessionId, maxMessages })).events,
  };
}
