// Finds one tool call and its result in a session's log. A phone knows only the seq of the call. The result is a later
// event, and DSH can only be asked for the events before a seq, so ever longer stretches after the call are read.
import * as z from "zod";
import { HostError } from "../../host/errors.ts";
import type { Host } from "../../host/host.ts";
import type { SessionEvent } from "../../host/schemas.ts";
import { callIn, isRewrite, type Result, resultIn } from "../log_events.ts";
import { ToolCall } from "../tool_table.ts";

/** Enough for a call, its approval and its result, and too few to reach the model's next reply. */
const FIRST_STRETCH = 4;
const STRETCH_GROWTH = 8;
const MAX_MESSAGES_PER_READ = 64;

export interface CallAddress {
  sessionId: string;
  seq: number;
  callId: string;
}

export interface LoggedCall {
  call: ToolCall;
  /** The arguments as the model wrote them. */
  json: string;
  startedAt: number;
  /** A call whose turn was cut short has ended without a result. */
  hasEnded: boolean;
  result?: Result & { endedAt: number; durationMs: number };
}

const Approval = z.object({ id: z.string(), callId: z.string().optional() });
const Sources = z.object({ sourceEventSeqs: z.array(z.int()).min(1) });

export async function readCall(host: Pick<Host, "page">, address: CallAddress): Promise<LoggedCall> {
  const { sessionId, seq, callId } = address;
  let end = seq + FIRST_STRETCH;
  let events = await readEvents(host, sessionId, seq, end);
  const [first] = events;
  const logged = first?.seq === seq && callIn(first);
  if (!first || !logged || logged.callId !== callId) throw new HostError("not-found", "The session has no such call");
  const call = { call: new ToolCall(logged.name, logged.arguments), json: logged.arguments, startedAt: first.time };
  for (;;) {
    const last = events.find((event) => endsCall(event, address));
    if (last) {
      const result = resultIn(last);
      const waitedMs = approvalWait(events.filter((event) => event.seq <= last.seq), callId);
      const durationMs = Math.max(0, Math.round(last.time - first.time - waitedMs));
      return { ...call, hasEnded: true, ...result && { result: { ...result, endedAt: last.time, durationMs } } };
    }
    if (events.at(-1)?.seq !== end - 1) return { ...call, hasEnded: false };
    const from = end;
    end = seq + (end - seq) * STRETCH_GROWTH;
    events = events.concat(await readEvents(host, sessionId, from, end));
  }
}

/** The events from the seq `from` on, and before `end`. */
async function readEvents(host: Pick<Host, "page">, sessionId: string, from: number, end: number) {
  let events: SessionEvent[] = [];
  for (let beforeSeq = end, maxMessages = 1; beforeSeq > from;) {
    const page = await host.page({ sessionId, beforeSeq, maxMessages });
    const older = page.events.filter(({ seq }) => seq < beforeSeq);
    events = older.filter(({ seq }) => seq >= from).concat(events);
    beforeSeq = page.hasMore && older[0] ? older[0].seq : from;
    maxMessages = Math.min(MAX_MESSAGES_PER_READ, maxMessages * 2);
  }
  return events;
}

function endsCall(event: SessionEvent, { seq, callId }: CallAddress): boolean {
  if (event.type === "turn/end" || event.type === "turn/start") return true;
  if (isRewrite(event) || resultIn(event)?.callId !== callId) return false;
  // Some providers give every call the same id, even calls that run together. DSH also logs which call a result is for.
  return Sources.safeParse(event.wire).data?.sourceEventSeqs.includes(seq) ?? true;
}

/** For how long at least one approval was open, of the call or of a call that its code made. */
function approvalWait(events: SessionEvent[], callId: string): number {
  const open = new Set<string>();
  let [waitedMs, since] = [0, 0];
  for (const { type, time, data } of events) {
    if (open.size > 0) waitedMs += time - since;
    since = time;
    const approval = type.startsWith("approval/") && Approval.safeParse(data).data;
    if (!approval) continue;
    if (type === "approval/decided") open.delete(approval.id);
    else if (`${approval.callId}:`.startsWith(`${callId}:`)) open.add(approval.id);
  }
  return waitedMs;
}
