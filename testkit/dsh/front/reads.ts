// The Remote API endpoints that only read, as the front serves them: lists, pages of a log, and streams.
import { stillArchived } from "./archive.ts";
import { badRequest, Refusal } from "./errors.ts";
import { presetName } from "./presets.ts";
import { recordsOf } from "./runs.ts";

const DEFAULT_MAX_MESSAGES = 50;

function checkWindow({ throughSeq, beforeSeq, maxMessages = DEFAULT_MAX_MESSAGES, turnWindow }) {
  const bounds = [[throughSeq, -1], [beforeSeq, 0], [maxMessages, 1]];
  if (turnWindow) bounds.push([turnWindow.minMessages, 1], [turnWindow.minTurns, 1]);
  if (bounds.some(([value, least]) => value !== undefined && !(Number.isSafeInteger(value) && value >= least))) {
    throw badRequest("A seq or a count is not an integer in its range");
  }
  if (turnWindow?.minMessages > maxMessages) throw badRequest("minMessages is above maxMessages");
}

/** A page starts at a message, or at the first event that the message cites, and so can start inside a turn. */
function pageOf(log, { throughSeq = log.cursor, beforeSeq = Infinity, maxMessages, turnWindow }) {
  if (throughSeq > log.cursor) {
    // These are DSH's exact words. In 0.1.2 they are the only way to learn where a log ends without loading its
    // session, so asking for the highest seq of all is no violation.
    const message = `session page through seq ${throughSeq} is past cursor ${log.cursor}`;
    throw throughSeq === Number.MAX_SAFE_INTEGER ? new Refusal("gateway/bad-request", message) : badRequest(message);
  }
  const events = log.events.slice(0, Math.min(throughSeq + 1, beforeSeq));
  let [messages, turns] = [0, 0];
  const oldest = events.findLast(({ type, surfaceOp }) => {
    if (type === "turn/start") return ++turns >= turnWindow?.minTurns && messages >= turnWindow.minMessages;
    const counts = surfaceOp === "append" && (type === "user/message" || type === "assistant/message");
    return counts && ++messages >= (maxMessages ?? DEFAULT_MAX_MESSAGES);
  });
  const from = oldest ? (oldest.sourceEventSeqs ?? []).reduce((a, b) => Math.min(a, b), oldest.seq) : 0;
  return { cursor: throughSeq, records: recordsOf(events.slice(from)), hasMore: from > 0 };
}

export function reads(mirror, home) {
  const { upstream, current } = mirror;

  /** A subagent can be read only through its parent, and with its mode. */
  async function open(request) {
    checkWindow(request);
    const { kind, sessionId, parentSessionId, childSessionId, mode } = request.address;
    const row = await mirror.row(sessionId ?? childSessionId);
    if (kind === "session") {
      if (!row) throw new Refusal("session/not-found", `There is no session ${sessionId}`, { sessionId });
      const reason = "subagent";
      if (row.origin) throw new Refusal("session/agent-busy", "A subagent needs its parent's address", { reason });
      return { row, ...await mirror.read(sessionId) };
    }
    if (!row) throw new Refusal("subagent/not-found", "There is no such subagent", { parentSessionId, childSessionId });
    const read = await mirror.read(childSessionId);
    const modes = ["unknown", read.projections.values.subagent?.mode];
    if (!row.origin || row.parentSessionId !== parentSessionId || !modes.includes(mode)) {
      throw new Refusal("subagent/unauthorized", "The subagent has another parent or mode", { childSessionId });
    }
    return { row, ...read };
  }

  function headerOf({ sessionId: id, cwd, origin, parentSessionId, agentPreset, updatedAt }, log) {
    const createdAt = log.events[0]?.time ?? updatedAt;
    const header = { id, createdAt, cwd, origin, agentPreset: presetName(agentPreset, current) };
    if (!current) return { ...header, version: 0, parentSession: parentSessionId };
    return { ...header, version: 4, parentSession: origin && parentSessionId, isSeeded: !origin && !!parentSessionId };
  }

  async function page(request) {
    const { cursor, ...rest } = pageOf((await open(request)).log, request);
    return current ? { cursor, ...rest } : rest;
  }

  const endpoints = {
    "session/list": async () => ({ items: await mirror.summaries() }),
    "session/page": page,
    "session/events": page,
    async "session/projections"({ sessionId }) {
      return await mirror.row(sessionId) ? { kind: "sequenced", ...(await mirror.read(sessionId)).projections } : null;
    },
    async "session/follow"(request, stream) {
      const { row, log, projections } = await open(request);
      const { assistantStream, activate = !current } = request;
      stream.push({
        type: "snapshot",
        header: headerOf(row, log),
        ...pageOf(log, request),
        projections,
        ...assistantStream && { assistantStream: mirror.isLoaded(row.sessionId) ? log.streaming : { revision: 0 } },
      });
      log.followers.join({ ...stream, assistantStream });
      if (!activate || row.origin || mirror.isLoaded(row.sessionId)) return;
      upstream.load(row.sessionId)
        .catch(({ message }) => mirror.events.emit("api-session/error", row.sessionId, message));
    },
    async "session/control"(_, stream) {
      stream.push({ type: "baseline", value: await mirror.controlBaseline() });
      mirror.control.join(stream);
    },
    async "workspace/follow"(_, stream) {
      const value = { ...stillArchived(await upstream.call("workspace.list")), ...current && { pinnedSessionIds: [] } };
      stream.push({ type: "baseline", value });
      mirror.workspaces.join(stream);
    },
    "$events": (_, stream) => mirror.events.open(stream, home),
  };
  return Object.fromEntries(
    Object.entries(endpoints).map(([name, read]) => [name, (...args) => mirror.exclusive(() => read(...args))]),
  );
}
