// How a phone gets all of something, in however many parts the bridge sends it.
import assert from "node:assert/strict";

/** What the apps ask for when they open a session. */
export const TAIL_ROWS = 60;
const MAX_PAGE_ROWS = 500;

/** Waits for the deltas that complete a snapshot. */
export async function completeList(socket, snapshot, sessionIds) {
  const missing = new Set(sessionIds);
  for (let part = snapshot;; part = (await socket.next("s2c.sessions.delta")).upserted) {
    for (const { id } of part) missing.delete(id);
    if (missing.size === 0) return;
  }
}

/** Opens a session, and returns the rows of its tail. */
export async function readTail(socket, sessionId) {
  const { messages } = await socket.open(sessionId, TAIL_ROWS);
  return await readBack(socket, sessionId, messages, TAIL_ROWS);
}

/** Pages back from the rows that are `held` until there are `count`, and returns them all. */
export async function readBack(socket, sessionId, held, count) {
  const pages = [held];
  for (let missing = count - held.length; missing > 0; missing -= pages[0].length) {
    const request = { sessionId, beforeSeq: pages[0][0].seq, limit: Math.min(missing, MAX_PAGE_ROWS) };
    pages.unshift((await socket.ask("c2s.session.history", request, "s2c.history.page")).messages);
    assert(pages[0].length > 0, `${missing} rows are missing`);
  }
  const rows = pages.flat();
  assert.equal(new Set(rows.map(({ seq }) => seq)).size, count);
  return rows;
}

/** Takes a socket's frames from the test phone, whose checks and records would cost more than a baseline's reader. */
export function takeFrames({ ws }, onFrame) {
  ws.removeAllListeners("message").on("message", (data) => onFrame(JSON.parse(data)));
}

/** The text of a frame that is a piece of a reply. */
export function deltaOf({ payload }) {
  return payload?.kind === "message.delta" ? payload.data.text : undefined;
}
