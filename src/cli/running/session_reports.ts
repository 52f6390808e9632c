// The human-readable output of `sessions`, and the lines of `status` about sessions. A title is never followed by a
// column, since terminals do not agree on the width of Chinese characters and emoji.
import type { Activity } from "../../daemon/admin/api.ts";
import type { SessionSummary } from "../../protocol/objects.ts";
import { localTime, oneLine } from "../../runtime/text.ts";

const STATE_WIDTH = 9;
const MAX_TITLE_LENGTH = 70;
/** Of each list in `status`. */
const MAX_LINES = 10;

export function sessionsReport(sessions: SessionSummary[]): string {
  if (sessions.length === 0) return "DSH has no sessions.";
  return sessions.map((session) => {
    const { id, title, lastActivityTs, workspaceLabel } = session;
    const facts = [localTime(lastActivityTs), oneLine(workspaceLabel ?? "", MAX_TITLE_LENGTH), oneLine(id)];
    return `${stateOf(session).padEnd(STATE_WIDTH)}${titleOf(title)}\n` +
      `${" ".repeat(STATE_WIDTH)}${facts.filter(Boolean).join("  ")}`;
  }).join("\n");
}

export function runningLines(running: Activity["running"]): string[] {
  return firstLines(running.map(({ title, toolCall, jobs, subagents }) => {
    const work = [oneLine(toolCall ?? ""), counted(jobs, "job"), counted(subagents, "subagent")].filter(Boolean);
    return `${titleOf(title)}${work.length > 0 ? ` (${work.join(", ")})` : ""}`;
  }));
}

export function waitingLines(waiting: Activity["waiting"]): string[] {
  return firstLines(waiting.map(({ title, kind, summary }) => `${titleOf(title)} (${kind}) ${summary}`));
}

function stateOf({ status, pendingApproval, pendingQuestion, background }: SessionSummary): string {
  if (pendingApproval || pendingQuestion) return "waiting";
  if (status === "error") return "failed";
  return background?.jobs || background?.subagents ? "running" : status;
}

function titleOf(title: string): string {
  return oneLine(title, MAX_TITLE_LENGTH) || "(no title)";
}

function counted(count: number, noun: string): string {
  return count === 0 ? "" : `${count} ${noun}${count === 1 ? "" : "s"}`;
}

function firstLines(lines: string[]): string[] {
  if (lines.length <= MAX_LINES) return lines;
  return [...lines.slice(0, MAX_LINES), `and ${lines.length - MAX_LINES} more, which --json lists`];
}
