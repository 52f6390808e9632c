// The requests that read in the logs of many sessions: a search, and the last replies that a list shows.
import type { Call } from "./call.ts";

export async function search({ payload, sessions, reply }: Call<"c2s.sessions.search">): Promise<void> {
  sessions.assertConnected();
  reply(await sessions.search.next(payload.query, payload.cursor));
}

export async function lastReplies({ payload, sessions, reply }: Call<"c2s.sessions.lastReplies">): Promise<void> {
  const replies = await Array.fromAsync(
    payload.sessionIds,
    async (sessionId) => ({ sessionId, text: await sessions.scanner.lastReply(sessionId).catch(() => "") }),
  );
  // Without DSH every text is empty, which a client would keep.
  sessions.assertConnected();
  reply({ replies });
}
