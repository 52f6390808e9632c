// Makes the `@` menu of a message box: files from DSH, and sessions from the bridge's own list.
import { HostError, isHostError } from "../host/errors.ts";
import type { Host } from "../host/host.ts";
import { mentionOf } from "../host/references.ts";
import type { References, SessionSummary } from "../protocol/objects.ts";
import type { Catalog } from "./catalog.ts";

/** The protocol's limits. */
const MAX_ITEMS = { files: 30, sessions: 10 };

/** A session is found by its name or its project's. Those in the same folder come first, and then the newest. */
export async function findReferences(
  host: Host,
  catalog: Catalog,
  { sessionId, query }: { sessionId: string; query: string },
): Promise<References> {
  if (catalog.familyOf(sessionId).length === 0) throw new HostError("not-found", "There is no such session");
  // If DSH fails to list the files, the sessions are still worth showing.
  const files = await host.findFiles({ sessionId, query }).catch((error) =>
    isHostError(error, "unsupported") ? undefined : []
  );
  const [folder, wanted] = [catalog.folderOf(sessionId), query.toLowerCase()];
  const isNear = ({ id }: SessionSummary) => folder !== undefined && catalog.folderOf(id) === folder;
  const sessions = catalog.list()
    .filter(({ id, title, workspaceLabel }) =>
      id !== sessionId && title && `${title}\n${workspaceLabel ?? ""}`.toLowerCase().includes(wanted)
    )
    .sort((a, b) => Number(isNear(b)) - Number(isNear(a)))
    .slice(0, MAX_ITEMS.sessions)
    .map((it) => ({
      sessionId: it.id,
      label: it.title,
      mention: mentionOf(it.id, it.title),
      sameWorkspace: isNear(it),
    }));
  return {
    files: { available: files !== undefined, items: files?.slice(0, MAX_ITEMS.files) ?? [] },
    sessions: { available: true, items: sessions },
  };
}
