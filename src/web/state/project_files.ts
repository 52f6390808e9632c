// Reads the files in one session's folder through the bridge: what a file is, its text by pages, or all of its bytes.
import type { BridgeClient } from "../../client/client.ts";
import { RequestError } from "../../client/errors.ts";
import type { DiffLine } from "../../protocol/diffs.ts";
import { type FileInfo, type FileListing, type FileText, PROJECT_REFUSALS } from "../../protocol/project.ts";
import { truncateText } from "../../runtime/text.ts";
import type { LineSource } from "./paged_lines.ts";
import { projectPath } from "./paths.ts";

/** Laying out a longer line, as of a minified file, would freeze the page. */
const MAX_LINE_LENGTH = 8192;

type FileRef = { kind: "workspace"; rootRef: string; path: string };

export class ProjectFiles {
  readonly #client: BridgeClient;
  readonly #sessionId: string;
  readonly #folder: () => string | undefined;
  #root: Pick<FileListing, "rootRef" | "rootLabel"> | undefined;
  #lastDownload: Promise<unknown> = Promise.resolve();

  /** `folder` gives the session's folder as DSH names it. The bridge's own name for it may have links resolved. */
  constructor(client: BridgeClient, sessionId: string, folder: () => string | undefined) {
    this.#client = client;
    this.#sessionId = sessionId;
    this.#folder = folder;
  }

  /** `path` may be as a tool or a reply wrote it. The result has it relative to the session's folder. */
  stat(path: string): Promise<FileInfo & { path: string }> {
    return this.#withRef(path, async (ref) => ({
      ...await this.#client.request("c2s.file.stat", { sessionId: this.#sessionId, ref }),
      path: ref.path,
    }));
  }

  lines(path: string): LineSource<FileText & { nextOffset: number | undefined }, DiffLine> {
    return {
      fetch: (offset) =>
        this.#withRef(path, async (ref) => {
          const page = await this.#client.request("c2s.file.text", { sessionId: this.#sessionId, ref, offset });
          return { ...page, nextOffset: page.eof ? undefined : page.offset + page.lines };
        }),
      append: (lines, page) => lines.concat(numberedLines(page.text.split("\n").slice(0, page.lines), page.offset)),
    };
  }

  /** The bridge allows a device one download at a time, so this waits for the one before it. */
  download(path: string, options: { signal: AbortSignal; onProgress(fraction: number): void }): Promise<Blob> {
    const download = () => this.#withRef(path, (ref) => this.#transfer(ref, options));
    return this.#lastDownload = this.#lastDownload.then(download, download);
  }

  async #transfer(ref: FileRef, { signal, onProgress }: Parameters<ProjectFiles["download"]>[1]): Promise<Blob> {
    const transfer = { sessionId: this.#sessionId, transferId: crypto.randomUUID() };
    const chunks: Blob[] = [];
    try {
      signal.throwIfAborted();
      const { bytes, mediaType: type } = await this.#client.request("c2s.file.open", { ...transfer, ref });
      for (let offset = 0; offset < bytes; onProgress(offset / bytes)) {
        signal.throwIfAborted();
        offset += (await this.#client.request("c2s.file.read", { ...transfer, offset, binary: true }, chunks)).bytes;
      }
      return new Blob(chunks, { type });
    } finally {
      await this.#client.request("c2s.file.close", transfer).catch(() => {});
    }
  }

  /** Every request names the folder by a `rootRef`, which comes with a listing and is void after a restart. */
  async #withRef<T>(given: string, use: (ref: FileRef) => Promise<T>): Promise<T> {
    const wasKnown = this.#root !== undefined;
    const { rootRef, rootLabel } = this.#root ??= await this.#client.request("c2s.workspace.files.list", {
      sessionId: this.#sessionId,
    });
    const path = projectPath(given, rootLabel) ?? projectPath(given, this.#folder());
    if (!path) throw new RequestError("E_FORBIDDEN", PROJECT_REFUSALS.outside);
    try {
      return await use({ kind: "workspace", rootRef, path });
    } catch (error) {
      if (!wasKnown || (error as RequestError).code !== "E_BUSY") throw error;
      this.#root = undefined;
      return await this.#withRef(given, use);
    }
  }
}

/** A file's lines in the form of a diff's, so that both are drawn by the same code. */
export function numberedLines(texts: string[], firstLine: number): DiffLine[] {
  return texts.map((text, at) => ({
    kind: "context",
    new: firstLine + at,
    text: truncateText(text, MAX_LINE_LENGTH),
    ...text.length > MAX_LINE_LENGTH && { truncated: true },
  }));
}
