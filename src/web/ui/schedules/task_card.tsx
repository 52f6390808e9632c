// One scheduled task: when it runs, what it says, where it runs, and the buttons that pause, run and delete it.
import { useSignal } from "@preact/signals";
import { ChevronRight, MessageSquare, SquarePen } from "lucide";
import { useRef } from "preact/hooks";
import type { RequestError } from "../../../client/errors.ts";
import { isAuditRefusal } from "../../../protocol/audit_refusals.ts";
import type { HostTask } from "../../../protocol/schedules.ts";
import { truncateText } from "../../../runtime/text.ts";
import { newRequestId } from "../../state/request_ids.ts";
import { sessionHash } from "../../state/route.ts";
import { t } from "../../text/text.ts";
import { ItemContent } from "../action_item.tsx";
import { useComputer } from "../computer_context.ts";
import { Question } from "../confirm_button.tsx";
import { Button, Icon, Link } from "../controls.tsx";
import { ErrorMessage } from "../errors.tsx";
import { useAction } from "../hooks.ts";
import { titleOf } from "../session_labels.ts";
import { momentText, timingText } from "./timing_text.ts";

/** About four lines on a phone. */
const SHORT_PROMPT_LENGTH = 160;

interface Props {
  task: HostTask;
  /** The session whose tasks are listed, which needs no link. */
  shownFor: string | undefined;
  /** Called when an action has ended, well or not. */
  onSettled(): void;
}

export function TaskCard({ task, shownFor, onSettled }: Props) {
  const { title, timing, status, scheduledAt, lastDelivery } = task;
  const state = status === "active" ? t.schedules.next(momentText(scheduledAt)) : t.schedules[status];
  return (
    <section class="group task">
      <div class="about">
        <h2>{title}</h2>
        <p class="status" data-status={status}>{state}</p>
        <p class="muted">{timingText(timing)}</p>
        {lastDelivery && <p class="muted">{t.schedules.lastRun(momentText(lastDelivery.deliveredAt))}</p>}
        <Prompt text={task.prompt} />
      </div>
      {!shownFor && <Target task={task} />}
      <Actions task={task} onSettled={onSettled} />
    </section>
  );
}

function Prompt({ text }: { text: string }) {
  const isWhole = useSignal(false);
  const isShortened = !isWhole.value && text.length > SHORT_PROMPT_LENGTH;
  return (
    <>
      <p class="prompt">{isShortened ? `${truncateText(text, SHORT_PROMPT_LENGTH)}…` : text}</p>
      {isShortened && (
        <Button class="plain small" isHarmless onClick={() => isWhole.value = true}>{t.schedules.wholePrompt}</Button>
      )}
    </>
  );
}

/** A task that makes its sessions leads to that of its last run, if it has had one. */
function Target({ task: { target, lastDelivery } }: { task: HostTask }) {
  const sessionId = target.kind === "session" ? target.sessionId : lastDelivery?.targetSessionId;
  const session = useComputer().sessionOf(sessionId ?? "");
  const name = sessionId && (session ? titleOf(session) : t.conversation);
  return (
    <Link class="item" to={sessionId && sessionHash(sessionId)}>
      {target.kind === "session"
        ? <ItemContent icon={MessageSquare} name={name ?? ""} />
        : <ItemContent icon={SquarePen} name={t.schedules.targets[target.kind]} detail={name} />}
      {sessionId && <Icon of={ChevronRight} />}
    </Link>
  );
}

function Actions({ task: { id, status, lastDelivery }, onSettled }: Omit<Props, "shownFor">) {
  const { client, isOnline, welcome } = useComputer();
  const [isAsking, { isBusy, error, run }] = [useSignal(false), useAction()];
  /** A run whose reply was lost. Until a new run shows, the next tap repeats its id, and so cannot make a second. */
  const lostRun = useRef<{ clientRequestId: string; after: string | undefined } | undefined>(undefined);
  const disabled = isBusy || !isOnline.value;
  const act = (work: () => Promise<unknown>) => run(() => work().finally(onSettled));
  const edit = (change: { action: "delete" } | { action: "update"; patch: { active: boolean } }) =>
    act(() => client.request("c2s.schedule.host.edit", { clientRequestId: newRequestId(client), id, ...change }));

  async function runNow() {
    const [lost, after] = [lostRun.current, lastDelivery?.messageId];
    const clientRequestId = lost && lost.after === after ? lost.clientRequestId : newRequestId(client);
    lostRun.current = undefined;
    await client.request("c2s.schedule.host.run", { clientRequestId, id }).catch((error: RequestError) => {
      if (error.code === "lost") lostRun.current = { clientRequestId, after };
      throw error.code === "E_BUSY" && !isAuditRefusal(error.message) ? new Error(t.schedules.justRan) : error;
    });
  }

  const canSteer = welcome.value?.capabilities.schedulesHost;
  return (
    <div class="foot">
      <ErrorMessage error={error} />
      {isAsking.value
        ? (
          <Question
            text={t.schedules.deleteNote}
            yes={t.schedules.delete}
            isRisky
            disabled={disabled}
            onYes={() => edit({ action: "delete" })}
            onNo={() => isAsking.value = false}
          />
        )
        : (
          <div class="actions">
            {canSteer && status !== "ended" && (
              <Button
                class="small"
                disabled={disabled}
                onClick={() => edit({ action: "update", patch: { active: status === "paused" } })}
              >
                {status === "paused" ? t.goal.resume : t.goal.pause}
              </Button>
            )}
            {canSteer && (
              <Button class="small" disabled={disabled} onClick={() => act(runNow)}>{t.schedules.run}</Button>
            )}
            <Button class="small risky" disabled={disabled} onClick={() => isAsking.value = true}>
              {t.schedules.delete}
            </Button>
          </div>
        )}
    </div>
  );
}
