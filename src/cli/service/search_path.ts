// Works out the PATH to write into the service's file, from the PATH of the user's shell. The service manager's own
// PATH has none of the folders that a shell's profile adds.
import { existsSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { isAbsolute } from "node:path";
import { findProgram } from "../../runtime/programs.ts";
import { parsePath } from "../flags.ts";

/** The bridge runs `ps` and `grep` from these. */
const SYSTEM_FOLDERS = ["/usr/bin", "/bin"];
/** Folders that npm and similar tools put on the PATH only while one command runs. */
const NPM_SCRIPT_FOLDER = /\/(node_modules\/\.bin|node-gyp-bin)$/;
/** Where there is no Node, Deno puts a stand-in for it in front of its own PATH. */
const DENOS_NODE = "/node_compat_bin";

/** Whether `path` is in a folder that is emptied without notice. */
export function isTemporary(path: string): boolean {
  return path.includes("/_npx/") || ["/tmp", "/private/tmp", tmpdir()].some((dir) => path.startsWith(`${dir}/`));
}

/**
 * The folders of `path` that will still be valid when the service runs. Relative and temporary ones are dropped, unless
 * one of `programs` is found there.
 */
export function stablePathFolders(path: string, programs: string[]): string[] {
  const entries = path.split(":").map((entry) => ({ entry, folder: folderOf(entry) }))
    .filter(({ folder }) => !folder.includes(":") && !folder.endsWith(DENOS_NODE));
  const needed = programs.map((name) => entries.find(({ folder }) => findProgram(name, { PATH: folder })));
  const isStable = ({ entry, folder }: { entry: string; folder: string }) =>
    (isAbsolute(entry) || entry.startsWith("~/")) && !isTemporary(folder) && !NPM_SCRIPT_FOLDER.test(folder);
  const kept = entries.filter((it) => isStable(it) || needed.includes(it)).map(({ folder }) => folder);
  return [...new Set([...kept, ...SYSTEM_FOLDERS])];
}

/** fnm gives each shell its own symlink to the Node in use. The link does not outlast a logout, so it is resolved. */
function folderOf(entry: string): string {
  const folder = parsePath(entry);
  return folder.includes("/fnm_multishells/") && existsSync(folder) ? realpathSync(folder) : folder;
}
