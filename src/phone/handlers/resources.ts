// The requests that list a session's deliverables and the changes of its turns, and show one change. A deliverable is
// read with the requests of files.ts.
import { diffWithoutLines, readPatch } from "../../project/git/patch.ts";
import type { Diff } from "../../protocol/diffs.ts";
import { jsonBytes } from "../../runtime/bytes.ts";
import type { FileDiff } from "../../sessions/resources.ts";
import { ProtocolError } from "../errors.ts";
import type { Call } from "./call.ts";
import { sendDiffPage } from "./diff_pages.ts";
import { inTurn } from "./file_queues.ts";

/** No capability guards this request, so a device that could open none of the files gets an empty list. */
export function list(call: Call<"c2s.session.resources.list">): Promise<void> | void {
  const { payload, sessions, files, servesFiles, connection, reply } = call;
  const { sessionId } = payload;
  sessions.assertConnected();
  if (!sessions.catalog.isListed(sessionId) && sessions.catalog.folderOf(sessionId) === undefined) {
    throw new ProtocolError("E_NOT_FOUND", "There is no such session");
  }
  if (!servesFiles || !connection.has("prompt.send")) return reply({ sessionId, items: [], hasMore: false });
  return inTurn(call, "resources", async () => {
    const mayShow = await files.filterAnywhere(sessions.catalog.folderOf(sessionId));
    const page = { sessionId, ...await sessions.resources.list(payload, mayShow) };
    await connection.sender.sendBulk(jsonBytes(page), () => reply(page));
  });
}

export function diff(call: Call<"c2s.session.changes.diff">): Promise<void> {
  const { payload: { offset, ...address }, sessions, files, connection, reply } = call;
  return inTurn(call, "resources", async () => {
    const mayShow = await files.filterAnywhere(sessions.catalog.folderOf(address.sessionId));
    const file = await sessions.resources.diff(address, mayShow);
    const about = { ...address, path: file?.display ?? "", ...file?.coarse && { coarse: true as const } };
    await sendDiffPage(await linesOf(file), file ? offset : 0, {
      connection,
      reply: (page) => reply({ ...about, ...page }),
    });
  });
}

function linesOf(file: FileDiff | undefined): Diff | Promise<Diff> {
  if (file?.kind !== "text") return diffWithoutLines(file?.kind ?? "expired");
  return readPatch(file.hunks.map(({ oldStart, oldLines, newStart, newLines, lines }) => [
    `@@ -${oldStart},${oldLines} +${newStart},${newLines} @@`,
    ...lines,
  ]));
}
