// Builds a session's entry in the session list (title, status, todos, usage and workspace) from what is known of the
// session.
import { basename } from "node:path";
import * as z from "zod";
import type { Workspace } from "../host/schemas.ts";
import type { Retry, SessionSummary, TodoItem } from "../protocol/objects.ts";
import { truncateJson } from "./truncate.ts";

/** The projections that a summary is made of. A projection is a value that DSH derives from a session's log. */
export const SUMMARY_PROJECTIONS = ["title", "todos", "sessionStats", "tokenUsage"] as const;

/** What is known of one session. */
export interface SessionState {
  id: string;
  /** Unset while events of the session have arrived but its description has not. */
  kind?: "session" | "subagent";
  parentId?: string | undefined;
  cwd?: string | undefined;
  blank: boolean;
  status: SessionSummary["status"];
  lastActivityTs: number;
  retry?: Retry | undefined;
  projections: Partial<Record<typeof SUMMARY_PROJECTIONS[number], { seq: number; value: unknown }>>;
}

const Todo = z.object({ content: z.string().min(1), status: z.enum(["pending", "in_progress", "completed"]) });
const count = z.number().nonnegative().transform(Math.round).catch(0);
const SessionStats = z.object({
  turns: count,
  steps: count,
  llmMs: count,
  toolMs: count,
  ttftMs: count,
  ttftSteps: count,
  decodeMs: count,
  decodeTokens: count,
});
const TokenUsage = z.object({
  uncachedInputTokens: count,
  outputTokens: count,
  cacheReadTokens: count,
  cacheWriteTokens: count,
});

export function summarize(
  { id, status, lastActivityTs, cwd, blank, retry, projections }: SessionState,
  workspace: Workspace | undefined,
  pending: Pick<SessionSummary, "pendingApproval" | "pendingQuestion">,
): SessionSummary {
  const items = todoItems(projections.todos?.value);
  const title = projections.title?.value;
  const workspacePath = workspace?.path ?? cwd;
  return truncateJson({
    id,
    // The apps hide a session with no title, which is right only for one that is still empty.
    title: typeof title === "string" && title ? title : blank ? "" : "Untitled session",
    status,
    lastActivityTs: Math.round(lastActivityTs),
    todos: items && { done: items.filter((item) => item.status === "completed").length, total: items.length },
    todoItems: items,
    ...pending,
    stats: stats(projections.sessionStats?.value, projections.tokenUsage?.value),
    workspaceLabel: workspace?.title ?? (cwd ? basename(cwd) : null),
    ...workspace && { workspaceId: workspace.workspaceId },
    ...workspacePath && { workspacePath },
    ...retry && { retry },
  });
}

function todoItems(value: unknown): TodoItem[] | null {
  const items = Array.isArray(value) ? value.flatMap((item) => Todo.safeParse(item).data ?? []) : [];
  return items.length > 0 ? items : null;
}

function stats(sessionStats: unknown, tokenUsage: unknown): SessionSummary["stats"] {
  if (!sessionStats && !tokenUsage) return null;
  const { uncachedInputTokens: inputTokens, ...tokens } = TokenUsage.parse({ ...Object(tokenUsage) });
  return { ...SessionStats.parse({ ...Object(sessionStats) }), inputTokens, ...tokens };
}
