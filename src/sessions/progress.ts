// Works out from a session's live events what it is doing and what it last said, for its entry in the list.
import type { SessionSummary, Tool } from "../protocol/objects.ts";
import type { ParsedEvent } from "./log_events.ts";
import { quoteOf } from "./notices.ts";

/** The fields of a summary that only live events tell. */
export type Progress = {
  [Field in "retry" | "activity" | "compacting" | "lastReply"]?: SessionSummary[Field] | undefined;
};

/** The fields that an event sets or clears. `runningCall` is the newest call that still runs after it. */
export function progressAfter(event: ParsedEvent, runningCall: Tool | undefined): Progress {
  // A command or a change to the goal can come at any time, and says nothing of how the turn is doing.
  if (event.type === "goal-change") return {};
  if (event.type === "operation") {
    const { kind, state } = event.row.operation;
    return kind === "compaction" ? { compacting: state === "started" || undefined } : {};
  }
  const reply = event.type === "message" && event.row.role === "assistant" && event.row.text;
  return {
    activity: runningCall && (runningCall.summary || runningCall.name),
    retry: event.type === "retry" ? event.retry : undefined,
    ...event.type === "turn-end" && { compacting: undefined },
    ...reply && { lastReply: quoteOf(reply) },
  };
}
