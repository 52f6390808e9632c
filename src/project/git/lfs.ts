// Recognises the files that Git LFS manages, without running it. git stores a short pointer for such a file, and with
// no filter it takes the difference between the pointer and the content for a change.
import { Buffer } from "node:buffer";
import { join } from "node:path";
import { MIB } from "../../runtime/bytes.ts";
import { readRegularFile } from "./regular_file.ts";
import type { PrivateDir } from "./private_dir.ts";
import { gitLines } from "./process.ts";
import type { Sides } from "./sides.ts";

const POINTER = /^(\w+) blob \d+\nversion https:\/\/git-lfs\.github\.com\/spec\/v1\noid sha256:(\w{64})\nsize (\d+)$/gm;
/** The sizes of a pointer to a file of one byte, and to one of many terabytes. */
const [MIN_POINTER_BYTES, MAX_POINTER_BYTES] = [126, 140];
/** For one list. Files past it are taken to have changed. */
const MAX_HASHED_BYTES = 128 * MIB;

/** For each of `files` whose old side is a pointer, whether the file still has the content that it points to. */
export async function compareWithPointers(
  { context }: PrivateDir,
  files: Sides[],
): Promise<Map<Sides, "same" | "changed">> {
  const small = files.filter(({ oldBytes }) => oldBytes >= MIN_POINTER_BYTES && oldBytes <= MAX_POINTER_BYTES);
  const input = small.map(({ old }) => `${old?.id}\n`).join("");
  const blobs = input ? (await gitLines(context, ["cat-file", "--batch"], { input })).join("\n") : "";
  const pointers = new Map(blobs.matchAll(POINTER).map(([, id, sha256, size]) => [id, { sha256, size: Number(size) }]));
  const results = new Map<Sides, "same" | "changed">();
  let budget = MAX_HASHED_BYTES;
  for (const file of small) {
    const pointer = pointers.get(file.old?.id);
    if (!pointer) continue;
    results.set(file, "changed");
    if (!file.stats?.isFile() || file.newBytes !== pointer.size || pointer.size > budget) continue;
    budget -= pointer.size;
    const content = await readRegularFile(join(context.cwd, file.path), pointer.size);
    const digest = content && Buffer.from(await crypto.subtle.digest("SHA-256", content.bytes)).toString("hex");
    if (digest === pointer.sha256) results.set(file, "same");
  }
  return results;
}
