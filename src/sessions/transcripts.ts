// Reads pages of the sessions' transcripts from DSH. It caches the tail (the newest rows) of recently opened sessions,
// until DSH signals that the session's log has grown.
//
// A page goes through the same `parseEvent` as live events, so a row looks the same however it arrives. A cached tail
// is never updated, only dropped.
import { LRUCache } from "lru-cache";
import type { Host, HostSignal } from "../host/host.ts";
import { jsonBytes, MIB } from "../runtime/bytes.ts";
import { MINUTE } from "../runtime/clock.ts";
import { type HistoryPage, type HistoryRequest, type MessageSize, readHistory } from "./history.ts";

const MAX_BYTES = 16 * MIB;
/** Cached tails expire, because another DSH process on the same home can add to a log without a signal. */
const LIFETIME_MS = 10 * MINUTE;
const SIZE_SAMPLES = 4;
/** Rows per message are underestimated a little, so that one call to DSH usually returns enough. */
const MARGIN = 0.95;
/**
 * DSH streams nothing while it writes a page, and DSH 0.1.0 has an event for each token. This many take it some 50 ms.
 * The limit holds only while a person watches a reply, since a read in several calls can take much longer.
 */
const WHILE_WATCHED = { events: 20_000, minMessages: 2 };

interface TranscriptsOptions {
  eventsPerStep(sessionId: string): number | undefined;
  /** Whether a phone has a running session open. */
  isWatchedLive(): boolean;
}

export class Transcripts {
  readonly #options: TranscriptsOptions;
  readonly #tails = new LRUCache<string, { page: HistoryPage; limit: number }>({
    maxSize: MAX_BYTES,
    sizeCalculation: ({ page }) => jsonBytes([page.messages, page.queueLog, page.resourceLog]),
    ttl: LIFETIME_MS,
  });
  /** Reads in progress, with how far the log is known to have grown meanwhile. */
  readonly #reads = new Set<{ sessionId: string; seq: number }>();
  #messageSizes: MessageSize[] = [];

  constructor(options: TranscriptsOptions) {
    this.#options = options;
  }

  /**
   * For a session that it has not loaded, DSH reads the whole log on every call. So asking for a little too much costs
   * less than asking twice. A person's sessions are much alike, so the smallest message size of the last few reads
   * decides how many messages to ask for.
   */
  async page(host: Pick<Host, "page">, request: HistoryRequest): Promise<HistoryPage> {
    const least = (field: keyof MessageSize) => Math.min(...this.#messageSizes.map((size) => size[field]));
    const known = this.#messageSizes.length > 0 &&
      { messageSize: { rows: Math.max(1, least("rows") * MARGIN), bytes: least("bytes") } };
    const messagesPerCall = () => this.#messagesPerCall(request.sessionId);
    const page = await readHistory(host, { ...request, ...known, messagesPerCall });
    if (page.messageSize) this.#messageSizes = [...this.#messageSizes, page.messageSize].slice(-SIZE_SAMPLES);
    return page;
  }

  /** At least the newest `limit` rows, as far as they fit a page. */
  async tail(host: Pick<Host, "page">, sessionId: string, limit: number): Promise<HistoryPage> {
    const cached = this.#tails.get(sessionId);
    if (cached && (cached.limit >= limit || !cached.page.hasMore)) return cached.page;
    const read = { sessionId, seq: -1 };
    this.#reads.add(read);
    const page = await this.page(host, { sessionId, limit }).catch((error) => {
      this.#reads.delete(read);
      throw error;
    });
    if (this.#reads.delete(read) && read.seq <= page.lastSeq) this.#tails.set(sessionId, { page, limit });
    return page;
  }

  accept(signal: HostSignal): void {
    if (signal.type === "event") this.#noteGrowth(signal.sessionId, signal.event.seq);
    // On the Remote API, the signals below are the only sign of growth in a session that is not followed.
    else if (signal.type === "projection") this.#noteGrowth(signal.sessionId, signal.projections.asOfSeq);
    else if (signal.type === "removed" || (signal.type === "status" && signal.running)) {
      this.#noteGrowth(signal.sessionId, Infinity);
    }
  }

  clear(): void {
    this.#tails.clear();
    this.#reads.clear();
  }

  #messagesPerCall(sessionId: string): number {
    if (!this.#options.isWatchedLive()) return Infinity;
    // The first page brings the figure, if DSH's list did not.
    const eventsPerStep = this.#options.eventsPerStep(sessionId) ?? Infinity;
    return Math.max(WHILE_WATCHED.minMessages, Math.floor(WHILE_WATCHED.events / eventsPerStep));
  }

  #noteGrowth(sessionId: string, seq: number): void {
    if (seq > (this.#tails.peek(sessionId)?.page.lastSeq ?? Infinity)) this.#tails.delete(sessionId);
    for (const read of this.#reads) if (read.sessionId === sessionId) read.seq = Math.max(read.seq, seq);
  }
}
