// Opens the spill files in which DSH keeps the whole of an output that it has shortened. Their paths come from text
// that a command controls, and the command may be able to write in the temporary folder, while the bridge runs outside
// the sandbox. So a file is opened only if it is in every way what DSH would have written during this very call.
import { Buffer } from "node:buffer";
import { constants, type Stats } from "node:fs";
import { type FileHandle, lstat, open, realpath } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, dirname, resolve } from "node:path";
import type { Spill } from "../../host/result_markers.ts";
import { sha256Hex } from "../../runtime/bytes.ts";
import { SECOND } from "../../runtime/clock.ts";
import { isWithin } from "../../runtime/paths.ts";

/** The kernel stamps files from a clock that can be a few ticks behind the one that stamps DSH's events. */
const CLOCK_SLACK_MS = 50;
/** Newer releases put this between the start and the end of a result that they have shortened. */
const GAP = "\n\n[...]\n\n";
const BYTE_ORDER_MARK = "\ufeff";

/** Bytes that can be read by range, whether they are in a file or in memory. */
export interface Bytes {
  size: number;
  read(start: number, end: number): Promise<Buffer>;
}

/** `gone`: nothing is at the path. `refused`: something is, but it cannot be trusted. */
type Opened = Bytes | "gone" | "refused";

interface SpillOwner {
  /** The session, and those that it was forked from: a fork's log names their files. */
  sessionIds: string[];
  /** Where the session works, which its commands can always write in. */
  folder: string | undefined;
  startedAt: number;
  endedAt: number;
}

/** The files of one call. They stay open until disposal, so that what is read is what was checked. */
export class SpillFiles {
  readonly #owner: SpillOwner;
  readonly #handles: FileHandle[] = [];

  constructor(owner: SpillOwner) {
    this.#owner = owner;
  }

  /** The file with a whole result, of which the log has `kept`: its start, followed by its end. */
  async result({ path, omittedBytes }: Spill, kept: string): Promise<Opened> {
    const sessions = this.#owner.sessionIds.map((id) => `session-${sha256Hex(id).slice(0, 12)}`);
    const root = dirname(dirname(path));
    if (!sessions.includes(basename(dirname(path))) || !/^dsh-spill-[a-z0-9]{6}$/i.test(basename(root))) {
      return "refused";
    }
    const file = await this.#open(path, [root, dirname(path)]);
    if (typeof file === "string") return file;
    // DSH drops a byte order mark when it decodes the start for the log.
    const hasMark = (await file.read(0, 3)).toString() === BYTE_ORDER_MARK && !kept.startsWith(BYTE_ORDER_MARK);
    const logged = Buffer.from(hasMark ? BYTE_ORDER_MARK + kept : kept);
    const gap = logged.length + omittedBytes - file.size;
    if (gap !== 0 && !(gap === GAP.length && kept.includes(GAP))) return "refused";
    // The log does not say where the start stops, so all that differs from the file's start has to be the file's end.
    const start = await file.read(0, logged.length);
    const differsAt = logged.findIndex((byte, i) => byte !== start[i]);
    const end = logged.subarray(differsAt < 0 ? logged.length : differsAt + gap);
    return end.equals(await file.read(file.size - end.length, file.size)) ? file : "refused";
  }

  /** The file with a command's whole stdout or stderr. The caller compares it with the log, by `endsWith`. */
  stream(path: string): Promise<Opened> {
    return this.#open(path, [dirname(path)]);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all(this.#handles.map((handle) => handle.close()));
  }

  /** `folders` are those that DSH makes for the file, outermost first. */
  async #open(path: string, folders: [string, ...string[]]): Promise<Opened> {
    // On Windows, even looking at a path that starts with two backslashes connects to the server that it names.
    if (resolve(path) !== path || path.startsWith("\\")) return "refused";
    try {
      if (!await this.#isTemporaryFolder(dirname(folders[0]))) return "refused";
      for (const folder of folders) {
        const stats = await lstat(folder);
        if (!stats.isDirectory() || !isPrivate(stats)) return "refused";
      }
      const seen = await lstat(path);
      if (!seen.isFile()) return "refused";
      // The file can be swapped after that look. So a FIFO must not block, and what was opened is compared.
      const handle = await open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
      this.#handles.push(handle);
      const stats = await handle.stat();
      const isSame = stats.isFile() && stats.dev === seen.dev && stats.ino === seen.ino;
      return isSame && stats.nlink === 1 && isPrivate(stats) && this.#isFromCall(stats)
        ? bytesOf(handle, stats.size)
        : "refused";
    } catch (error) {
      return error instanceof Error && "code" in error && error.code === "ENOENT" ? "gone" : "refused";
    }
  }

  /**
   * DSH does not say which temporary folder it uses. The bridge's own is trusted. Any other must be reached without a
   * link, except macOS's links into /private, and must be outside the session's folder.
   */
  async #isTemporaryFolder(path: string): Promise<boolean> {
    if (path === resolve(tmpdir())) return true;
    const real = await realpath(path);
    if (real !== path && !(Deno.build.os === "darwin" && real === `/private${path}`)) return false;
    const { folder } = this.#owner;
    return !folder || !isWithin(await realpath(folder).catch(() => folder), real);
  }

  /**
   * Rules out the files of other calls, and any that changed later. A program can set a file's modification time but
   * not its change time, which Deno gives only in whole seconds. So both are checked.
   */
  #isFromCall({ mtimeMs, ctimeMs }: Stats): boolean {
    const [from, to] = [this.#owner.startedAt - CLOCK_SLACK_MS, this.#owner.endedAt + CLOCK_SLACK_MS];
    return mtimeMs >= from && mtimeMs <= to && ctimeMs > from - SECOND && ctimeMs <= to;
  }
}

/** Whether `text`, which DSH decoded from the last bytes of a stream, is the end of `file`. */
export async function endsWith(file: Bytes, text: string): Promise<boolean> {
  // DSH may have cut a character in two. A byte that is not UTF-8 takes more room in the text, so enough is read.
  const end = await file.read(Math.max(0, file.size - Buffer.byteLength(text)), file.size);
  return end.toString().endsWith(text.replace(/^\ufffd{1,3}/, ""));
}

/** Windows has neither owners' ids nor modes. */
function isPrivate({ uid, mode }: Stats): boolean {
  return Deno.build.os === "windows" || (uid === Deno.uid() && (mode & 0o077) === 0);
}

function bytesOf(handle: FileHandle, size: number): Bytes {
  return {
    size,
    async read(start, end) {
      const { buffer, bytesRead } = await handle.read(Buffer.alloc(end - start), 0, end - start, start);
      return buffer.subarray(0, bytesRead);
    },
  };
}
