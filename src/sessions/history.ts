import type { Host, Page } from "../host/host.ts";
import type { SessionEvent } from "../host/shapes.ts";
import { firstPage, fit } from "./fit.ts";
import { isEmptyReply, stepOf } from "./steps.ts";
import type { Message, Tool } from "./views.ts";

/** DSH's pages have no byte limit, so a long request is read in parts and stops when the budget is full. */
const MESSAGES_PER_CALL = 200;
/** How many events past a page's end are read first in search of its results. It grows until they are found. */
const FIRST_LOOKAHEAD = 64;

export interface HistoryRequest {
  sessionId: string;
  beforeSeq?: number | undefined;
  limit: number;
}

export interface HistoryPage {
  messages: Message[];
  hasMore: boolean;
}

/** The newest rows before `beforeSeq`: at most `limit`, and within the page budget. */
export async function readHistory(host: Pick<Host, "page">, request: HistoryRequest): Promise<HistoryPage> {
  const { sessionId, beforeSeq, limit } = request;
  let events: SessionEvent[] = [];
  for (let cursor = beforeSeq, found = 0;;) {
    // One row more than is wanted shows that there are more.
    const maxMessages = Math.min(MESSAGES_PER_CALL, limit + 1 - found);
    const page = await host.page({ sessionId, beforeSeq: cursor, maxMessages });
    const older = page.events.filter(({ seq }) => seq < (cursor ?? Infinity));
    const isFirst = events.length === 0 && beforeSeq !== undefined;
    events = older.concat(
      isFirst ? await lookAhead(host, { sessionId, beforeSeq }, { ...page, events: older }) : events,
    );
    const rows = rowsOf(events).filter(({ seq }) => seq < (beforeSeq ?? Infinity));
    const messages = firstPage(rows.slice(-limit).reverse().values().map((row) => fit(row))).reverse();
    const hasMore = messages.length < rows.length;
    if (hasMore || !page.hasMore || !older[0]) return { messages, hasMore };
    [cursor, found] = [older[0].seq, rows.length];
  }
}

/** The rows of a stretch of the log, each seq once and in order. A call and its result make one row. */
function rowsOf(events: SessionEvent[]): Message[] {
  const rows = new Map<number, Message>();
  const running = new Map<string, Tool>();
  for (const event of new Map(events.map((event) => [event.seq, event])).values()) {
    const step = stepOf(event);
    if (step?.type === "message" && !isEmptyReply(step.row)) rows.set(step.row.seq, step.row);
    if (step?.type === "call") {
      rows.set(step.row.seq, step.row);
      running.set(step.row.tool.callId, step.row.tool);
    }
    if (step?.type === "result") {
      const tool = running.get(step.callId);
      if (tool) Object.assign(tool, { state: step.ok ? "ok" : "error", summary: step.summary || tool.summary });
      running.delete(step.callId);
    }
    if (step?.type === "turn-end") {
      for (const tool of running.values()) tool.state = "error";
      running.clear();
      if (step.error) rows.set(step.error.seq, step.error);
    }
  }
  return [...rows.values()].sort((a, b) => a.seq - b.seq);
}

/** The events from `beforeSeq` on that complete rows which begin before it: results of calls, the end of a reply. */
async function lookAhead(
  host: Pick<Host, "page">,
  { sessionId, beforeSeq }: { sessionId: string; beforeSeq: number },
  { events: older, endsInReply }: Page,
): Promise<SessionEvent[]> {
  const endsReply = ({ type }: SessionEvent) => type === "assistant/message" || type === "turn/end";
  const isIncomplete = (newer: SessionEvent[]) =>
    (endsInReply && !newer.some(endsReply)) ||
    rowsOf(older.concat(newer)).some(({ seq, tool }) => seq < beforeSeq && tool?.state === "running");

  let newer: SessionEvent[] = [];
  let logGoesOn = older.at(-1)?.seq === beforeSeq - 1;
  for (let reach = FIRST_LOOKAHEAD; logGoesOn && isIncomplete(newer); reach *= 8) {
    // The log can only be read backwards.
    newer = [];
    for (let cursor = beforeSeq + reach; cursor > beforeSeq;) {
      const { events } = await host.page({ sessionId, beforeSeq: cursor, maxMessages: 4 });
      const part = events.filter(({ seq }) => seq >= beforeSeq && seq < cursor);
      newer = part.concat(newer);
      cursor = part[0]?.seq ?? beforeSeq;
    }
    logGoesOn = newer.at(-1)?.seq === beforeSeq + reach - 1;
  }
  return newer;
}
