// Reads through logs that no phone has open: for a search, an export, or a session's last reply or round. Each read can make DSH
// parse a whole log, during which it streams nothing. So reads are small, and made one at a time for all
// phones. Several at once would gain little, since they share DSH's one thread.
import type { Host } from "../host/host.ts";
import type { SessionEvent } from "../host/schemas.ts";
import type { Message } from "../protocol/objects.ts";
import { SerialQueue } from "../runtime/serial_queue.ts";
import type { Catalog } from "./catalog.ts";
import { type GoalRound, parseEvent } from "./log_events.ts";
import { quoteOf } from "./notices.ts";

const MESSAGES_PER_READ = 40;
/**
 * Reading a log whole is faster, but DSH then streams nothing for about a millisecond a step. So while a person watches
 * a reply, a log with more steps than this is read in pages.
 */
const MAX_STEPS_WHILE_WATCHED = 30;
const MAX_READS_FOR_ROUND = 10;

type SpokenRow = Message & { role: "user" | "assistant"; text: string };

export interface ScanPosition {
  sessionId: string;
  /** Unset for the end of the log. */
  beforeSeq?: number | undefined;
}

export class LogScanner {
  readonly #host: () => Host;
  readonly #reads = new SerialQueue();
  readonly #catalog: Catalog;
  readonly #isWatchedLive: () => boolean;

  /** `host` throws while DSH is down. `isWatchedLive` tells whether a phone has a running session open. */
  constructor(host: () => Host, catalog: Catalog, isWatchedLive: () => boolean) {
    this.#host = host;
    this.#catalog = catalog;
    this.#isWatchedLive = isWatchedLive;
  }

  /** The events just before a position, oldest first, and where to go on. `next` is unset at the start of the log. */
  async read(position: ScanPosition) {
    const maxMessages = MESSAGES_PER_READ;
    const page = await this.#reads.run(() => this.#host().page({ ...position, maxMessages, withoutLoading: true }));
    const events = page.events.filter(({ seq }) => seq < (position.beforeSeq ?? Infinity));
    const next: ScanPosition | undefined = page.hasMore && events[0]
      ? { sessionId: position.sessionId, beforeSeq: events[0].seq }
      : undefined;
    return { events, next };
  }

  /**
   * What `pick` makes of the newest prompts and replies before a position that it takes: at most `max`, newest first.
   * One call may cover only a part of the log, and `next` then says where to go on.
   */
  async find<T>(position: ScanPosition, max: number, pick: (row: SpokenRow) => T | undefined) {
    // Some of DSH's storage backends have no export, so any failure leads to paging, which then reports the cause.
    const inWhole = position.beforeSeq === undefined &&
      await this.#reads.run(() => this.#findInWhole(position.sessionId, max, pick)).catch(() => undefined);
    if (inWhole) return { found: inWhole, next: undefined };
    const { events, next } = await this.read(position);
    return { found: spokenIn(events).reverse().flatMap((row) => pick(row) ?? []).slice(0, max), next };
  }

  async lastReply(sessionId: string): Promise<string> {
    const { found: [text = ""] } = await this.find(
      { sessionId },
      1,
      (row) => row.role === "assistant" ? row.text : undefined,
    );
    return quoteOf(text);
  }

  /** Undefined if the goal has changed since its last round, because DSH's own count is then right. */
  async lastRound(sessionId: string): Promise<GoalRound | undefined> {
    let position: ScanPosition | undefined = { sessionId };
    for (let reads = 0; position && reads < MAX_READS_FOR_ROUND; reads++) {
      const { events, next } = await this.read(position);
      for (const event of events.toReversed()) {
        if (event.type === "goal/change") return undefined;
        const parsed = event.type === "user/message" ? parseEvent(event) : undefined;
        if (parsed?.type === "message" && parsed.goalRound) return parsed.goalRound;
      }
      position = next;
    }
  }

  async #findInWhole<T>(sessionId: string, max: number, pick: (row: SpokenRow) => T | undefined) {
    const steps = this.#catalog.summaryOf(sessionId)?.stats?.steps ?? Infinity;
    if (steps > MAX_STEPS_WHILE_WATCHED && this.#isWatchedLive()) return undefined;
    const messages = this.#host().messagesOf?.(sessionId);
    if (!messages) return undefined;
    let found: T[] = [];
    for await (const event of messages) {
      found = [...spokenIn([event]).flatMap((row) => pick(row) ?? []), ...found].slice(0, max);
    }
    return found;
  }
}

/** The prompts and replies that have text. Other events are not parsed, since a tool's can be costly. */
function spokenIn(events: SessionEvent[]): SpokenRow[] {
  return events.flatMap((event) => {
    const parsed = (event.type.endsWith("/message") || event.unfinishedReply) && parseEvent(event);
    if (!parsed || parsed.type !== "message") return [];
    const { role, text } = parsed.row;
    return text && (role === "user" || role === "assistant") ? [{ ...parsed.row, role, text }] : [];
  });
}
