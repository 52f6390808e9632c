// The sheet in which a session's goal is set, changed, paused, resumed or cleared.
import { useSignal } from "@preact/signals";
import { useRef } from "preact/hooks";
import { RequestError } from "../../../client/errors.ts";
import { MAX_OBJECTIVE_LENGTH } from "../../../protocol/constants.ts";
import type { Goal } from "../../../protocol/goals.ts";
import type { SessionSummary } from "../../../protocol/objects.ts";
import type { RequestPayload } from "../../../protocol/requests.ts";
import { newRequestId } from "../../state/request_ids.ts";
import { closeSheet } from "../../state/route.ts";
import { t } from "../../text/text.ts";
import { useComputer } from "../computer_context.ts";
import { ConfirmButton } from "../confirm_button.tsx";
import { Button } from "../controls.tsx";
import { ErrorMessage, LacksScope } from "../errors.tsx";
import { useAction, useAutoHeight } from "../hooks.ts";
import { Sheet } from "../sheet.tsx";
import { phaseOf } from "./goal_bar.tsx";

/** DSH's own default is 256, which is a lot to spend while nobody watches. */
const USUAL_ROUNDS = 20;

type Manage = RequestPayload<"c2s.session.goal.manage">;
type Patch = { objective?: string; maxGoalRounds?: number };
type Change = (action: Manage["action"], patch?: Patch) => Promise<void>;

export function GoalSheet({ session }: { session: SessionSummary }) {
  const computer = useComputer();
  const { id: sessionId, goal } = session;
  const [isEditing, change] = [useSignal(false), useChange(session)];
  const refusal = computer.lacks("prompt.send")
    ? <LacksScope scope="prompt.send" />
    : !computer.welcome.value?.capabilities.goalManagement && <p class="note">{t.unsupported}</p>;
  const open = goal?.phase === "complete" ? undefined : goal ?? undefined;
  const done = () => open ? isEditing.value = false : closeSheet();
  return (
    <Sheet title={t.goal.title}>
      {goal && !isEditing.value
        ? (
          <>
            <GoalFacts goal={goal} isRunning={session.status === "running"} />
            {refusal || <GoalActions goal={goal} change={change} onEdit={() => isEditing.value = true} />}
          </>
        )
        : refusal || <GoalForm key={open?.id} sessionId={sessionId} goal={open} change={change} onDone={done} />}
    </Sheet>
  );
}

function GoalFacts({ goal, isRunning }: { goal: Goal; isRunning: boolean }) {
  const { objective, roundsStarted, maxGoalRounds, blockedReason } = goal;
  const phase = phaseOf(goal);
  const why = isOutOfRounds(goal) ? t.goal.outOfRounds : blockedReason?.message;
  return (
    <>
      <p class="label" role="status">{t.goal.phases[phase]} · {t.goal.round(roundsStarted, maxGoalRounds)}</p>
      <p class="group objective" tabIndex={0}>{objective}</p>
      {why && <p class="note warning">{why}</p>}
      {phase === "paused" && isRunning && <p class="note warning">{t.goal.turnGoesOn}</p>}
    </>
  );
}

function GoalActions({ goal, change, onEdit }: { goal: Goal; change: Change; onEdit(): void }) {
  const { isBusy, error, run } = useAction();
  const phase = phaseOf(goal);
  const next = phase === "active" ? "pause" : "resume";
  return (
    <>
      <ErrorMessage error={error} />
      <div class="actions">
        <Button onClick={onEdit}>{phase === "complete" ? t.goal.another : t.edit}</Button>
        {phase !== "complete" && (
          <Button
            class="primary"
            disabled={isBusy || isOutOfRounds(goal)}
            onClick={() => run(() => change(next))}
          >
            {t.goal[next]}
          </Button>
        )}
      </div>
      <ConfirmButton
        label={t.goal.clear}
        question={t.goal.clearNote}
        onConfirm={() => change("clear").then(closeSheet)}
      />
    </>
  );
}

