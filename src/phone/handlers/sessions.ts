// The requests that list sessions, and that make, rename, archive or fork one, or choose its model.
import type { ErrorCode } from "../../protocol/constants.ts";
import type { SessionSummary } from "../../protocol/objects.ts";
import { sha256 } from "../../runtime/bytes.ts";
import { firstPage } from "../../sessions/truncate.ts";
import { ProtocolError } from "../errors.ts";
import type { Call } from "./call.ts";

/** The snapshot holds as many of the newest sessions as suit the link. The rest follow as `s2c.sessions.delta`. */
export function list({ sessions, hub, connection, reply }: Call<"c2s.sessions.list">): void | Promise<void> {
  sessions.assertConnected();
  const { subscriber, sender } = connection;
  // A widget gets no events, so its snapshot has to hold all that it can.
  if (!subscriber) return reply({ full: true, sessions: firstPage(sessions.catalog.list()) });
  let all: SessionSummary[] = [];
  const send = (newest: SessionSummary[]) => {
    const archivedActive = sessions.catalog.listArchivedActive();
    reply({ full: true, sessions: newest, archivedActive: archivedActive.length > 0 ? archivedActive : undefined });
    if (newest.length < all.length) return hub.sendRestOfList(subscriber, all.slice(newest.length).map(({ id }) => id));
  };
  // A client that uses no extension may well take the snapshot for the whole list.
  return sender.sendPage(() => all = sessions.catalog.list(), send, { whole: !connection.usesExtensions });
}

/** The protocol has no way to page this list, so it holds the newest that fit a frame. */
export function listArchived({ sessions, connection, reply }: Call<"c2s.sessions.archived">): Promise<void> {
  sessions.assertConnected();
  return connection.sender.sendBulk(0, () => {
    const archived = sessions.catalog.listArchived().map((summary) => ({ ...summary, archived: true as const }));
    reply({ sessions: firstPage(archived) });
  });
}

export async function create({ payload, sessions, reply }: Call<"c2s.session.create">): Promise<void> {
  reply(await sessions.actions.create(payload));
}

export async function rename({ payload, sessions, reply }: Call<"c2s.session.rename">): Promise<void> {
  reply({ ...payload, ...await sessions.actions.rename(payload) });
}

export async function archive({ payload, sessions, reply }: Call<"c2s.session.archive">): Promise<void> {
  await sessions.actions.archive(payload);
  reply(payload);
}

export async function unarchive({ payload, sessions, reply }: Call<"c2s.session.unarchive">): Promise<void> {
  await sessions.actions.unarchive(payload);
  reply(payload);
}

/** It goes through the journal, so that a repeated request names the same fork and makes no second one. */
export async function fork(call: Call<"c2s.session.fork">): Promise<void> {
  const { payload: { clientRequestId, sessionId, atSeq }, connection: { deviceId }, sessions, journal, ts } = call;
  const id = { deviceId, clientSendId: clientRequestId, sessionId, ts };
  const replayed = journal.has(id) || undefined;
  const digest = sha256(JSON.stringify(["fork", sessionId, atSeq ?? null]));
  const dispatch = async () => ({ forkId: await sessions.actions.fork({ sessionId, atSeq }) });
  const { status, code, message } = await journal.send(id, digest, dispatch);
  const forkId = status === "accepted" && journal.forkOf(id);
  if (status === "expired") throw new ProtocolError("E_PROTOCOL", "This clientRequestId is too old");
  if (status === "rejected") throw new ProtocolError(code as ErrorCode, message ?? "This fork was refused before");
  if (!forkId) throw new ProtocolError("E_INTERNAL", "It is not known whether DSH made the fork. Check the list");
  call.reply({ clientRequestId, sourceSessionId: sessionId, sessionId: forkId, atSeq, replayed });
}

export async function models({ payload, sessions, reply }: Call<"c2s.session.models">): Promise<void> {
  reply({ ...payload, ...await sessions.actions.models(payload) });
}

export async function selectModel({ payload, sessions, reply }: Call<"c2s.session.selectModel">): Promise<void> {
  reply({ sessionId: payload.sessionId, selected: await sessions.actions.selectModel(payload) });
}
