import type { Host, Page } from "../host/host.ts";
import { isAboutQueue } from "../host/queues.ts";
import type { SessionEvent } from "../host/schemas.ts";
import type { Message } from "../protocol/objects.ts";
import { jsonBytes } from "../runtime/bytes.ts";
import { type CallEnd, endedBy, isEmptyReply, parseEvent, type ToolRow } from "./log_events.ts";
import { firstPage, PAGE_BYTES, truncateJson } from "./truncate.ts";

/** DSH's pages have no byte limit, so a long request is read in parts and stops when the budget is full. */
const MESSAGES_PER_CALL = 200;
/** How many events past a page's end are read first in search of its results. It grows until they are found. */
const FIRST_LOOKAHEAD = 64;
/** How many events after a turn's last row its end may come. */
const TURN_END_REACH = 8;

export interface HistoryRequest {
  sessionId: string;
  beforeSeq?: number | undefined;
  limit: number;
  /** A lower budget than a whole page. A row that is larger still makes a page by itself. */
  maxBytes?: number;
  /** What to expect of one of DSH's messages. It pages by those, and a tool row is none. */
  density?: Density;
}

export interface Density {
  rows: number;
  bytes: number;
}

/** A page, with what it takes to tell which of its rows a phone already holds. */
export interface HistoryPage {
  messages: Message[];
  hasMore: boolean;
  /** By row: the seq of the event that last changed it. Unset if that is its own. */
  changedAt: ReadonlyMap<number, number>;
  /** No row before the page was changed by a later event. Infinity if one is a call that still runs. */
  olderChangedAt: number;
  /** The seq of the last event that was read, or -1. */
  lastSeq: number;
  /** Those of the events that bear on the prompt queue. */
  queueLog: SessionEvent[];
  /** Unset if the log ran out, which makes it no measure. */
  density: Density | undefined;
}

/** The newest rows before `beforeSeq`: at most `limit`, and within the page budget. */
export async function readHistory(host: Pick<Host, "page">, request: HistoryRequest): Promise<HistoryPage> {
  const { sessionId, beforeSeq, limit, maxBytes = PAGE_BYTES } = request;
  let events: SessionEvent[] = [];
  // One row more than is wanted shows that there are more.
  const needed = ({ rows, bytes }: Density) => Math.ceil(Math.min((limit + 1) / rows, maxBytes / bytes + 1));
  let density = request.density ?? { rows: 1, bytes: 0 };
  for (let cursor = beforeSeq, asked = 0;;) {
    const maxMessages = Math.min(MESSAGES_PER_CALL, Math.max(needed(density) - asked, Math.ceil(asked / 4)));
    asked += maxMessages;
    const page = await host.page({ sessionId, beforeSeq: cursor, maxMessages });
    const older = page.events.filter(({ seq }) => seq < (cursor ?? Infinity));
    const isFirst = events.length === 0 && beforeSeq !== undefined;
    events = older.concat(
      isFirst ? await lookAhead(host, { sessionId, beforeSeq }, { ...page, events: older }) : events,
    );
    const { rows: all, changedAt } = rowsOf(events);
    const rows = all.filter(({ seq }) => seq < (beforeSeq ?? Infinity));
    const messages = firstPage(rows.slice(-limit).reverse().values().map((row) => truncateJson(row)), maxBytes)
      .reverse();
    const leftOut = rows.slice(0, rows.length - messages.length);
    const finalAt = ({ seq, tool }: Message) => tool?.state === "running" ? Infinity : changedAt.get(seq) ?? seq;
    const rowsPerMessage = rows.length / asked;
    density = { rows: rowsPerMessage, bytes: rowsPerMessage * jsonBytes(messages) / Math.max(1, messages.length) };
    if (leftOut.length > 0 || !page.hasMore || !older[0]) {
      return {
        messages,
        hasMore: leftOut.length > 0,
        density: page.hasMore ? density : undefined,
        changedAt,
        olderChangedAt: leftOut.reduce((newest, row) => Math.max(newest, finalAt(row)), -1),
        lastSeq: events.at(-1)?.seq ?? -1,
        queueLog: events.filter(isAboutQueue),
      };
    }
    cursor = older[0].seq;
  }
}

/**
 * The event after which a fork at `seq` has to be cut, since a row has the seq at which it began. A turn's last row
 * takes the end of the turn with it. Undefined if the log does not reach `seq`.
 */
export async function forkPoint(host: Pick<Host, "page">, sessionId: string, seq: number): Promise<number | undefined> {
  const { changedAt, lastSeq } = await readHistory(host, { sessionId, beforeSeq: seq + 1, limit: 1 });
  if (lastSeq < seq) return undefined;
  const rowEnd = changedAt.get(seq);
  if (rowEnd === undefined) return seq;
  const { events } = await host.page({
    sessionId,
    beforeSeq: rowEnd + 1 + TURN_END_REACH,
    maxMessages: TURN_END_REACH,
  });
  const next = events.find((event) => event.seq > rowEnd && parseEvent(event));
  return next?.type === "turn/end" ? next.seq : rowEnd;
}

/** The rows of a stretch of the log, each seq once and in order. A call and its result make one row. */
function rowsOf(events: SessionEvent[]): { rows: Message[]; changedAt: Map<number, number> } {
  const rows = new Map<number, Message>();
  const changedAt = new Map<number, number>();
  const running = new Map<string, ToolRow>();
  const finish = (row: ToolRow, { seq }: SessionEvent, step: CallEnd) => {
    row.tool = endedBy(step, row.tool);
    changedAt.set(row.seq, seq);
    running.delete(row.tool.callId);
  };
  const seen = new Set<number>();
  for (const event of events) {
    const step = parseEvent(event);
    if (!step || seen.has(event.seq)) continue;
    seen.add(event.seq);
    if (step.type === "message" && !isEmptyReply(step.row)) {
      rows.set(step.row.seq, step.row);
      changedAt.set(step.row.seq, event.seq);
    } else if (step.type === "call") {
      rows.set(step.row.seq, step.row);
      running.set(step.row.tool.callId, step.row);
    } else if (step.type === "result") {
      const row = running.get(step.callId);
      if (row) finish(row, event, step);
    } else if (step.type === "turn-end") {
      for (const row of running.values()) finish(row, event, step);
      if (step.error) rows.set(step.error.seq, step.error);
    }
  }
  return { rows: [...rows.values()].sort((a, b) => a.seq - b.seq), changedAt };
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
    rowsOf(older.concat(newer)).rows.some(({ seq, tool }) => seq < beforeSeq && tool?.state === "running");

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
