// Parses the events of a session's log into transcript rows and changes to them. Live events and history both come
// through here, so their rows agree.
import * as z from "zod";
import type { Reply, SessionEvent } from "../host/schemas.ts";
import { SEND_ID } from "../protocol/constants.ts";
import type { Attachment, Edit, Message, Retry, Tool } from "../protocol/objects.ts";
import { oneLine } from "../runtime/text.ts";
import { documentLabel } from "./documents.ts";
import { explain, ProviderError } from "./failures.ts";
import { appliedEdit, detailOf } from "./tool_detail.ts";
import { describeCall } from "./tool_summary.ts";

const SUMMARY_LENGTH = 90;
const CAUSE_LENGTH = 200;
/** How much of a tool's output is read to make its summary. */
const SUMMARY_INPUT_LENGTH = 1000;

export type ToolRow = Message & { tool: Tool };

/** What one event adds to a transcript. Rows are not truncated here: the code that sends a row does that. */
export type ParsedEvent =
  | { type: "turn-start" }
  | { type: "message"; row: Message }
  | { type: "call"; row: ToolRow; arguments: string }
  /** A call made by code that the model wrote. It has no row, but can need an approval. */
  | { type: "subcall"; callId: string; arguments: string }
  | { type: "subresult"; callId: string }
  | { type: "result"; callId: string; ok: boolean; summary: string; edit?: Edit | undefined }
  | { type: "retry"; retry: Retry }
  /** A turn that the user cancelled is not `ok`, and has no `error`. */
  | { type: "turn-end"; ok: boolean; error?: Message & { text: string } };

export type CallEnd = Extract<ParsedEvent, { type: "result" | "turn-end" }>;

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
]);
const content = z.array(Block.nullable().catch(null));
type Content = z.infer<typeof content>;

const optionalText = z.string().optional().catch(undefined);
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
const AssistantMessage = z.object({ message: z.object({ content }), interrupted: z.unknown().optional() });
const ToolCall = z.object({ callId: z.string(), name: z.string(), arguments: z.string() });
const SubCall = z.object({ subCallId: z.string(), arguments: z.unknown() });
const ToolResult = z.object({
  message: z.object({ toolCallId: z.string(), isError: z.boolean().optional(), content }),
  meta: z.object({
    diffs: z.array(z.object({ path: z.string(), oldText: z.string().nullable(), newText: z.string() })),
  })
    .optional().catch(undefined),
});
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

/** Undefined for an event that is of no interest, unknown or malformed. */
export function parseEvent(event: SessionEvent): ParsedEvent | undefined {
  if (event.surfaceOp !== undefined && event.surfaceOp !== "append") return;
  const { seq, time: ts } = event;
  const read = <T>(schema: z.ZodType<T>, convert: (data: T) => ParsedEvent) => {
    const parsed = schema.safeParse(event.data);
    return parsed.success ? convert(parsed.data) : undefined;
  };
  switch (event.type) {
    case "turn/start":
      return { type: "turn-start" };
    case "user/message":
      return read(UserMessage, (data) => ({ type: "message", row: { seq, ...userFields(data), ts } }));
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
      return read(ToolCall, ({ callId, name, arguments: json }) => {
        const summary = describeCall(json, SUMMARY_LENGTH, name);
        const tool = { name: oneLine(name, 200), state: "running" as const, summary, callId, ...detailOf(name, json) };
        return { type: "call", row: { seq, role: "tool", tool, ts }, arguments: json };
      });
    case "tool/ptc-dispatch-start":
      return read(
        SubCall,
        (call) => ({ type: "subcall", callId: call.subCallId, arguments: JSON.stringify(call.arguments) }),
      );
    case "tool/ptc-dispatch":
      return read(SubCall, ({ subCallId }) => ({ type: "subresult", callId: subCallId }));
    case "tool/result":
      return read(ToolResult, ({ message, meta }) => {
        const summary = oneLine(
          texts(message.content).join(" ").trimStart().slice(0, SUMMARY_INPUT_LENGTH),
          SUMMARY_LENGTH,
        );
        const edit = meta && appliedEdit(meta.diffs);
        return { type: "result", callId: message.toolCallId, ok: !message.isError, summary, edit };
      });
    case "turn/end":
      return read(TurnEnd, ({ reason }) => {
        if (reason.kind === "completed") return { type: "turn-end", ok: true };
        // A fork that cuts a turn short closes its copy of the turn, in which nothing has gone wrong.
        const isDeliberate = reason.kind === "forked" || (reason.kind === "aborted" && reason.reason?.kind === "user");
        if (isDeliberate) return { type: "turn-end", ok: false };
        const text = explain(reason.kind, reason.error);
        return { type: "turn-end", ok: false, error: { seq, role: "error", text, ts } };
      });
  }
}

/**
 * A reply's deltas are sent to phones before its final event has a seq. So its row takes the seq at which its stream
 * began.
 */
function parsedReply({ text, thinking, startedAfterSeq }: Reply, ts: number, interrupted: boolean): ParsedEvent {
  const fields = { text, ...thinking && { thinking }, streaming: false, ...interrupted && { interrupted }, ts };
  return { type: "message", row: { seq: startedAfterSeq + 1, role: "assistant", ...fields } };
}

/**
 * `tool` as it is after its result, or after the end of its turn. A call whose turn ends before its result has failed.
 */
export function endedBy(end: CallEnd, tool: Tool): Tool {
  if (end.type === "turn-end") return { ...tool, state: "error" };
  const edit = overwriteOf(tool, end);
  return { ...tool, state: end.ok ? "ok" : "error", summary: end.summary || tool.summary, ...edit && { edit } };
}

/**
 * A call that writes a whole file looks as if it creates the file. If its result shows that it replaced one, this
 * returns the real edit.
 */
export function overwriteOf(
  tool: Tool | undefined,
  result: Extract<ParsedEvent, { type: "result" }>,
): Edit | undefined {
  return tool?.edit?.operation === "create" ? result.edit : undefined;
}

/** A reply that only calls tools has nothing to show. */
export function isEmptyReply(row: Message): boolean {
  return row.role === "assistant" && !row.text && !row.thinking;
}

function texts(blocks: Content, type: "text" | "reasoning" = "text"): string[] {
  return blocks.flatMap((block) => block?.type === type ? [block.text] : []);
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
    if (block?.type === "image") attachments.push({ kind: "image", ...block.attachment });
    if (block?.type !== "text") continue;
    const label = documentLabel(block.text);
    if (label) attachments.push({ kind: "document", ...label });
    else said.push(block.text);
  }
  return { text: said.join("\n\n"), attachments };
}
