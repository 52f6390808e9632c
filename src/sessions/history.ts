// Reads a session's log from DSH, and turns it into a page of transcript rows within a row limit and a byte budget.
import type { Host, Page } from "../host/host.ts";
import { isAboutQueue } from "../host/queues.ts";
import type { SessionEvent } from "../host/schemas.ts";
import type { Message } from "../protocol/objects.ts";
import { jsonBytes } from "../runtime/bytes.ts";
import { type CallEnd, endedBy, EventParser, isEmptyReply, parseEvent, type ToolRow } from "./log_events.ts";
import { type LoggedResource, resourcesIn } from "./resource_log.ts";
import { firstPage, PAGE_BYTES, truncateJson } from "./truncate.ts";

/** DSH's pages have no byte limit, so a long request is read in parts and stops when the budget is full. */
const MESSAGES_PER_CALL = 200;
/**
 * A tool call near a page's end may have its result after the page. This many events past the end are read first to
 * find it, and then more until it is found.
 */
const FIRST_LOOKAHEAD = 64;
/** The most events that may lie between a turn's last row and its `turn/end`. */
const TURN_END_REACH = 8;

export interface HistoryRequest {
  sessionId: string;
  beforeSeq?: number | undefined;
  limit: number;
  /** A lower budget than a whole page. A row that is larger still makes a page by itself. */
  maxBytes?: number;
  /** An estimate, from earlier reads, by which to choose how many messages to ask DSH for. */
  messageSize?: MessageSize;
  /** The most messages that the next call to DSH may ask for. */
  messagesPerCall?: () => number;
}

/**
 * How many rows and bytes one of DSH's messages yields on average. DSH pages by its user and assistant messages, and a
 * tool row does not count as one.
 */
export interface MessageSize {
  rows: number;
  bytes: number;
}

/** A page of rows, with the facts that are needed to tell which of them a phone already holds. */
export interface HistoryPage {
  messages: Message[];
  hasMore: boolean;
  /**
   * By a row's seq: the seq of the event that last changed the row. A row that is missing here last changed at its own
   * seq.
   */
  changedAt: ReadonlyMap<number, number>;
  /**
   * The seq of the last change to any row that was read but is older than the page, or -1. Infinity if such a row is a
   * call that still runs.
   */
  olderChangedAt: number;
  /** The seq of the last event that was read, or -1. */
  lastSeq: number;
  /** The events that were read and that change the prompt queue. */
  queueLog: SessionEvent[];
  /** The deliverables and changes among the events that were read. */
  resourceLog: LoggedResource[];
  /** As measured in this read. Unset if the read reached the start of the log, which would skew the average. */
  messageSize: MessageSize | undefined;
}

/** The newest rows before `beforeSeq`: at most `limit`, and within the page budget. */
export async function readHistory(host: Pick<Host, "page">, request: HistoryRequest): Promise<HistoryPage> {
  const { sessionId, beforeSeq, limit, maxBytes = PAGE_BYTES, messagesPerCall = () => Infinity } = request;
  let events: SessionEvent[] = [];
  // One row more than is wanted shows that there are more.
  const needed = ({ rows, bytes }: MessageSize) => Math.ceil(Math.min((limit + 1) / rows, maxBytes / bytes + 1));
  let messageSize = request.messageSize ?? { rows: 1, bytes: 0 };
  for (let cursor = beforeSeq, asked = 0;;) {
    const wanted = Math.max(needed(messageSize) - asked, Math.ceil(asked / 4));
    const maxMessages = Math.min(wanted, MESSAGES_PER_CALL, messagesPerCall());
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
    messageSize = { rows: rowsPerMessage, bytes: rowsPerMessage * jsonBytes(messages) / Math.max(1, messages.length) };
    if (leftOut.length > 0 || !page.hasMore || !older[0]) {
      return {
        messages,
        hasMore: leftOut.length > 0,
        messageSize: page.hasMore ? messageSize : undefined,
        changedAt,
        olderChangedAt: leftOut.reduce((newest, row) => Math.max(newest, finalAt(row)), -1),
        lastSeq: events.at(-1)?.seq ?? -1,
        queueLog: events.filter(isAboutQueue),
        resourceLog: resourcesIn(events),
      };
    }
    cursor = older[0].seq;
  }
}

/**
 * The seq at which DSH has to cut the log for a fork to end with the row `seq`. A row has the seq at which it began, so
 * the cut comes at its last event, or at `turn/end` if it is the last row of its turn. Undefined if the log does not
 * reach `seq`.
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
  // A command can be run at any time, and is no part of the turn.
  const next = events.find((event) => event.seq > rowEnd && !/^(command|goal)\//.test(event.type) && parseEvent(event));
  return next?.type === "turn/end" ? next.seq : rowEnd;
}

/** The rows that these events make, each seq once and in order. A call and its result make one row. */
function rowsOf(events: SessionEvent[]): { rows: Message[]; changedAt: Map<number, number> } {
  const rows = new Map<number, Message>();
  const changedAt = new Map<number, number>();
  const running = new Map<string, ToolRow>();
  const finish = (row: ToolRow, { seq }: SessionEvent, parsed: CallEnd) => {
    Object.assign(row, endedBy(parsed, row.tool));
    changedAt.set(row.seq, seq);
    running.delete(row.tool.callId);
  };
  const [seen, parser] = [new Set<number>(), new EventParser()];
  for (const event of events) {
    const parsed = parser.parse(event);
    if (!parsed || seen.has(event.seq)) continue;
    seen.add(event.seq);
    if (parsed.type === "message" && !isEmptyReply(parsed.row)) {
      rows.set(parsed.row.seq, parsed.row);
      changedAt.set(parsed.row.seq, event.seq);
    } else if (parsed.type === "operation" && parsed.hasRow) {
      rows.set(parsed.row.seq, parsed.row);
    } else if (parsed.type === "call") {
      rows.set(parsed.row.seq, parsed.row);
      running.set(parsed.row.tool.callId, parsed.row);
    } else if (parsed.type === "result") {
      const row = running.get(parsed.callId);
      if (row) finish(row, event, parsed);
    } else if (parsed.type === "turn-end") {
      for (const row of running.values()) finish(row, event, parsed);
      if (parsed.error) rows.set(parsed.error.seq, parsed.error);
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
