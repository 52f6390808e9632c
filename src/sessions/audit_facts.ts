// What the audit records of an approval and of a failed call to DSH, whichever protocol the phone speaks.
import { HostError } from "../host/errors.ts";
import type { PendingApproval } from "../protocol/objects.ts";
import { ToolCall } from "./tool_table.ts";

export type ApprovalFacts = ReturnType<typeof approvalFacts>;

/**
 * The command exactly as it would run, or else what the tool acts on. A file's content is left out, and so is the prose
 * that is given to a subagent or a goal, which can be a prompt word for word.
 */
export function approvalFacts({ sessionId, toolName, toolArguments = "", details }: PendingApproval) {
  const call = new ToolCall(toolName, toolArguments);
  const patched = call.patchedFiles().map(({ action, path }) => `${action}: ${path}`).join(", ");
  const exact = (["command", "code", "pattern", "url"] as const).map((role) => call.text(role)).find(Boolean);
  // Nothing is known of the arguments of a tool that is not DSH's own, so any of them may be what matters.
  const whole = !call.kind || !call.fields ? toolArguments : "";
  const path = call.text("path") ?? details?.folder;
  return {
    sessionId,
    tool: toolName,
    command: exact || patched || whole || undefined,
    path,
    detail: call.text("sandbox"),
  };
}

/** Only DSH's own refusal, or a failure to reach it, shows that nothing was done. */
export function outcomeOfHostFailure(error: unknown): "refused" | "unknown" {
  return error instanceof HostError && error.kind !== "uncertain" ? "refused" : "unknown";
}
