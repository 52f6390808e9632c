// Reads through logs that no phone has open: for a search, an export, or a session's last reply. Each read can make DSH
// parse a whole log, during which it streams nothing. So reads are small by default, and made one at a time for all
// phones. Several at once would gain little, since they share DSH's one thread.
import type { Host } from "../host/host.ts";
import type { SessionEvent } from "../host/schemas.ts";
import type { Message } from "../protocol/objects.ts";
import { SerialQueue } from "../runtime/serial_queue.ts";
import { parseEvent } from "./log_events.ts";
import { quoteOf } from "./notices.ts";

const MESSAGES_PER_READ = 40;
/** A turn that was stopped ends in a call or a prompt, with the last words a little before it. */
const MESSAGES_FOR_LAST_REPLY = 3;

export interface ScanPosition {
  sessionId: string;
  /** Unset for the end of the log. */
  beforeSeq?: number | undefined;
}

export class LogScanner {
  readonly #host: () => Host;
  readonly #reads = new SerialQueue();

  /** `host` throws while DSH is down. */
  constructor(host: () => Host) {
    this.#host = host;
  }

  /** The events just before a position, oldest first, and where to go on. `next` is unset at the start of the log. */
  async read(position: ScanPosition, maxMessages = MESSAGES_PER_READ) {
    const page = await this.#reads.run(() => this.#host().page({ ...position, maxMessages, withoutLoading: true }));
    const events = page.events.filter(({ seq }) => seq < (position.beforeSeq ?? Infinity));
    const next: ScanPosition | undefined = page.hasMore && events[0]
      ? { sessionId: position.sessionId, beforeSeq: events[0].seq }
      : undefined;
    return { events, next };
  }

  async lastReply(sessionId: string): Promise<string> {
    const { events } = await this.read({ sessionId }, MESSAGES_FOR_LAST_REPLY);
    return quoteOf(spokenIn(events).findLast(({ role }) => role === "assistant")?.text ?? "");
  }
}

/** The prompts and replies that have text. Other events are not parsed, since a tool's can be costly. */
export function spokenIn(events: SessionEvent[]): (Message & { role: "user" | "assistant"; text: string })[] {
  return events.flatMap((event) => {
    const parsed = (event.type.endsWith("/message") || event.unfinishedReply) && parseEvent(event);
    if (!parsed || parsed.type !== "message") return [];
    const { role, text } = parsed.row;
    return text && (role === "user" || role === "assistant") ? [{ ...parsed.row, role, text }] : [];
  });
}
