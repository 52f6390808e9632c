// Serves what a tool call's row leaves out: its detail, its whole output and its diff. A phone fetches those a page at
// a time, so calls that have ended are cached, and DSH is asked once.
import { LRUCache } from "lru-cache";
import type { Host } from "../../host/host.ts";
import type { Diff } from "../../protocol/diffs.ts";
import type { ToolDetail, ToolOutputPage } from "../../protocol/tool_results.ts";
import { jsonBytes, MIB } from "../../runtime/bytes.ts";
import type { Catalog } from "../catalog.ts";
import { cardDetailOf } from "./detail.ts";
import { diffOf, MAX_DIFF_LINES } from "./diff.ts";
import { type CallAddress, type LoggedCall, readCall } from "./logged_call.ts";
import { exitOf, outputOf } from "./output.ts";
import { lastLinesOf, pageOf } from "./output_pages.ts";
import { SpillFiles } from "./spill_files.ts";

const CACHED_CALLS = { max: 256, maxSize: 16 * MIB };
/** Few, because a diff keeps the texts of its call in memory. Its size is counted in lines. */
const CACHED_DIFFS = { max: 4, maxSize: 2 * MAX_DIFF_LINES };

/** Each method fails with a `HostError`, whose kind is `not-found` if the seq and the call id name no call. */
export class ToolResults {
  readonly #host: () => Host;
  readonly #catalog: Catalog;
  readonly #calls = new LRUCache<string, LoggedCall>({
    ...CACHED_CALLS,
    sizeCalculation: ({ json, result }) => jsonBytes([json, result]),
  });
  readonly #diffs = new LRUCache<LoggedCall, Diff>({
    ...CACHED_DIFFS,
    sizeCalculation: ({ lines }) => lines.length + 1,
  });

  /** `host` throws while DSH is down. */
  constructor(host: () => Host, catalog: Catalog) {
    this.#host = host;
    this.#catalog = catalog;
  }

  async detail(address: CallAddress): Promise<ToolDetail> {
    const logged = await this.#find(address);
    await using files = this.#filesOf(address, logged);
    return await cardDetailOf(logged, (result) => outputOf(logged.call, result, files).then(lastLinesOf));
  }

  /** Spill files are opened and checked again for each page, since they can change or vanish at any time. */
  async output(address: CallAddress & { offset: number }, maxBytes: number): Promise<ToolOutputPage> {
    const logged = await this.#find(address);
    const { call, result } = logged;
    await using files = this.#filesOf(address, logged);
    const page = await pageOf(result ? await outputOf(call, result, files) : { parts: [] }, address.offset, maxBytes);
    const exitCode = result && exitOf(call, result).exitCode;
    return { ...page, ...exitCode !== undefined && { exitCode } };
  }

  async diff(address: CallAddress): Promise<Diff> {
    const logged = await this.#find(address);
    const diff = this.#diffs.get(logged) ?? diffOf(logged);
    if (logged.hasEnded) this.#diffs.set(logged, diff);
    return diff;
  }

  /** For when the link to DSH is lost: after a crash, DSH may use a seq again. */
  clear(): void {
    this.#calls.clear();
    this.#diffs.clear();
  }

  async #find(address: CallAddress): Promise<LoggedCall> {
    const [host, key] = [this.#host(), JSON.stringify([address.sessionId, address.seq, address.callId])];
    const cached = this.#calls.get(key);
    if (cached) return cached;
    const logged = await readCall(host, address);
    if (logged.hasEnded && this.#host() === host) this.#calls.set(key, logged);
    return logged;
  }

  #filesOf({ sessionId }: CallAddress, { startedAt, result }: LoggedCall): SpillFiles {
    return new SpillFiles({
      sessionIds: this.#catalog.lineageOf(sessionId),
      folder: this.#catalog.folderOf(sessionId),
      startedAt,
      endedAt: result?.endedAt ?? startedAt,
    });
  }
}
