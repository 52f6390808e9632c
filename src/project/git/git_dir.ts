// Finds a folder's git directory without running git, so that the file browser can keep it closed.
import { realpath } from "node:fs/promises";
import { join, resolve } from "node:path";
import { KIB } from "../../runtime/bytes.ts";
import { readRegularFile } from "./regular_file.ts";

/** Its real path. That has another name if `.git` is a link, or a file such as `gitdir: .bare`. */
export async function gitDirOf(folder: string): Promise<string | undefined> {
  const file = await readRegularFile(join(folder, ".git"), 8 * KIB);
  const named = /^gitdir: (.+)/.exec(new TextDecoder().decode(file?.bytes))?.[1];
  return await realpath(resolve(folder, named ?? ".git")).catch(() => undefined);
}
