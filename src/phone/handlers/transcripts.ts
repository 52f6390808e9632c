// Lists and transcripts, which go out in pages that suit the link.
import type { Host } from "../../host/host.ts";
import type { Message, SessionSummary } from "../../protocol/objects.ts";
import type { Stretch } from "../../sessions/history.ts";
import { firstPage } from "../../sessions/truncate.ts";
import { ProtocolError } from "../errors.ts";
import { type Call, feedOf, type Payload } from "./call.ts";

export function listSessions(_: unknown, { sessions, hub, client, reply }: Call): void | Promise<void> {
  sessions.requireHost();
  const { feed, sender } = client;
  // A widget gets no pushes, so the snapshot has to hold all that it can.
  if (!feed) return reply("s2c.sessions.snapshot", { full: true, sessions: firstPage(sessions.catalog.list()) });
  let all: SessionSummary[] = [];
  const send = (newest: SessionSummary[]) => {
    const archivedActive = sessions.catalog.listArchivedActive();
    reply("s2c.sessions.snapshot", {
      full: true,
      sessions: newest,
      ...archivedActive.length > 0 && { archivedActive },
    });
    if (newest.length < all.length) return hub.sendRestOfList(feed, all.slice(newest.length).map(({ id }) => id));
  };
  // A client that uses no extension may well take the snapshot for the whole list.
  return sender.sendPage(() => all = sessions.catalog.list(), send, { whole: !client.usesExtensions });
}

/** The protocol has no way to page it, so it holds the newest that fit a frame. */
export function listArchived(_: unknown, { sessions, client, reply }: Call): Promise<void> {
  sessions.requireHost();
  return client.sender.whenFree(0, () => {
    const archived = sessions.catalog.listArchived().map((summary) => ({ ...summary, archived: true as const }));
    reply("s2c.sessions.archived.snapshot", { sessions: firstPage(archived) });
  });
}

export function open(request: Payload<"Open">, call: Call): Promise<void> {
  const { sessionId, tailCount } = request;
  const { sessions, hub } = call;
  const read = (host: Host) => sessions.transcripts.tail(host, sessionId, tailCount);
  const send = (stretch: Stretch) => sendTail(request, stretch, call).then(() => stretch.messages);
  return hub.open(feedOf(call), sessionId, () => sessions.read(sessionId, read, send));
}

async function sendTail({ sessionId, tailCount, sinceSeq }: Payload<"Open">, stretch: Stretch, call: Call) {
  const { sessions, tails, client, reply } = call;
  const copy = { deviceId: client.deviceId, connection: client.connection, sessionId, sinceSeq };
  const { host } = sessions;
  const send = (messages: Message[], increment?: { incremental: true; sinceSeq: number }) => {
    const hasMore = stretch.hasMore || messages.length < stretch.messages.length;
    reply("s2c.session.tail", { sessionId, messages, oldestSeq: messages[0]?.seq ?? 0, hasMore, ...increment });
    // A tail that has waited for a slow link can be from before DSH was lost, and then vouches for nothing.
    if (sessions.host === host) tails.sending(copy, stretch, () => client.sender.confirm());
    const items = sessions.queues.of(sessionId, stretch.queueLog);
    const isUnchanged = increment && messages.length === 0 &&
      stretch.queueLog.every(({ seq }) => seq <= increment.sinceSeq);
    if (items.length > 0 || (client.knowsQueue && !isUnchanged)) {
      client.channel.send("s2c.session.queue", { sessionId, items });
    }
  };
  const changed = tails.increment(copy, stretch);
  if (sinceSeq === undefined || !changed || changed.length > tailCount || firstPage(changed).length < changed.length) {
    return await sendRows(call, () => stretch.messages.slice(-tailCount), send);
  }
  // However slow the link: the apps never fetch rows that are left out between those that they hold and the newest.
  await client.sender.sendPage(() => changed, (rows) => send(rows, { incremental: true, sinceSeq }), { whole: true });
}

export async function history(request: Payload<"History">, call: Call): Promise<void> {
  if (call.id === undefined) throw new ProtocolError("E_PROTOCOL", "c2s.session.history needs an id");
  const { sessions, client } = call;
  const { sessionId } = request;
  const read = (host: Host) => sessions.transcripts.page(host, { ...request, maxBytes: client.sender.maxPageBytes });
  await sessions.read(sessionId, read, (page, rowsNow) =>
    sendRows(call, rowsNow, (messages) => {
      const hasMore = page.hasMore || messages.length < page.messages.length;
      call.reply("s2c.history.page", { sessionId, messages, hasMore });
    }));
}

/** A slow link gets only the newest. */
function sendRows(
  { client }: Call,
  rows: () => Message[],
  send: (messages: Message[]) => void,
): void | Promise<void> {
  return client.sender.sendPage(() => rows().toReversed(), (newest) => send(newest.toReversed()));
}
