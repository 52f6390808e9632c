// `bridge logs`: prints the log in the data directory, and with --follow each line that is added to it.
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { KIB } from "../../runtime/bytes.ts";
import { logPaths } from "./log_file.ts";

const POLL_MS = 200;

export async function logs({ dataDir, follow }: { dataDir: string; follow?: boolean }): Promise<void> {
  if (!Object.values(logPaths(dataDir)).some(existsSync)) {
    const missing =
      `There is no log in ${dataDir}. \`bridge serve\` writes one there, unless it has another --data-dir.`;
    if (!follow) throw new Error(missing);
    console.error(`note: ${missing}`);
  }
  using reader = new LogReader(dataDir);
  try {
    do {
      for (let bytes of reader.newBytes()) {
        while (bytes.length > 0) bytes = bytes.subarray(await Deno.stdout.write(bytes));
      }
    } while (follow && await sleep(POLL_MS, true));
  } catch (error) {
    // A program such as `head` has read all that it wants.
    if (!(error instanceof Deno.errors.BrokenPipe)) throw error;
  }
}

/** Keeps the log's files open between reads, so that one can be read to its end after it is renamed or deleted. */
export class LogReader implements Disposable {
  readonly #dataDir: string;
  /** By inode, oldest first. An inode is not used again while its file is open. */
  readonly #files = new Map<number | null, Deno.FsFile>();

  constructor(dataDir: string) {
    this.#dataDir = dataDir;
  }

  /** What has been logged since the last call, or at the first call all that is kept. */
  *newBytes(): Generator<Uint8Array> {
    const { current, older } = logPaths(this.#dataDir);
    // In this order, a rotation between the two opens gives one file twice. In the other order it would skip one.
    const found = [current, older].flatMap((path) => openIfThere(path) ?? []).reverse();
    const inodes = found.map((file) => {
      const { ino } = file.statSync();
      if (this.#files.getOrInsert(ino, file) !== file) file.close();
      return ino;
    });
    for (const [ino, file] of this.#files) {
      yield* restOf(file);
      if (inodes.includes(ino)) continue;
      this.#files.delete(ino);
      file.close();
    }
  }

  [Symbol.dispose](): void {
    for (const file of this.#files.values()) file.close();
  }
}

function openIfThere(path: string): Deno.FsFile | undefined {
  try {
    return Deno.openSync(path);
  } catch (error) {
    if (!(error instanceof Deno.errors.NotFound)) throw error;
  }
}

function* restOf(file: Deno.FsFile): Generator<Uint8Array> {
  const wasEmptied = file.statSync().size < file.seekSync(0, Deno.SeekMode.Current);
  if (wasEmptied) file.seekSync(0, Deno.SeekMode.Start);
  const buffer = new Uint8Array(64 * KIB);
  for (let count; (count = file.readSync(buffer));) yield buffer.slice(0, count);
}
