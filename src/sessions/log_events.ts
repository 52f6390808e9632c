// Parses the events of a session's log into transcript rows and changes to them. Live events and history both come
// through here, so their rows agree.
import * as z from "zod";
import { optionalText, type Reply, type SessionEvent } from "../host/schemas.ts";
import { SEND_ID } from "../protocol/constants.ts";
import { FAILURE_CAUSES } from "../protocol/failures.ts";
import type { Attachment, Edit, LineCounts, Message, Retry, Tool } from "../protocol/objects.ts";
import { oneLine } from "../runtime/text.ts";
import { documentLabel } from "./documents.ts";
import { appliedHunks, ReportedHunks } from "./edit_hunks.ts";
import { explain, ProviderError } from "./failures.ts";
import { countChanges } from "./line_diff.ts";
import { type OperationRow, operationRow } from "./operations.ts";
import { summarizeResult } from "./result_summary.ts";
import { appliedEdit, detailOf } from "./tool_detail.ts";
import { describeRow } from "./tool_summary.ts";
import { ToolCall } from "./tool_table.ts";

const SUMMARY_LENGTH = 90;
const CAUSE_LENGTH = 200;

export type ToolRow = Message & { tool: Tool };

/** On the message with which DSH starts a round of a goal. */
export interface GoalRound {
  goalId: string;
  round: number;
}

/** What one event adds to a transcript. Rows are not truncated here: the code that sends a row does that. */
export type ParsedEvent =
  | { type: "turn-start" }
  | { type: "message"; row: Message; goalRound?: GoalRound | undefined }
  /** The start or the end of a command or a compaction. */
  | { type: "operation"; row: OperationRow; hasRow: boolean }
  | { type: "goal-change"; operation: string }
  | { type: "call"; row: ToolRow; arguments: string }
  /** A call made by code that the model wrote. It has no row, but can need an approval. */
  | { type: "subcall"; callId: string; arguments: string }
  | { type: "subresult"; callId: string }
  | {
    type: "result";
    callId: string;
    ok: boolean;
    summary: string;
    edit?: Edit | undefined;
    changes?: LineCounts | undefined;
    attachments?: Attachment[] | undefined;
  }
  | { type: "retry"; retry: Retry }
  /** A turn that the user cancelled is not `ok`, and has no `error`. */
  | { type: "turn-end"; ok: boolean; error?: Message & { text: string } };

export type CallEnd = Extract<ParsedEvent, { type: "result" | "turn-end" }>;

/** What a tool returned. */
export interface Result {
  callId: string;
  ok: boolean;
  text: string;
  attachments: Attachment[];
  /** The facts behind the text, in a shape that depends on the tool. */
  meta: unknown;
  diffs: ReportedHunks | undefined;
}

const Block = z.discriminatedUnion("type", [
  z.object({ type: z.enum(["text", "reasoning"]), text: z.string() }),
  z.object({
    type: z.literal("image"),
    attachment: z.object({
      attachmentId: z.string(),
      mediaType: z.string(),
      name: z.string().optional(),
      width: z.int().optional(),
      height: z.int().optional(),
    }),
  }),
  z.object({ type: z.literal("file"), attachment: z.object({ name: z.string() }) }),
]);
const content = z.array(Block.nullable().catch(null));
type Content = z.infer<typeof content>;

const UserMessage = z.object({
  content,
  source: z.object({
    kind: z.string(),
    form: optionalText,
    plugin: optionalText,
    name: optionalText,
    rpcId: optionalText,
    changes: z.array(z.object({ path: z.string() })).optional().catch(undefined),
  }),
});
const RoundMessage = z.object({ source: z.object({ goalId: z.string(), round: z.int().min(1) }) });
const GoalChange = z.object({ operation: z.string() });
const AssistantMessage = z.object({ message: z.object({ content }), interrupted: z.unknown().optional() });
const Call = z.object({ callId: z.string(), name: z.string(), arguments: z.string() });
const SubCall = z.object({ subCallId: z.string(), arguments: z.unknown() });
const ToolResult = z.object({
  message: z.object({ toolCallId: z.string(), isError: z.boolean().optional(), content }),
  meta: z.unknown().optional(),
});
const EditMeta = z.object({ diffs: ReportedHunks.optional() }).optional();
const ModelRetry = z.object({
  retry: z.int(),
  maxRetries: z.int().optional().catch(undefined),
  delayMs: z.number(),
  failure: ProviderError.optional().catch(undefined),
});
const TurnEnd = z.object({
  reason: z.object({
    kind: z.string(),
    reason: z.object({ kind: z.string() }).optional().catch(undefined),
    error: ProviderError.optional().catch(undefined),
  }),
});

