// Lists the paths in a session's folder that differ from a commit. It does not look at their lines.
import type { ChangedFile } from "../../protocol/project.ts";
import type { PrivateDir } from "./private_dir.ts";
import { GitFailure, gitRecords } from "./process.ts";

export const SUBMODULE_MODE = "160000";
const STATUSES: Record<string, ChangedFile["status"]> = { A: "added", D: "deleted", R: "renamed", U: "conflicted" };
/** Compares the index. A staged deletion is left out, since the comparison of the files always has it. */
const STAGED = ["--cached", "--no-renames", "--diff-filter=AMT", "--ignore-submodules=all"];
/** git trusts the paths in an index or a tree, but one that is made by hand can lead out of the folder. */
const LEAVES_FOLDER = Deno.build.os === "windows" ? /(^|[/\\])\.{0,2}([/\\]|$)|:/ : /(^|\/)\.{0,2}(\/|$)/;

export interface Change extends Pick<ChangedFile, "path" | "status" | "oldPath" | "onlyStaged"> {
  /** What the commit has. Unset for a new file. */
  old?: { mode: string; id: string };
  newMode?: string;
  /** Set if git knows the id of the new content from the index. */
  newId?: string;
}

interface Selection {
  /** The one path that is wanted, if not all are. */
  only?: string;
  /** Changes past this number are only counted. */
  max: number;
}

interface Changes {
  /** Tracked files come first, so that a flood of untracked ones cannot push them out. */
  changes: Change[];
  omitted: number;
  submodules: string[];
}

export async function listChanges(dir: PrivateDir, commit: string, selection: Selection): Promise<Changes> {
  const [tracked, staged, { untracked, conflicted, submodules }] = await Promise.all([
    listTracked(dir, commit, selection, "--find-renames").catch((error) => {
      // Finding renames needs the old contents, which a partial clone may lack.
      if (error instanceof GitFailure) return listTracked(dir, commit, selection, "--no-renames");
      throw error;
    }),
    listTracked(dir, commit, selection, ...STAGED),
    listOthers(dir, selection),
  ]);
  const byPath = new Map(tracked.kept.map((change) => [change.path, change]));
  // A change that was staged and then undone in the file would still go into the next commit.
  for (const change of tracked.omitted > 0 ? [] : staged.kept) {
    if (!byPath.has(change.path)) byPath.set(change.path, { ...change, onlyStaged: true });
  }
  // A path can be in two lists. After `git rm --cached`, for example, it is both deleted and untracked.
  for (const change of [...conflicted.kept, ...untracked.kept]) {
    byPath.set(change.path, { ...byPath.get(change.path), ...change });
  }
  const changes = [...byPath.values()].slice(0, selection.max);
  return { changes, omitted: tracked.omitted + untracked.omitted + byPath.size - changes.length, submodules };
}

class SelectedChanges {
  readonly kept: Change[] = [];
  readonly #paths = new Set<string>();
  omitted = 0;

  constructor(readonly selection: Selection) {}

  add(change: Change): void {
    const { only = change.path, max } = this.selection;
    if (change.path !== only || LEAVES_FOLDER.test(change.path) || LEAVES_FOLDER.test(change.oldPath ?? only)) return;
    // Names that are not UTF-8 can read alike, and then only the first can be listed.
    if (this.kept.length >= max || this.#paths.has(change.path)) return void this.omitted++;
    this.kept.push(change);
    this.#paths.add(change.path);
  }
}

async function listTracked({ context }: PrivateDir, commit: string, selection: Selection, ...flags: string[]) {
  const selected = new SelectedChanges(selection);
  // To see whether a submodule's files have changed, git would run itself there, with the submodule's config.
  const args = ["diff", "--raw", "-z", "--no-abbrev", "--relative", "--ignore-submodules=dirty", ...flags];
  let fields: string[] = [];
  // The path "." applies before renames are found, so a file that was moved in from outside counts as new.
  for await (const records of gitRecords(context, [...args, commit, "--", "."])) {
    for (const record of records) {
      fields.push(record);
      const [summary = "", first = "", second] = fields;
      if (fields.length < (summary.includes("R") ? 3 : 2)) continue;
      fields = [];
      const [mode = "", newMode = "", id = "", newId = "", letter = ""] = summary.slice(1).split(" ");
      selected.add({
        path: second ?? first,
        status: STATUSES[letter.charAt(0)] ?? "modified",
        ...second !== undefined && { oldPath: first },
        ...isSet(mode) && { old: { mode, id } },
        ...isSet(newMode) && { newMode },
        ...isSet(newId) && { newId },
      });
    }
  }
  return selected;
}

/** git writes a missing mode or id as zeros. */
function isSet(field: string): boolean {
  return /[^0]/.test(field);
}

async function listOthers({ context, repository, mayHaveSubmodules }: PrivateDir, selection: Selection) {
  const [untracked, conflicted] = [new SelectedChanges(selection), new SelectedChanges(selection)];
  const submodules: string[] = [];
  const args = ["ls-files", "-z", "-t", "--others", "--exclude-standard"];
  // Submodules can only be found by listing the whole index, which is slow in a large repository.
  args.push(mayHaveSubmodules ? "--stage" : "--unmerged");
  // Without this git expands a sparse index, which updates the times of objects in the repository.
  if (repository.settings.get("index.sparse") === "true") args.push("--sparse");
  let lastConflict;
  for await (const records of gitRecords(context, args)) {
    for (const record of records) {
      if (record.startsWith("?")) {
        // A nested repository is listed as one path that ends in a slash.
        untracked.add({ path: record.slice(2).replace(/\/$/, ""), status: "untracked" });
        continue;
      }
      const tab = record.indexOf("\t");
      const path = record.slice(tab + 1);
      if (record[tab - 1] === "0") {
        if (record.startsWith(SUBMODULE_MODE, 2) && !LEAVES_FOLDER.test(path)) submodules.push(path);
      } else if (path !== lastConflict) {
        // Each side of a conflict has a record of its own.
        conflicted.add({ path, status: "conflicted" });
        lastConflict = path;
      }
    }
  }
  return { untracked, conflicted, submodules };
}
