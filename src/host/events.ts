// DSH logs all that happens in a session as events, whose shapes differ between releases. This converts the events of
// any release to the shapes that the bridge reads.
import * as z from "zod";
import { splitExitStatus, splitSpillNotice } from "./result_markers.ts";
import { SessionEvent } from "./schemas.ts";

export const WireEvent = SessionEvent.extend({ sourceEventSeqs: z.array(z.int()).optional().catch(undefined) });
export type WireEvent = z.infer<typeof WireEvent>;

const Result = z.object({ toolCallId: z.string(), content: z.array(z.unknown()), isError: z.boolean().optional() });
/** Before 0.1.7 the result is the first block of its message. */
const Nested = z.object({ content: z.tuple([Result], z.unknown()) }).transform(({ content }) => content[0]);
const ToolResult = z.looseObject({ message: z.union([Result, Nested]) });

const NestedResult = z.looseObject({ message: z.looseObject({ content: z.tuple([Result], z.unknown()) }) });

const Text = z.object({ text: z.string() });

/**
 * For protocol v1, which passes events on in current DSH's own shapes. Only a nested tool result has to be flattened.
 */
export function flatEvent<E extends { type: string; data?: unknown }>(event: E): E {
  const data = event.type === "tool/result" && NestedResult.safeParse(event.data).data;
  if (!data) return event;
  const { toolCallId, content, isError } = data.message.content[0];
  return { ...event, data: { ...data, message: { ...data.message, toolCallId, content, isError } } };
}

export function currentEvent(wire: WireEvent): SessionEvent {
  const { sourceEventSeqs, ...fields } = wire;
  const event = { ...fields, wire };
  const firstChunk = sourceEventSeqs?.[0];
  if (event.type === "assistant/message" && firstChunk !== undefined) {
    return { ...event, startedAfterSeq: firstChunk - 1 };
  }
  // `ptc` is current DSH's name for tool calls that are made by code which the model wrote.
  if (event.type.startsWith("tool/code-dispatch")) return { ...event, type: event.type.replace("code", "ptc") };
  const data = event.type === "tool/result" && ToolResult.safeParse(event.data).data;
  if (!data) return event;
  const isError = data.message.isError || isFailedCommand(Text.safeParse(data.message.content.at(-1)).data?.text);
  return { ...event, data: { ...data, message: { ...data.message, isError } } };
}

/** DSH counts no error for a command that fails, but a person does. */
function isFailedCommand(text = ""): boolean {
  return splitExitStatus(splitSpillNotice(text).kept).exitCode !== 0;
}
