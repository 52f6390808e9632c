// The front's routes that answer a GET or a HEAD with a file: a session's export as a ZIP or as Markdown, and the
// changes of its turns.
import { changesRoutes } from "./resources.ts";

/** The outline of current DSH's transcript: the title, the log's path on the host, quoted prompts, and replies. */
function markdownOf({ sessionId, events }, title) {
  const textOf = ({ content }) => content.filter(({ type }) => type === "text").map(({ text }) => text).join("\n\n");
  const messages = events.filter(({ surfaceOp }) => surfaceOp === "append").map(({ type, data }) => {
    if (type === "user/message" && data.source.kind === "user") return textOf(data).replace(/^/gm, "> ");
    return type === "assistant/message" && textOf(data.message);
  });
  const path = ["Session file:", "", "```text", `/front/sessions/${sessionId}/session.jsonl`, "```"].join("\n");
  return [`# ${title ?? "Untitled Session"}`, path, ...messages].filter(Boolean).join("\n\n") + "\n";
}

/** By name, a function from the query to the status, body and headers. */
export function downloads(mirror, without) {
  async function zip(query, signal) {
    const [status, body, headers] = await mirror.upstream.download(`session.export?${query}`, signal);
    const kept = Object.entries(headers).filter(([name]) => name === "content-type" || name === "content-disposition");
    return [status, body, Object.fromEntries(kept)];
  }

  async function markdown(query) {
    const sessionId = query.get("sessionId");
    if (!sessionId) return [400, "There is no sessionId in the query"];
    if (!await mirror.row(sessionId)) return [404, "session not found"];
    const { log, projections } = await mirror.read(sessionId);
    return [200, markdownOf(log, projections.values.title), { "content-type": "text/markdown; charset=utf-8" }];
  }

  const routes = new Map([["session.export", zip]]);
  if (mirror.current) routes.set("session.markdown", (query) => mirror.exclusive(() => markdown(query)));
  for (const route of mirror.current ? changesRoutes(mirror) : []) routes.set(...route);
  for (const name of without) routes.delete(name);
  return routes;
}
