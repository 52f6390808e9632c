// Emulates the unarchiving of a session. The real DSH 0.1.0 behind the front cannot take a session out of its archive,
// so the front removes restored sessions from every list of archived ids that it passes on.

/** Shared by all fronts, so that it outlives a restart as DSH's own store does. */
const restored = new Set();

/** A reply or a frame of the host, without the sessions that were unarchived. */
export function stillArchived(value) {
  return { ...value, archivedSessionIds: value.archivedSessionIds?.filter((id) => !restored.has(id)) };
}

export function archive(mirror, sessionId) {
  return mirror.exclusive(async () => {
    const reply = await mirror.upstream.call("workspace.archiveSession", { sessionId });
    // The host sends no frame for a session that it has in its archive already.
    if (restored.delete(sessionId)) mirror.workspaces.publish({ type: "archived", ...stillArchived(reply) });
    return stillArchived(reply);
  });
}

export function unarchive(mirror, sessionId) {
  return mirror.exclusive(async () => {
    const { archivedSessionIds } = stillArchived(await mirror.upstream.call("workspace.list"));
    if (!archivedSessionIds.includes(sessionId)) return { archivedSessionIds };
    restored.add(sessionId);
    const reply = stillArchived({ archivedSessionIds });
    mirror.workspaces.publish({ type: "archived", ...reply });
    return reply;
  });
}
