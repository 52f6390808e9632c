// The title and state that the app shows for a session, on every screen.
import type { Message, SessionSummary } from "../../protocol/objects.ts";
import type { Computer } from "../state/computer.ts";
import { t } from "../text/text.ts";

export const FULL_ACCESS = "danger-full-access";

type ShownState = keyof typeof t.state;

export function titleOf({ title }: Pick<SessionSummary, "title">): string {
  return title === "Untitled session" ? t.untitled : title || t.newSession;
}

/** A goal's session is idle for a moment between two rounds, which counts as running. */
export function isTakingTurns({ status, goal }: SessionSummary): boolean {
  return status === "running" || goal?.activation === "armed";
}

/** A session that was at work is "unknown" while DSH is unreachable, since that work may have ended. */
export function stateOf(session: SessionSummary, computer: Computer): ShownState {
  const { pendingApproval, pendingQuestion, status, retry, compacting, goal } = session;
  const isRunning = isTakingTurns(session);
  const hasBackground = Boolean(backgroundText(session));
  if ((isRunning || compacting || hasBackground) && computer.isHostUnreachable.value) return "unknown";
  if (pendingApproval || pendingQuestion) return pendingApproval ? "approval" : "question";
  if (retry || compacting) return retry ? "retrying" : "compacting";
  if (isRunning || status === "error") return isRunning ? "running" : "error";
  return hasBackground ? "background" : goal?.phase === "blocked" ? "blocked" : "idle";
}

/** The state in words, with what runs in the background: "Working · 1 job". */
export function stateText(session: SessionSummary, state: ShownState): string {
  const background = state !== "unknown" && backgroundText(session);
  return [state !== "background" && t.state[state], background].filter(Boolean).join(" · ");
}

/** The name of a permission preset. DSH's own name is used only for one that the app does not know. */
export function presetName({ value, name = value }: { value: string; name?: string }): string {
  return t.modes.presets[value]?.[0] ?? name;
}

/** What is asked before a switch to a preset that needs a confirmation. */
export function presetQuestion(preset: { value: string; name: string }) {
  const name = presetName(preset);
  return { text: t.modes.confirm(name), yes: t.modes.switchTo(name), isRisky: true };
}

/** For the row with which DSH starts a round of a goal: "Round 2 of 20". Only DSH's text has the limit. */
export function roundOf({ context, text = "" }: Message): string | undefined {
  if (context?.label !== "goal") return undefined;
  const [, round, limit] = /^Round: (\d+)\/(\d+)$/m.exec(text) ?? [];
  return round ? t.goal.round(Number(round), Number(limit)) : t.goal.title;
}

/** Empty if nothing runs. */
export function backgroundText({ background }: SessionSummary): string {
  return background ? t.background.counts(background.jobs, background.subagents) : "";
}
