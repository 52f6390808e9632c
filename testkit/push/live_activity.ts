// The rules for the push to a Live Activity, written from the DeepPilot spec and sharing no code with the bridge. The
// stand-ins for APNs and the push relay both hold a push to them.

/** The spec does not say how old a timestamp the push relay takes, so this is strict. */
const MAX_AGE_S = 30;

const text = (max) => (value) => typeof value === "string" && [...value].length <= max;
const integer = (min) => (value) => Number.isSafeInteger(value) && value >= min;
/** By the goal's phase, or `none` without a goal: the phases that go with each event. */
const PHASES = {
  none: { update: ["running", "approval", "question"], end: ["ended", "failed", "unavailable"] },
  active: { update: ["running", "approval", "question", "unavailable"] },
  paused: { update: ["unavailable"] },
  blocked: { end: ["failed"] },
  complete: { end: ["ended"] },
};
const REQUIRED = { title: text(100), task: text(160), done: integer(0), total: integer(0), phase: text(20) };
const GOAL = {
  goalId: (value) => text(128)(value) && value !== "",
  goalText: text(160),
  goalPhase: (value) => value !== "none",
  goalRounds: integer(0),
  goalMaxRounds: integer(1),
  goalStartedAt: integer(0),
};

/** What the push lacks, or undefined if it is in order. */
export function activityFault({ event, timestamp, contentState: state, ...others }, nowMs) {
  if (Object.keys(others).length > 0) return "no other field";
  if (!Number.isInteger(timestamp) || Math.abs(nowMs / 1000 - timestamp) > MAX_AGE_S) return "a fresh timestamp";
  const rules = { ...REQUIRED, ...GOAL };
  const wrong = Object.keys({ ...REQUIRED, ...state }).find((field) => !rules[field]?.(state?.[field]));
  if (wrong) return `a valid ${wrong}`;
  if (state.done > state.total) return "no more done than there are";
  const hasGoal = Object.keys(GOAL).some((field) => field in state);
  if (hasGoal && !(state.goalId && state.goalPhase)) return "the goal's id and phase";
  if (!PHASES[state.goalPhase ?? "none"]?.[event]?.includes(state.phase)) return "a phase that goes with the event";
}
