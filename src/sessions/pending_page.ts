// A tool can finish while we are fetching the page that shows it as running, or while that page waits to be sent. A
// phone ignores the result of a call whose row it does not hold yet, and would show the tool as running for ever.
// `PendingPage` collects such results and applies them to the page.
import type { Message } from "../protocol/objects.ts";
import type { HistoryPage } from "./history.ts";
import { type CallEnd, endedBy, type ParsedEvent } from "./log_events.ts";
import { truncateJson } from "./truncate.ts";

type LoggedEnd = { parsed: CallEnd; seq: number };

export class PendingPage {
  readonly sessionId: string;
  /** The results and turn ends that arrived before DSH returned the page. */
  readonly #ends: LoggedEnd[] = [];
  #page: HistoryPage | undefined;

  constructor(sessionId: string) {
    this.sessionId = sessionId;
  }

  get rows(): Message[] {
    return this.#page?.messages ?? [];
  }

  /** Takes the page that DSH returned, and returns it with the results that arrived meanwhile. */
  complete(page: HistoryPage): HistoryPage {
    return this.#page = this.#ends.splice(0).reduce(withEnd, page);
  }

  accept(parsed: ParsedEvent, seq: number): void {
    if (parsed.type !== "result" && parsed.type !== "turn-end") return;
    if (this.#page) this.#page = withEnd(this.#page, { parsed, seq });
    else this.#ends.push({ parsed, seq });
  }
}

/** Returns a copy, because the page may be a cached tail that other readers share. */
function withEnd(page: HistoryPage, { parsed, seq }: LoggedEnd): HistoryPage {
  const changedAt = new Map(page.changedAt);
  const messages = page.messages.map((row): Message => {
    const { tool } = row;
    if (tool?.state !== "running" || row.seq > seq || (parsed.type === "result" && parsed.callId !== tool.callId)) {
      return row;
    }
    changedAt.set(row.seq, seq);
    return truncateJson({ ...row, ...endedBy(parsed, tool) });
  });
  return { ...page, messages, changedAt };
}