/**
 * Parses a log's events in order, which the end of a turn needs. If a goal is changed just as DSH is starting a round,
 * DSH drops that round and logs its turn as blocked. Someone meant that to happen, so it is no failure.
 */
export class EventParser {
  #isRoundStale = false;

  parse(event: SessionEvent): ParsedEvent | undefined {
    const parsed = parseEvent(event);
    const isDropped = this.#isRoundStale && parsed?.type === "turn-end" &&
      parsed.error?.text === FAILURE_CAUSES.blocked;
    if (parsed?.type === "goal-change") this.#isRoundStale ||= !["create", "resume"].includes(parsed.operation);
    else if (parsed?.type === "message" || parsed?.type === "turn-end") this.#isRoundStale = false;
    return isDropped ? { type: "turn-end", ok: false } : parsed;
  }
}

/** Undefined for an event that is of no interest, unknown or malformed. */
export function parseEvent(event: SessionEvent): ParsedEvent | undefined {
  if (isRewrite(event)) return;
  const { seq, time: ts } = event;
  const read = <T>(schema: z.ZodType<T>, convert: (data: T) => ParsedEvent) => {
    const parsed = schema.safeParse(event.data);
    return parsed.success ? convert(parsed.data) : undefined;
  };
  switch (event.type) {
    case "turn/start":
      return { type: "turn-start" };
    case "user/message":
      return read(UserMessage, (data) => ({
        type: "message",
        row: { seq, ...userFields(data), ts },
        goalRound: data.source.kind === "goal" ? RoundMessage.safeParse(event.data).data?.source : undefined,
      }));
    case "goal/change":
      return read(GoalChange, ({ operation }) => ({ type: "goal-change", operation }));
    case "assistant/message":
      return read(AssistantMessage, ({ message, interrupted }) => {
        const [text, thinking] = [texts(message.content).join(""), texts(message.content, "reasoning").join("")];
        return parsedReply({ text, thinking, startedAfterSeq: event.startedAfterSeq ?? seq - 1 }, ts, !!interrupted);
      });
    case "step/end":
      return event.unfinishedReply && parsedReply(event.unfinishedReply, ts, true);
    case "llm/retry":
      return read(ModelRetry, ({ retry: attempt, maxRetries: maxAttempts, delayMs, failure }) => ({
        type: "retry",
        retry: {
          attempt,
          maxAttempts,
          at: Math.round(ts + delayMs),
          cause: oneLine(explain("error", failure), CAUSE_LENGTH),
        },
      }));
    case "tool/call":
      return read(Call, ({ callId, name, arguments: json }) => {
        const call = new ToolCall(name, json);
        const summary = describeRow(call, SUMMARY_LENGTH);
        const tool = { name: oneLine(name, 200), state: "running" as const, summary, callId, ...detailOf(call) };
        return { type: "call", row: { seq, role: "tool", tool, ts }, arguments: json };
      });
    case "tool/ptc-dispatch-start":
      return read(
        SubCall,
        (call) => ({ type: "subcall", callId: call.subCallId, arguments: JSON.stringify(call.arguments) }),
      );
    case "tool/ptc-dispatch":
      return read(SubCall, ({ subCallId }) => ({ type: "subresult", callId: subCallId }));
    case "tool/result": {
      const result = resultIn(event);
      return result && parsedResult(result);
    }
    case "turn/end":
      return read(TurnEnd, ({ reason }) => {
        if (reason.kind === "completed") return { type: "turn-end", ok: true };
        // A fork that cuts a turn short closes its copy of the turn, in which nothing has gone wrong.
        const isDeliberate = reason.kind === "forked" || (reason.kind === "aborted" && reason.reason?.kind === "user");
        if (isDeliberate) return { type: "turn-end", ok: false };
        const text = explain(reason.kind, reason.error);
        return { type: "turn-end", ok: false, error: { seq, role: "error", text, ts } };
      });
    default: {
      const row = operationRow(event);
      return row && { type: "operation", row, hasRow: !event.isSeqTaken };
    }
  }
}

/** An event that changes the model's context and not the transcript, such as a shortened copy of an old result. */
export function isRewrite({ surfaceOp }: SessionEvent): boolean {
  return surfaceOp !== undefined && surfaceOp !== "append";
}

export function callIn({ type, data }: SessionEvent): z.infer<typeof Call> | undefined {
  return type === "tool/call" ? Call.safeParse(data).data : undefined;
}

