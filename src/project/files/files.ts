// Read-only access to the files in a session's folder. Each method takes that folder's real path, and paths that are
// relative to it.
import { createHash, createHmac, randomBytes } from "node:crypto";
import { realpath } from "node:fs/promises";
import { join, resolve } from "node:path";
import { type FileInfo, type FileText, PROJECT_REFUSALS } from "../../protocol/project.ts";
import { MIB } from "../../runtime/bytes.ts";
import { isWithin } from "../../runtime/paths.ts";
import { ProjectError } from "../errors.ts";
import { OpenFile } from "./handle.ts";
import { listFolder } from "./listing.ts";
import { Root } from "./root.ts";
import type { Search } from "./search.ts";
import { TextPages } from "./text.ts";

const MAX_COPY_BYTES = 32 * MIB;

export interface FileCopy {
  info: Required<FileInfo>;
  data: Uint8Array;
  /** In hex. */
  sha256: string;
}

export class Files {
  readonly #dataDir: string;
  readonly #rootRefKey = randomBytes(32);
  readonly #pages = new TextPages();

  /** `dataDir` holds the TLS key and DSH's login, so it is never served, even if a session's folder contains it. */
  constructor(dataDir: string) {
    this.#dataDir = dataDir;
  }

  /** A phone sends it back with a path, so that the path is never taken to be in another folder than it was seen in. */
  rootRef(folder: string, { deviceId, sessionId }: { deviceId: string; sessionId: string }): string {
    return createHmac("sha256", this.#rootRefKey).update(JSON.stringify([deviceId, sessionId, folder]))
      .digest("base64url");
  }

  /** A test of whether a path may be shown, by its spelling alone. It keeps git from showing the data directory. */
  async filterFor(folder: string): Promise<(path: string) => boolean> {
    const root = await Root.of(folder, this.#dataDir);
    return (path) => root.allows(join(folder, path));
  }

  /** Like `filterFor`, for paths that may lead out of `folder`, which need not be real. Only the data directory is closed. */
  async filterAnywhere(folder = ""): Promise<(path: string) => boolean> {
    const real = await realpath(folder).catch(() => folder);
    const closed = [resolve(this.#dataDir), await realpath(this.#dataDir)];
    return (path) => !closed.some((dataDir) => isWithin(dataDir, resolve(real, path)));
  }

  async list(folder: string, request: { path: string; hidden: boolean }) {
    return await listFolder(await Root.of(folder, this.#dataDir), request);
  }

  async search(folder: string, search: Search) {
    // Loaded on first use, so that the `ignore` package adds nothing to the bridge's start.
    const { searchFolder } = await import("./search.ts");
    return await searchFolder(await Root.of(folder, this.#dataDir), search);
  }

  async stat(folder: string, path: string): Promise<FileInfo> {
    // Not `using`, which the bundle's minifier drops from a variable that is used once.
    const file = await this.#open(folder, path);
    await file[Symbol.asyncDispose]();
    return file.info;
  }

  async text(folder: string, path: string, page: { offset: number; version?: string | undefined }): Promise<FileText> {
    await using file = await this.#open(folder, path);
    const { offset, version = file.info.version } = page;
    if (version !== file.info.version) throw new ProjectError("E_BUSY", PROJECT_REFUSALS.changed);
    return await this.#pages.read(file, offset);
  }

  /** Reads a whole file into memory, so that a download is of one version however long it takes. */
  async copy(folder: string, path: string, signal: AbortSignal): Promise<FileCopy> {
    await using file = await this.#open(folder, path);
    const { info } = file;
    if (info.bytes > MAX_COPY_BYTES) throw new ProjectError("E_PROTOCOL", PROJECT_REFUSALS.tooLarge);
    const [data, hash] = [new Uint8Array(info.bytes), createHash("sha256")];
    for (let at = 0; at < data.length; at += MIB) {
      signal.throwIfAborted();
      const piece = data.subarray(at, at + MIB);
      await file.fill(piece, at);
      hash.update(piece);
    }
    await file.assertUnchanged();
    return { info, data, sha256: hash.digest("hex") };
  }

  async #open(folder: string, path: string): Promise<OpenFile> {
    return await OpenFile.within(await Root.of(folder, this.#dataDir), join(folder, path));
  }
}
