// Brings the log events of DSH 0.1.0 up to the shapes of the current API.
import { z } from "zod";
import { SessionEvent } from "../shapes.ts";

/** An event as the mux socket and `session.history` carry it. */
export const Entry = z.object({
  event: SessionEvent.extend({ sourceEventSeqs: z.array(z.int()).optional().catch(undefined) }),
  view: z.unknown().optional(),
});
export type Entry = z.infer<typeof Entry>;

const NestedResult = z.looseObject({
  message: z.object({
    content: z.tuple(
      [z.object({ toolCallId: z.string(), content: z.array(z.unknown()), isError: z.boolean().optional() })],
      z.unknown(),
    ),
  }),
});

const ExitView = z.object({ view: z.object({ exitCode: z.number().optional(), signal: z.string().optional() }) });

export function currentEvent({ event: { sourceEventSeqs, ...event }, view }: Entry): SessionEvent {
  const firstChunk = sourceEventSeqs?.[0];
  if (event.type === "assistant/message" && firstChunk !== undefined) {
    return { ...event, startedAfterSeq: firstChunk - 1 };
  }
  const nested = event.type === "tool/result" && NestedResult.safeParse(event.data).data;
  if (!nested) return event;
  const [result] = nested.message.content;
  // DSH does not count a command that exits non-zero or is killed as an error, but the person watching does.
  const exit = ExitView.safeParse(view).data?.view;
  const isError = Boolean(result.isError || exit?.exitCode || exit?.signal);
  return { ...event, data: { ...nested, message: { ...result, isError } } };
}
