// An approval is DSH's request for permission to run a tool call. This builds the card that a phone shows for one, and
// finds in the session's log how an approval was decided.
import { isUtf8 } from "node:buffer";
import { readFile, stat } from "node:fs/promises";
import { isAbsolute, resolve } from "node:path";
import * as z from "zod";
import type { Host } from "../host/host.ts";
import type { SessionEvent } from "../host/schemas.ts";
import type { ApprovalOutcome, Card, PendingApproval } from "../protocol/objects.ts";
import { jsonBytes, KIB } from "../runtime/bytes.ts";
import { oneLine, truncateText } from "../runtime/text.ts";
import { describeCall, riskOf } from "./tool_summary.ts";
import { ToolCall } from "./tool_table.ts";
import { ROW_BYTES, truncateJson } from "./truncate.ts";

const SUMMARY_LENGTH = 600;
const REASON_LENGTH = 2000;
const MAX_CURRENT_BYTES = 64 * KIB;
/** How many of a log's last messages are searched for an approval's outcome, at each try in turn. */
const SEARCHED_MESSAGES = [2, 20, 200];

type Request = Pick<PendingApproval, "requestId" | "sessionId" | "toolName" | "bySubagent"> & {
  reason?: string | undefined;
};

/** `json` holds the call's arguments, if they are known. `sessionFolder` is where the session that asks works. */
export function approvalCard(request: Request, json?: string, sessionFolder?: string): Card | Promise<Card> {
  const { requestId, sessionId, toolName, bySubagent, reason } = request;
  const call = new ToolCall(toolName, json ?? "");
  const folder = sessionFolder && resolve(sessionFolder, call.text("folder") ?? "");
  const card = (currentText?: string) =>
    truncateCard({
      requestId,
      sessionId,
      toolName,
      summary: json ? describeCall(json, SUMMARY_LENGTH, toolName) : oneLine(reason ?? toolName, SUMMARY_LENGTH),
      riskLevel: riskOf(toolName, json),
      ...json && { toolArguments: json },
      ...bySubagent && { bySubagent },
      details: {
        roles: call.roles,
        ...folder && { folder },
        ...reason && { reason: truncateText(reason, REASON_LENGTH) },
        ...currentText !== undefined && { currentText },
      },
    });
  const path = call.text("content") !== undefined && call.text("path");
  return path && (folder || isAbsolute(path)) ? textOf(resolve(folder ?? "", path)).then(card) : card();
}

/** A card that is too large first loses the file's current text. Only then is any of the call truncated. */
export function truncateCard(card: Card, bytes = ROW_BYTES): Card {
  if (!("details" in card) || !card.details || jsonBytes(card) <= bytes) return truncateJson(card, bytes);
  const { currentText: _, ...details } = card.details;
  return truncateJson({ ...card, details }, bytes);
}

async function textOf(path: string): Promise<string | undefined> {
  const file = await stat(path).catch(() => undefined);
  // Reading a pipe or a device might never end.
  if (!file?.isFile() || file.size > MAX_CURRENT_BYTES) return undefined;
  const bytes = await readFile(path, { encoding: null }).catch(() => undefined);
  return bytes && isUtf8(bytes) && !bytes.includes(0) ? bytes.toString() : undefined;
}

const Logged = z.object({ id: z.string(), callId: z.string().optional(), outcome: z.string().optional() });
const OUTCOMES = new Map<string | undefined, ApprovalOutcome>([["allowed-once", "allowed"], ["rejected", "denied"]]);

/**
 * When another client answers first, DSH does not say what the answer was, but it does log it. Undefined if the log has
 * no decision.
 */
export async function loggedOutcome(host: Host, sessionId: string, callId: string) {
  for (const maxMessages of SEARCHED_MESSAGES) {
    const { events, hasMore } = await host.page({ sessionId, maxMessages });
    const asked = dataOf("approval/asked", events).findLast((data) => data.callId === callId);
    if (!asked && hasMore) continue;
    const decided = dataOf("approval/decided", events).find(({ id }) => id === asked?.id);
    return decided && (OUTCOMES.get(decided.outcome) ?? "cancelled");
  }
}

function dataOf(type: string, events: SessionEvent[]): z.infer<typeof Logged>[] {
  return events.flatMap((event) => event.type === type && Logged.safeParse(event.data).data || []);
}
