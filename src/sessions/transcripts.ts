import { LRUCache } from "lru-cache";
import type { Host, HostSignal } from "../host/host.ts";
import { jsonBytes, MIB } from "../runtime/bytes.ts";
import { MINUTE } from "../runtime/clock.ts";
import { type Density, type HistoryPage, type HistoryRequest, readHistory } from "./history.ts";

const MAX_BYTES = 16 * MIB;
/** Another DSH process on the same home can add to a log without a signal. */
const LIFETIME_MS = 10 * MINUTE;
const DENSITY_SAMPLES = 4;
/** Expects a little less of a message than it has lately given, so that one call is enough. */
const MARGIN = 0.95;

/** Reads logs. It keeps the newest rows of the sessions that were opened lately, until DSH signals a change. */
export class Transcripts {
  readonly #tails = new LRUCache<string, { stretch: HistoryPage; limit: number }>({
    maxSize: MAX_BYTES,
    sizeCalculation: ({ stretch }) => jsonBytes([stretch.messages, stretch.queueLog]),
    ttl: LIFETIME_MS,
  });
  /** Reads in progress, with how far the log is known to have grown meanwhile. */
  readonly #reads = new Set<{ sessionId: string; seq: number }>();
  #densities: Density[] = [];

  /**
   * DSH reads the whole log of a session that it has not loaded for each call, so one that is a little too large costs
   * less than two. A person's sessions are much alike, and the thinnest of the last few says how much to ask for.
   */
  async page(host: Pick<Host, "page">, request: HistoryRequest): Promise<HistoryPage> {
    const least = (field: keyof Density) => Math.min(...this.#densities.map((density) => density[field]));
    const known = this.#densities.length > 0 &&
      { density: { rows: Math.max(1, least("rows") * MARGIN), bytes: least("bytes") } };
    const stretch = await readHistory(host, { ...request, ...known });
    if (stretch.density) this.#densities = [...this.#densities, stretch.density].slice(-DENSITY_SAMPLES);
    return stretch;
  }

  /** At least the newest `limit` rows, as far as they fit a page. */
  async tail(host: Pick<Host, "page">, sessionId: string, limit: number): Promise<HistoryPage> {
    const kept = this.#tails.get(sessionId);
    if (kept && (kept.limit >= limit || !kept.stretch.hasMore)) return kept.stretch;
    const read = { sessionId, seq: -1 };
    this.#reads.add(read);
    const stretch = await this.page(host, { sessionId, limit }).catch((error) => {
      this.#reads.delete(read);
      throw error;
    });
    if (this.#reads.delete(read) && read.seq <= stretch.lastSeq) this.#tails.set(sessionId, { stretch, limit });
    return stretch;
  }

  accept(signal: HostSignal): void {
    if (signal.type === "event") this.#grew(signal.sessionId, signal.event.seq);
    // On the Remote API these are all that is heard of a session that is not followed.
    else if (signal.type === "projection") this.#grew(signal.sessionId, signal.projections.asOfSeq);
    else if (signal.type === "removed" || (signal.type === "status" && signal.running)) {
      this.#grew(signal.sessionId, Infinity);
    }
  }

  clear(): void {
    this.#tails.clear();
    this.#reads.clear();
  }

  #grew(sessionId: string, seq: number): void {
    if (seq > (this.#tails.peek(sessionId)?.stretch.lastSeq ?? Infinity)) this.#tails.delete(sessionId);
    for (const read of this.#reads) if (read.sessionId === sessionId) read.seq = Math.max(read.seq, seq);
  }
}