export function resultIn({ type, data }: SessionEvent): Result | undefined {
  const parsed = type === "tool/result" && ToolResult.safeParse(data).data;
  if (!parsed) return undefined;
  const { message: { toolCallId: callId, isError, content }, meta } = parsed;
  const diffs = EditMeta.safeParse(meta).data?.diffs;
  return {
    callId,
    ok: !isError,
    text: texts(content).join("\n"),
    attachments: content.flatMap(attachmentIn),
    meta,
    diffs,
  };
}

function parsedResult({ callId, ok, text, diffs, attachments }: Result): ParsedEvent {
  const [summary, hunks] = [summarizeResult(text, ok, SUMMARY_LENGTH), appliedHunks(diffs, text)];
  const [edit, changes] = [diffs && appliedEdit(diffs), hunks && countChanges(hunks)];
  return { type: "result", callId, ok, summary, edit, changes, ...ok && attachments.length > 0 && { attachments } };
}

/**
 * A reply's deltas are sent to phones before its final event has a seq. So its row takes the seq at which its stream
 * began.
 */
function parsedReply({ text, thinking, startedAfterSeq }: Reply, ts: number, interrupted: boolean): ParsedEvent {
  const fields = { text, ...thinking && { thinking }, streaming: false, ...interrupted && { interrupted }, ts };
  return { type: "message", row: { seq: startedAfterSeq + 1, role: "assistant", ...fields } };
}

/** What its result, or the end of its turn, changes in a call's row. A call whose turn ends first has failed. */
export function endedBy(end: CallEnd, tool: Tool): Pick<ToolRow, "tool" | "attachments"> {
  const result = end.type === "result" ? end : { ok: false, summary: "", attachments: undefined };
  const { ok, summary, attachments } = result;
  return {
    tool: { ...tool, state: ok ? "ok" : "error", summary: summary || tool.summary, ...correctionsOf(tool, result) },
    ...attachments && { attachments },
  };
}

/**
 * The fields of a row that its result knows better. A call that writes a whole file looks as if it creates the file,
 * until its result shows what it replaced. A call that has failed has changed no lines.
 */
export function correctionsOf(
  tool: Tool | undefined,
  { ok, edit, changes }: Pick<Extract<ParsedEvent, { type: "result" }>, "ok" | "edit" | "changes">,
): Pick<Tool, "edit" | "changes"> {
  if (!ok) return tool?.changes ? { changes: { added: 0, deleted: 0 } } : {};
  return { ...tool?.edit?.operation === "create" && edit && { edit }, ...changes && { changes } };
}

/** A reply that only calls tools has nothing to show. */
export function isEmptyReply(row: Message): boolean {
  return row.role === "assistant" && !row.text && !row.thinking;
}

function texts(blocks: Content, type: "text" | "reasoning" = "text"): string[] {
  return blocks.flatMap((block) => block?.type === type ? [block.text] : []);
}

/** DSH serves only images again, so a file is passed on as a name, without an id. It does not log the file's type. */
function attachmentIn(block: Content[number]): Attachment[] {
  if (block?.type === "image") return [{ kind: "image", ...block.attachment }];
  return block?.type === "file"
    ? [{ kind: "document", mediaType: "application/octet-stream", ...block.attachment }]
    : [];
}

function userFields({ content, source }: z.infer<typeof UserMessage>): Omit<Message, "seq" | "ts"> {
  if (source.kind !== "user") {
    const label = source.plugin || source.name || source.changes?.map(({ path }) => path).join(", ") || source.kind;
    const context = { label, ...source.form && { form: source.form } };
    return { role: "system", text: texts(content).join("\n\n"), context };
  }
  const { text, attachments } = promptOf(content);
  const { rpcId: clientSendId = "" } = source;
  const sent = SEND_ID.test(clientSendId) && { clientSendId };
  return { role: "user", text, ...attachments.length > 0 && { attachments }, ...sent };
}

/** For the content of a message that is not yet in the log. */
export function promptIn(blocks: unknown[]): { text: string; attachments: Attachment[] } {
  return promptOf(content.parse(blocks));
}

function promptOf(blocks: Content): { text: string; attachments: Attachment[] } {
  const said: string[] = [];
  const attachments: Attachment[] = [];
  for (const block of blocks) {
    attachments.push(...attachmentIn(block));
    if (block?.type !== "text") continue;
    const label = documentLabel(block.text);
    if (label) attachments.push({ kind: "document", ...label });
    else said.push(block.text);
  }
  return { text: said.join("\n\n"), attachments };
}
