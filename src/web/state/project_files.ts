// Reads the files in one session's folder, and its deliverables, through the bridge: what a file is, its text by pages,
// or all of its bytes.
import type { BridgeClient } from "../../client/client.ts";
import { RequestError } from "../../client/errors.ts";
import type { DiffLine } from "../../protocol/diffs.ts";
import { type FileInfo, type FileListing, type FileText, PROJECT_REFUSALS } from "../../protocol/project.ts";
import { truncateText } from "../../runtime/text.ts";
import type { LineSource } from "./paged_lines.ts";
import { projectPath } from "./paths.ts";

/** Laying out a longer line, as of a minified file, would freeze the page. */
const MAX_LINE_LENGTH = 8192;

type DeliverableRef = { kind: "deliverable"; sourceSeq: number; fileIndex: number };
type FileRef = { kind: "workspace"; rootRef: string; path: string } | DeliverableRef;

/** `path` may be as a tool or a reply wrote it. That of a deliverable is only its name. */
export interface FileAddress {
  path: string;
  deliverable?: DeliverableRef | undefined;
}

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

  /** The result has `path` relative to the session's folder. */
  stat(file: FileAddress): Promise<FileInfo & FileAddress> {
    return this.#withRef(file, async (ref) => {
      const info = await this.#client.request("c2s.file.stat", { sessionId: this.#sessionId, ref });
      return { ...file, ...info, path: ref.kind === "workspace" ? ref.path : info.name };
    });
  }

  lines(file: FileAddress): LineSource<FileText & { nextOffset: number | undefined }, DiffLine> {
    return {
      fetch: (offset) =>
        this.#withRef(file, async (ref) => {
          const page = await this.#client.request("c2s.file.text", { sessionId: this.#sessionId, ref, offset });
          return { ...page, nextOffset: page.eof ? undefined : page.offset + page.lines };
        }),
      append: (lines, page) => lines.concat(numberedLines(page.text.split("\n").slice(0, page.lines), page.offset)),
    };
  }

  /** The bridge allows a device one download at a time, so this waits for the one before it. */
  download(file: FileAddress, options: { signal: AbortSignal; onProgress(fraction: number): void }): Promise<Blob> {
    const download = () => this.#withRef(file, (ref) => this.#transfer(ref, options));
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

  /** A path is sent with the name of its folder: a `rootRef`, which comes with a listing and is void after a restart. */
  async #withRef<T>(file: FileAddress, use: (ref: FileRef) => Promise<T>): Promise<T> {
    if (file.deliverable) return await use(file.deliverable);
    const wasKnown = this.#root !== undefined;
    const { rootRef, rootLabel } = this.#root ??= await this.#client.request("c2s.workspace.files.list", {
      sessionId: this.#sessionId,
    });
    const path = projectPath(file.path, rootLabel) ?? projectPath(file.path, this.#folder());
    if (!path) throw new RequestError("E_FORBIDDEN", PROJECT_REFUSALS.outside);
    try {
      return await use({ kind: "workspace", rootRef, path });
    } catch (error) {
      if (!wasKnown || (error as RequestError).code !== "E_BUSY") throw error;
      this.#root = undefined;
      return await this.#withRef(file, use);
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
