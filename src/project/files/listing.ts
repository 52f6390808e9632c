// Lists one folder: its folders and then its files, each in natural order.
import { lstat } from "node:fs/promises";
import { join, posix } from "node:path";
import { type FileEntry, type FileListing, PROJECT_REFUSALS } from "../../protocol/project.ts";
import { ProjectError } from "../errors.ts";
import { compareNames, entriesOf, isCandidate, MAX_ENTRIES, Shortlist } from "./entries.ts";
import { refuseFileError, type Root } from "./root.ts";

/** This many take a second or two. A larger folder is listed as if it had only these. */
const MAX_READ_ENTRIES = 250_000;

export async function listFolder(
  root: Root,
  { path, hidden }: { path: string; hidden: boolean },
): Promise<Pick<FileListing, "entries" | "truncated">> {
  const folder = await root.resolve(join(root.path, path));
  const stats = await lstat(folder).catch(refuseFileError);
  if (!stats.isDirectory()) throw new ProjectError("E_UNSUPPORTED", PROJECT_REFUSALS.notFolder);
  const { names, isTruncated } = await firstNames(folder, hidden).catch(refuseFileError);
  const { entries, isWhole } = await entriesOf(root, folder, names);
  if (!isWhole && entries.length === 0) throw new ProjectError("E_BUSY", PROJECT_REFUSALS.changed);
  return {
    entries: entries.sort(foldersFirst).slice(0, MAX_ENTRIES)
      .map((entry) => ({ ...entry, path: posix.join(path, entry.name) })),
    truncated: isTruncated || !isWhole || entries.length > MAX_ENTRIES,
  };
}

/** Whether a link belongs with the folders is not known until it is followed, so each type has a list of its own. */
async function firstNames(folder: string, hidden: boolean): Promise<{ names: string[]; isTruncated: boolean }> {
  const lists = new Map<string, Shortlist<string>>();
  let count = 0;
  // Node's `readdir` and `opendir` take in a whole folder at once here, which stalls the event loop if it is large.
  for await (const entry of Deno.readDir(folder)) {
    if (++count > MAX_READ_ENTRIES) break;
    if (!isCandidate(entry, hidden)) continue;
    const type = entry.isSymlink ? "link" : entry.isDirectory ? "folder" : "file";
    lists.getOrInsertComputed(type, () => new Shortlist(compareNames)).add(entry.name);
  }
  const names = [...new Set([...lists.values()].flatMap((list) => list.sorted()))];
  return { names, isTruncated: count > MAX_READ_ENTRIES || lists.values().some((list) => list.isTruncated) };
}

function foldersFirst(a: FileEntry, b: FileEntry): number {
  return Number(a.kind === "file") - Number(b.kind === "file") || compareNames(a.name, b.name);
}
