// Works out what a Live Activity shows from its session's summary, and whether the activity has ended. One that was
// started for a goal follows that goal. Any other follows the session's todo list, for one turn.
import type { Goal } from "../protocol/goals.ts";
import type { SessionSummary } from "../protocol/objects.ts";
import { oneLine } from "../runtime/text.ts";
import type { ContentState } from "../store/records.ts";

/** The push relay refuses longer texts. It counts code points, which are never more than the UTF-16 units counted here. */
const TITLE_LENGTH = 100;
const TEXT_LENGTH = 160;

/** An update keeps the activity going, and an end is its last push. */
export interface ActivityEvent {
  event: "update" | "end";
  state: ContentState;
}

const GONE: ActivityEvent = { event: "end", state: { title: "", task: "", done: 0, total: 0, phase: "unavailable" } };

/** `session` is undefined if it is not in the list. The result is undefined while its goal is needed and not known. */
export function activityEventOf(
  session: SessionSummary | undefined,
  goalId: string | undefined,
): ActivityEvent | undefined {
  if (!session) return GONE;
  const { goal } = session;
  if (goalId === undefined) {
    const phase = todosPhaseOf(session);
    const hasEnded = phase === "unavailable" || phase === "ended" || phase === "failed";
    return { event: hasEnded ? "end" : "update", state: { ...progressOf(session), phase } };
  }
  if (goal === undefined) return undefined;
  if (goal?.id !== goalId) return GONE;
  const state = {
    ...progressOf(session),
    phase: goalPhaseOf(session, goal),
    goalId,
    goalText: oneLine(goal.objective, TEXT_LENGTH),
    goalPhase: goal.phase,
    goalRounds: goal.roundsStarted,
    goalMaxRounds: goal.maxGoalRounds,
    goalStartedAt: goal.createdAt,
  };
  return { event: goal.phase === "complete" || goal.phase === "blocked" ? "end" : "update", state };
}

/** For `--no-push-preview`: the phase, the counts and the goal's id, with no text from DSH. */
export function withoutPreview({ goalText: _, ...state }: ContentState): ContentState {
  return { ...state, title: state.title && "DSH session", task: "" };
}

function progressOf({ title, activity, todos, todoItems }: SessionSummary) {
  const firstTodo = (status: string) => todoItems?.find((item) => item.status === status)?.content;
  const task = activity || (firstTodo("in_progress") ?? firstTodo("pending") ?? "");
  const { done, total } = todos ?? { done: 0, total: 0 };
  return { title: oneLine(title, TITLE_LENGTH), task: oneLine(task, TEXT_LENGTH), done, total };
}

function todosPhaseOf(session: SessionSummary): ContentState["phase"] {
  if (!session.todos) return "unavailable";
  return askPhaseOf(session) ?? ({ running: "running", idle: "ended", error: "failed" } as const)[session.status];
}

/** A goal outlasts its turns, so a session that is idle between two rounds still counts as running. */
function goalPhaseOf(session: SessionSummary, { phase, activation }: Goal): ContentState["phase"] {
  if (phase !== "active") return ({ complete: "ended", blocked: "failed", paused: "unavailable" } as const)[phase];
  const isAtWork = activation === "armed" || (activation === undefined && session.status === "running");
  return askPhaseOf(session) ?? (isAtWork ? "running" : "unavailable");
}

function askPhaseOf({ pendingApproval, pendingQuestion }: SessionSummary): "approval" | "question" | undefined {
  return pendingApproval ? "approval" : pendingQuestion ? "question" : undefined;
}
