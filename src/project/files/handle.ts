// Opens a file in a session's folder for reading, and makes sure that what was opened is the file that was checked.
import { Buffer } from "node:buffer";
import { constants, type Stats } from "node:fs";
import { type FileHandle, lstat, open } from "node:fs/promises";
import { basename, dirname } from "node:path";
import { type FileInfo, PROJECT_REFUSALS } from "../../protocol/project.ts";
import { sha256 } from "../../runtime/bytes.ts";
import { ProjectError } from "../errors.ts";
import { refuseFileError, type Root } from "./root.ts";
import { mediaTypeOf } from "./types.ts";

/** Without `O_NONBLOCK`, opening a FIFO that has just taken the file's place would wait for a writer for ever. */
const OPEN_FLAGS = constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY;

export class OpenFile implements AsyncDisposable {
  /** The file as it was when it was opened. */
  readonly info: Required<FileInfo>;
  readonly #handle: FileHandle;

  private constructor(handle: FileHandle, name: string, stats: Stats) {
    this.#handle = handle;
    this.info = { name, version: versionOf(stats), mediaType: mediaTypeOf(name), bytes: stats.size };
  }

  /** Follows the links in `path` that stay inside `root`. The file is named after where they lead. */
  static async within(root: Root, path: string): Promise<OpenFile> {
    await using unconfirmed = new AsyncDisposableStack();
    let latest: OpenFile | undefined;
    unconfirmed.defer(() => latest?.[Symbol.asyncDispose]());
    const trusted = await root.lookSafely([path], async () => {
      await latest?.[Symbol.asyncDispose]();
      const real = await root.resolve(path);
      return { folder: dirname(real), file: latest = await OpenFile.at(real) };
    });
    const file = trusted.get(path)?.file;
    if (!file) throw new ProjectError("E_BUSY", PROJECT_REFUSALS.changed);
    unconfirmed.move();
    return file;
  }

  /** Refuses all but a regular file, and so a link too. It does not check the folders on the way. */
  static async at(path: string): Promise<OpenFile> {
    // Merely opening a device can have effects, so look first.
    const expected = await lstat(path).catch(refuseFileError);
    if (!expected.isFile()) throw new ProjectError("E_UNSUPPORTED", PROJECT_REFUSALS.notRegular);
    await using unconfirmed = new AsyncDisposableStack();
    const handle = unconfirmed.adopt(await open(path, OPEN_FLAGS).catch(refuseFileError), (it) => it.close());
    // Deno follows a link in spite of `O_NOFOLLOW` unless it has every permission, so compare what was opened.
    const opened = await handle.stat();
    if (!opened.isFile() || opened.dev !== expected.dev || opened.ino !== expected.ino) {
      throw new ProjectError("E_BUSY", PROJECT_REFUSALS.changed);
    }
    unconfirmed.move();
    return new OpenFile(handle, basename(path), opened);
  }

  /** At most `length` bytes, and none past the size in `info`. */
  async read(position: number, length: number): Promise<Buffer<ArrayBuffer>> {
    const bytes = Buffer.alloc(Math.max(0, Math.min(length, this.info.bytes - position)));
    await this.fill(bytes, position);
    return bytes;
  }

  async fill(bytes: Uint8Array, position: number): Promise<void> {
    for (let at = 0; at < bytes.length;) {
      const { bytesRead } = await this.#handle.read(bytes, at, bytes.length - at, position + at).catch(refuseFileError);
      if (bytesRead === 0) throw new ProjectError("E_BUSY", PROJECT_REFUSALS.changed);
      at += bytesRead;
    }
  }

  /** Call it after reading, so that a mix of two versions is never sent. */
  async assertUnchanged(): Promise<void> {
    if (versionOf(await this.#handle.stat()) === this.info.version) return;
    throw new ProjectError("E_BUSY", PROJECT_REFUSALS.changed);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#handle.close();
  }
}

function versionOf({ dev, ino, size, mtimeMs, ctimeMs }: Stats): string {
  return sha256([dev, ino, size, mtimeMs, ctimeMs].join());
}
