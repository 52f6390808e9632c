// The requests about what has changed in a session's folder.
import { jsonBytes, KIB } from "../../runtime/bytes.ts";
import { firstPage } from "../../sessions/truncate.ts";
import type { Call } from "./call.ts";
import { sendDiffPage } from "./diff_pages.ts";
import { sessionFolder } from "./session_folder.ts";

/** A longer list waits until the link has room, so that it does not hold back an approval. */
const SMALL_LIST_BYTES = 8 * KIB;

export async function status({ payload, sessions, git, connection, reply }: Call<"c2s.git.status">): Promise<void> {
  const all = await git.status(await sessionFolder(sessions, payload.sessionId), payload.against);
  // With very long paths, even the bounded list can be too large for a frame.
  const files = firstPage(all.files);
  const omitted = (all.omitted ?? 0) + all.files.length - files.length;
  const list = { ...all, files, ...omitted > 0 && { omitted } };
  const bytes = jsonBytes(list);
  if (bytes <= SMALL_LIST_BYTES) return reply(list);
  await connection.sender.sendBulk(bytes, () => reply(list));
}

export async function diff(call: Call<"c2s.git.diff">): Promise<void> {
  const { payload, sessions, git } = call;
  await sendDiffPage(await git.diff(await sessionFolder(sessions, payload.sessionId), payload), payload.offset, call);
}
