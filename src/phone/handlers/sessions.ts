// The requests that list sessions, and that make, rename, archive or fork one, or choose its model.
import type { SessionSummary } from "../../protocol/objects.ts";
import { firstPage, PAGE_BYTES, truncateJson } from "../../sessions/truncate.ts";
import type { Call } from "./call.ts";
import { runOnce } from "./once.ts";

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

export async function create(call: Call<"c2s.session.create">): Promise<void> {
  const { payload: { clientRequestId, ...request }, sessions, reply } = call;
  if (clientRequestId === undefined) return reply(await sessions.actions.create(request));
  const { forkId: sessionId = "" } = await runOnce(call, {
    clientRequestId,
    sessionId: "",
    content: ["create", "cwd" in request ? request.cwd : request.workspaceId, request.agentPreset],
    dispatch: async () => ({ forkId: (await sessions.actions.create(request)).sessionId }),
  });
  reply({ sessionId });
}

export async function newOptions({ sessions, reply }: Call<"c2s.session.newOptions">): Promise<void> {
  reply(truncateJson(await sessions.actions.newSessionOptions(), PAGE_BYTES));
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

/** A repeated request names the same fork, and makes no second one. */
export async function fork(call: Call<"c2s.session.fork">): Promise<void> {
  const { payload: { clientRequestId, sessionId, atSeq }, sessions, reply } = call;
  const { forkId = "", replayed } = await runOnce(call, {
    clientRequestId,
    sessionId,
    content: ["fork", sessionId, atSeq ?? null],
    dispatch: async () => ({ forkId: await sessions.actions.fork({ sessionId, atSeq }) }),
  });
  reply({ clientRequestId, sourceSessionId: sessionId, sessionId: forkId, atSeq, replayed });
}

export async function models({ payload, sessions, reply }: Call<"c2s.session.models">): Promise<void> {
  reply({ ...payload, ...await sessions.actions.models(payload) });
}

export async function selectModel({ payload, sessions, reply }: Call<"c2s.session.selectModel">): Promise<void> {
  reply({ sessionId: payload.sessionId, selected: await sessions.actions.selectModel(payload) });
}
