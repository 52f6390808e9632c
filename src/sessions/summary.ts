// Builds a session's entry in the session list (title, status, todos, usage, modes and so on) from what is known of
// the session.
import { basename } from "node:path";
import * as z from "zod";
import { type HostJob, SelectedModel, type Workspace } from "../host/schemas.ts";
import { type BackgroundCounts, isJobRunning, type Job } from "../protocol/background.ts";
import type { Modes, SessionSummary, TodoItem } from "../protocol/objects.ts";
import type { GoalState } from "./goals.ts";
import type { Progress } from "./progress.ts";
import { truncateJson } from "./truncate.ts";

/** The projections that the bridge keeps. A projection is a value that DSH derives from a session's log. */
export const KEPT_PROJECTIONS = [
  "title",
  "todos",
  "sessionStats",
  "tokenUsage",
  "contextPressure",
  "permissions",
  "plan",
  "modelSelection",
  "subagent",
] as const;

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
  progress: Progress;
  projections: Partial<Record<typeof KEPT_PROJECTIONS[number], { seq: number; value: unknown }>>;
  goalState: GoalState;
  jobs?: HostJob[];
  /** The subagents that it has started itself. */
  subagents?: SessionState[];
  /** Counts the changes to the jobs and subagents of a top-level session, and to theirs. */
  backgroundRevision: number;
  /** For a subagent, once that has been read from its log. */
  startedAt?: number | undefined;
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

const tokens = z.number().nonnegative().transform(Math.round).optional();
const ContextPressure = z.object({
  pressureTokens: tokens,
  projectedTokens: tokens,
  contextWindow: z.number().positive(),
});
const Permissions = z.object({ currentValue: z.string() });
const Plan = z.object({ active: z.boolean(), pending: z.boolean() });

export function summarize(
  state: SessionState,
  workspace: Workspace | undefined,
  pending: Pick<SessionSummary, "pendingApproval" | "pendingQuestion">,
): SessionSummary {
  const { id, status, lastActivityTs, cwd, blank, progress, projections, goalState: { goal } } = state;
  const { retry, activity, compacting, lastReply } = progress;
  const context = read(ContextPressure, projections.contextPressure);
  const [modes, background] = [modesOf(state), backgroundOf(state)];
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
    ...goal !== undefined && { goal },
    ...context && { context },
    ...activity && { activity },
    ...retry && { retry },
    ...modes && { modes },
    ...background && { background },
    ...compacting && { compacting },
    ...lastReply && { lastReply },
  });
}

/** The session, its subagents, theirs, and so on. */
export function familyOf(state: SessionState): SessionState[] {
  return [state, ...state.subagents?.flatMap(familyOf) ?? []];
}

/** Some releases list a subagent's job under its parent too. It is then counted once, as the subagent's. */
export function jobsOf(family: SessionState[]): Job[] {
  const all = family.flatMap(({ id: sessionId, jobs = [] }) => jobs.map((job) => ({ ...job, sessionId })));
  return [...new Map(all.map((job) => [`${job.id} ${job.startedAt}`, job])).values()];
}

export function backgroundOf(state: SessionState): BackgroundCounts | undefined {
  if (state.backgroundRevision === 0) return undefined;
  const family = familyOf(state);
  return {
    jobs: jobsOf(family).filter(isJobRunning).length,
    subagents: family.slice(1).filter(({ status }) => status === "running").length,
    revision: state.backgroundRevision,
  };
}

function modesOf({ projections }: SessionState): Modes | undefined {
  const permission = read(Permissions, projections.permissions)?.currentValue;
  const [plan, model] = [read(Plan, projections.plan), read(SelectedModel, projections.modelSelection)];
  return permission || plan || model ? { permission, plan, model } : undefined;
}

function read<T>(schema: z.ZodType<T>, projection: { value: unknown } | undefined): T | undefined {
  return projection && schema.safeParse(projection.value).data;
}

function todoItems(value: unknown): TodoItem[] | null {
  const items = Array.isArray(value) ? value.flatMap((item) => Todo.safeParse(item).data ?? []) : [];
  return items.length > 0 ? items : null;
}

function stats(sessionStats: unknown, tokenUsage: unknown): SessionSummary["stats"] {
  if (!sessionStats && !tokenUsage) return null;
  const { uncachedInputTokens: inputTokens, ...others } = TokenUsage.parse({ ...Object(tokenUsage) });
  return { ...SessionStats.parse({ ...Object(sessionStats) }), inputTokens, ...others };
}
