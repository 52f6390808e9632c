// The line under a session's heading that shows its goal, and opens the goal's sheet.
import { ChevronRight, Target } from "lucide";
import type { Goal } from "../../../protocol/goals.ts";
import { openSheet } from "../../state/route.ts";
import { t } from "../../text/text.ts";
import { Icon } from "../controls.tsx";

export function GoalBar({ goal }: { goal: Goal }) {
  const phase = phaseOf(goal);
  return (
    <button type="button" class="strip" data-phase={phase} onClick={() => openSheet("goal")}>
      <Icon of={Target} label={t.goal.title} />
      <b>{phase === "active" ? t.goal.round(goal.roundsStarted, goal.maxGoalRounds) : t.goal.phases[phase]}</b>
      <span class="line grow">{goal.objective.slice(0, 200)}</span>
      <Icon of={ChevronRight} />
    </button>
  );
}

/** An active goal that is disarmed starts no round until it is resumed. */
export function phaseOf({ phase, activation }: Goal): keyof typeof t.goal.phases {
  return phase === "active" && activation === "disarmed" ? "waiting" : phase;
}