/** Without `goal`, it makes a new one, whose objective is kept as a draft until then. */
function GoalForm(props: { sessionId: string; goal: Goal | undefined; change: Change; onDone(): void }) {
  const { sessionId, goal, change, onDone } = props;
  const draft = useComputer().drafts.of(`goal ${goal?.id ?? sessionId}`);
  const isTouched = useSignal(draft.text.peek() !== "");
  const objective = isTouched.value ? draft.text.value : goal?.objective ?? "";
  const [limit, { isBusy, error, run }] = [useSignal(String(goal?.maxGoalRounds ?? USUAL_ROUNDS)), useAction()];
  const typedLimit = limit.value.normalize("NFKC").trim();
  const [maxGoalRounds, least] = [/^\d{1,9}$/.test(typedLimit) ? Number(typedLimit) : 0, goal?.roundsStarted || 1];
  /** As the person last saw it. Rounds and phases change a goal all the time, and are no reason to refuse an edit. */
  const [seen, firstLimit] = [useRef(goal?.objective), useRef(goal?.maxGoalRounds).current];
  async function save() {
    if (goal && isTouched.peek() && goal.objective !== seen.current) {
      throw new Error(`${t.goal.changed}\n\n${seen.current = goal.objective}`);
    }
    const patch = { ...isTouched.peek() && { objective }, ...maxGoalRounds !== firstLimit && { maxGoalRounds } };
    if (Object.keys(patch).length > 0) await change(goal ? "edit" : "create", patch);
    draft.setText("");
    onDone();
  }
  function type(text: string) {
    draft.setText(text);
    isTouched.value = true;
  }
  return (
    <>
      <textarea
        ref={useAutoHeight(objective)}
        class="field objective"
        rows={3}
        aria-label={t.goal.objective}
        placeholder={t.goal.objective}
        maxLength={MAX_OBJECTIVE_LENGTH}
        value={objective}
        onInput={({ currentTarget }) => type(currentTarget.value)}
      />
      <label class="group item">
        <span class="grow">{t.goal.limit}</span>
        <input
          class="rounds"
          inputMode="numeric"
          value={limit.value}
          onInput={({ currentTarget }) => limit.value = currentTarget.value}
        />
      </label>
      {maxGoalRounds < least
        ? <ErrorMessage error={t.goal.badLimit(least)} />
        : !goal && <p class="note">{t.goal.about(maxGoalRounds)}</p>}
      <ErrorMessage error={error} />
      <div class="actions">
        {goal && <Button onClick={() => (draft.setText(""), onDone())}>{t.cancel}</Button>}
        <Button
          class="primary"
          disabled={isBusy || !objective.trim() || maxGoalRounds < least}
          onClick={() => run(save)}
        >
          {goal ? t.save : t.goal.start}
        </Button>
      </div>
    </>
  );
}

/**
 * A change names the goal as this device knows it, so DSH refuses it if the goal has changed since. After a lost reply the
 * same change goes under the same id, so that the bridge can tell what became of the first.
 */
function useChange({ id: sessionId, goal }: SessionSummary): Change {
  const { client } = useComputer();
  const unanswered = useRef(new Map<string, string>()).current;
  return async (action, patch) => {
    const change = { sessionId, action, patch, expectedGoal: goal ? { id: goal.id, revision: goal.revision } : null };
    const key = JSON.stringify(change);
    const clientRequestId = unanswered.get(key) ?? newRequestId(client);
    unanswered.set(key, clientRequestId);
    const { status, code, message } = await client.request(
      "c2s.session.goal.manage",
      { ...change, clientRequestId } as Manage,
    );
    unanswered.delete(key);
    if (status === "accepted") return;
    if (status !== "rejected") throw new Error(t.goal.inDoubt);
    throw code === "E_BUSY" ? new Error(t.goal.changed) : new RequestError(code as RequestError["code"], message);
  };
}

function isOutOfRounds(goal: Goal): boolean {
  return goal.roundsStarted >= goal.maxGoalRounds && !["active", "complete"].includes(phaseOf(goal));
}
