// The requests about what has changed in a session's folder.
import { PROJECT_REFUSALS } from "../../protocol/project.ts";
import { jsonBytes, KIB } from "../../runtime/bytes.ts";
import { firstPage } from "../../sessions/truncate.ts";
import { ProtocolError } from "../errors.ts";
import type { Call } from "./call.ts";
import { sendDiffPage } from "./diff_pages.ts";
import { sessionFolder } from "./session_folder.ts";

/** A longer list waits until the link has room, so that it does not hold back an approval. */
const SMALL_LIST_BYTES = 8 * KIB;

export async function status(call: Call<"c2s.git.status">): Promise<void> {
  const { payload, sessions, git, connection, reply } = call;
  const folder = await sessionFolder(sessions, payload.sessionId);
  const [all, mayShow] = await Promise.all([git.status(folder, payload.against), call.files.filterFor(folder)]);
  const shown = all.files.filter(({ path }) => mayShow(path));
  // With very long paths, even the bounded list can be too large for a frame.
  const files = firstPage(shown);
  const omitted = (all.omitted ?? 0) + shown.length - files.length;
  const list = { ...all, files, ...omitted > 0 && { omitted } };
  const bytes = jsonBytes(list);
  if (bytes <= SMALL_LIST_BYTES) return reply(list);
  await connection.sender.sendBulk(bytes, () => reply(list));
}

export async function diff(call: Call<"c2s.git.diff">): Promise<void> {
  const { payload, sessions, git, files } = call;
  const folder = await sessionFolder(sessions, payload.sessionId);
  const mayShow = await files.filterFor(folder);
  if (!mayShow(payload.path)) throw new ProtocolError("E_FORBIDDEN", PROJECT_REFUSALS.unreadable);
  await sendDiffPage(await git.diff(folder, payload), payload.offset, call);
}
