// The first step of every request about git or files: which folder the session works in.
import { realFolder } from "../../project/folder.ts";
import type { Sessions } from "../../sessions/sessions.ts";
import { ProtocolError } from "../errors.ts";

/** The folder always comes from DSH, and never from the phone. */
export async function sessionFolder(sessions: Sessions, sessionId: string): Promise<string> {
  sessions.assertConnected();
  const folder = sessions.catalog.folderOf(sessionId);
  if (folder === undefined) throw new ProtocolError("E_NOT_FOUND", "There is no such session, or it has no folder");
  return await realFolder(folder);
}
