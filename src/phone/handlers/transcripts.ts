// The requests that open, watch and page through a session's transcript. Rows go out in pages that suit the link.
import type { Message } from "../../protocol/objects.ts";
import type { HistoryPage } from "../../sessions/history.ts";
import { firstPage } from "../../sessions/truncate.ts";
import type { PhoneConnection } from "../connection/phone_connection.ts";
import { ProtocolError } from "../errors.ts";
import { type Call, subscriberOf } from "./call.ts";

export function open(call: Call<"c2s.session.open">): Promise<void> {
  const { payload: { sessionId, tailCount }, connection, sessions, hub } = call;
  const send = (page: HistoryPage) => sendTail(page, call).then(() => page.messages);
  return hub.watches.open(subscriberOf(connection), sessionId, () => sessions.readTail(sessionId, tailCount, send));
}

export function close({ payload, connection, hub }: Call<"c2s.session.close">): void {
  hub.watches.close(subscriberOf(connection), payload.sessionId);
}

export function watch({ payload, connection, hub, reply }: Call<"c2s.session.watch">): void {
  hub.watches.setInterest(subscriberOf(connection), payload.sessionIds);
  reply({});
}

export async function history({ id, payload, sessions, connection, reply }: Call<"c2s.session.history">) {
  if (id === undefined) throw new ProtocolError("E_PROTOCOL", "c2s.session.history needs an id");
  const request = { ...payload, maxBytes: connection.sender.maxPageBytes };
  await sessions.readHistory(request, (page, rowsNow) =>
    sendRows(connection, rowsNow, (messages) => {
      const hasMore = page.hasMore || messages.length < page.messages.length;
      reply({ sessionId: payload.sessionId, messages, hasMore });
    }));
}

/** Sends only the rows that have changed if the phone's copy allows it, and otherwise the newest rows. */
async function sendTail(page: HistoryPage, call: Call<"c2s.session.open">): Promise<void> {
  const { payload: { sessionId, tailCount, sinceSeq }, sessions, tails, connection, reply } = call;
  const copy = { deviceId: connection.deviceId, connectionId: connection.id, sessionId, sinceSeq };
  const readFrom = sessions.connectionId;
  const send = (messages: Message[], increment?: { incremental: true; sinceSeq: number }) => {
    const hasMore = page.hasMore || messages.length < page.messages.length;
    reply({ sessionId, messages, oldestSeq: messages[0]?.seq ?? 0, hasMore, ...increment });
    // DSH may have been lost while the tail waited for a slow link. No later increment can then be built on it.
    if (sessions.connectionId === readFrom) tails.record(copy, page, () => connection.sender.confirm());
    const items = sessions.queues.of(sessionId, page.queueLog);
    const isUnchanged = increment && messages.length === 0 &&
      page.queueLog.every(({ seq }) => seq <= increment.sinceSeq);
    if (items.length > 0 || (connection.supportsPromptQueue && !isUnchanged)) {
      connection.frames.send("s2c.session.queue", { sessionId, items });
    }
  };
  const changed = tails.increment(copy, page);
  if (sinceSeq === undefined || !changed || changed.length > tailCount || firstPage(changed).length < changed.length) {
    return await sendRows(connection, () => page.messages.slice(-tailCount), send);
  }
  // An increment goes whole, however slow the link: the apps never fetch rows that were left out of its middle.
  const sendIncrement = (rows: Message[]) => send(rows, { incremental: true, sinceSeq });
  await connection.sender.sendPage(() => changed, sendIncrement, { whole: true });
}

/** A slow link gets only the newest of the rows. */
function sendRows(
  { sender }: PhoneConnection,
  rows: () => Message[],
  send: (messages: Message[]) => void,
): void | Promise<void> {
  return sender.sendPage(() => rows().toReversed(), (newest) => send(newest.toReversed()));
}
