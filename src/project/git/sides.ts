// Finds out what is on the old and the new side of each change, and how large it is, before git reads any content.
// One FIFO, unreadable file or missing object would make git fail for all files, and one huge file would make it slow.
import { constants, type Stats } from "node:fs";
import { access, lstat } from "node:fs/promises";
import { join } from "node:path";
import { PROJECT_REFUSALS } from "../../protocol/project.ts";
import { MIB } from "../../runtime/bytes.ts";
import { type Change, SUBMODULE_MODE } from "./changes.ts";
import type { PrivateDir } from "./private_dir.ts";
import { gitLines } from "./process.ts";

/** The lines of a file are not compared if either side is larger. */
export const MAX_FILE_BYTES = 8 * MIB;
/** Thousands of file operations at once would hold up the event loop. */
const BATCH_FILES = 50;

export interface Sides extends Change {
  /** The size of the old side. */
  oldBytes: number;
  /** The size of the new side. */
  newBytes: number;
  /** What is at the path now. Unset if the file is deleted, left out of a sparse checkout, or `onlyStaged`. */
  stats?: Stats;
  /** Why the sides cannot be compared. */
  refusal?: string;
}

type Present = Pick<Sides, "stats" | "refusal">;

export async function measureSides(dir: PrivateDir, changes: Change[]): Promise<Sides[]> {
  const [sizes, present] = await Promise.all([blobSizes(dir, changes), examineAll(dir.context.cwd, changes)]);
  return changes.map((change, at) => {
    const { old, newId } = change;
    const file = present[at] ?? {};
    const oldBytes = old && old.mode !== SUBMODULE_MODE ? sizes.get(old.id) : 0;
    return {
      ...change,
      ...file,
      oldBytes: oldBytes ?? 0,
      newBytes: file.stats?.size ?? sizes.get(newId ?? "") ?? 0,
      ...oldBytes === undefined && { refusal: PROJECT_REFUSALS.notDownloaded },
      // This is a file that has just been removed.
      ...!file.stats && !old && !newId && { refusal: PROJECT_REFUSALS.noFile },
      ...!file.stats && change.path.includes("\ufffd") && { refusal: PROJECT_REFUSALS.badName },
    };
  });
}

async function examineAll(folder: string, changes: Change[]): Promise<Present[]> {
  const present: Present[] = [];
  for (let at = 0; at < changes.length; at += BATCH_FILES) {
    const batch = changes.slice(at, at + BATCH_FILES);
    present.push(
      ...await Promise.all(
        batch.map((it) => it.status === "deleted" || it.onlyStaged ? {} : examine(join(folder, it.path))),
      ),
    );
  }
  return present;
}

async function examine(path: string): Promise<Present> {
  const stats = await lstat(path).catch(() => undefined);
  if (!stats) return {};
  if (stats.isSymbolicLink() || stats.isDirectory()) return { stats };
  if (!stats.isFile()) return { stats, refusal: PROJECT_REFUSALS.notRegular };
  return await access(path, constants.R_OK).then(
    () => ({ stats }),
    () => ({ stats, refusal: PROJECT_REFUSALS.unreadable }),
  );
}

async function blobSizes({ context }: PrivateDir, changes: Change[]): Promise<Map<string, number>> {
  const input = changes.flatMap(({ old, newId }) => [old?.id, newId]).map((id) => id ? `${id}\n` : "").join("");
  const lines = input ? await gitLines(context, ["cat-file", "--batch-check", "--buffer"], { input }) : [];
  const blobs = lines.map((line) => line.split(" ")).filter(([, type]) => type === "blob");
  return new Map(blobs.map(([id = "", , size]) => [id, Number(size)]));
}
