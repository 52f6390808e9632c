// One session in the list: its name, its state unless it is idle, and what the agent is doing or last said.
import { useEffect, useRef } from "preact/hooks";
import type { SessionSummary } from "../../../protocol/objects.ts";
import { storedKey } from "../../state/computer_ids.ts";
import { projectName } from "../../state/projects.ts";
import { go, sessionHash } from "../../state/route.ts";
import { translated } from "../../text/notices.ts";
import { language, t, timeOf } from "../../text/text.ts";
import { useComputer } from "../computer_context.ts";
import { ComputerName } from "../computers/computer_name.tsx";
import { FULL_ACCESS, isTakingTurns, presetName, stateOf, stateText, titleOf } from "../session_labels.ts";
import { useIsNear } from "../visibility.tsx";

interface Props {
  session: SessionSummary;
  /** It is among those that come first, and so is not under its project's name. */
  isFirst: boolean;
  isOpen: boolean;
}

export function SessionRow({ session, isFirst, isOpen }: Props) {
  const computer = useComputer();
  const { id, todos, todoItems, goal, activity, lastActivityTs } = session;
  const state = stateOf(session, computer);
  const card = computer.cards.value.find(({ sessionId }) => sessionId === id);
  const asked = card && ("questions" in card ? card.questions[0]?.question : card.summary);
  const todo = todoItems?.find(({ status }) => status === "in_progress")?.content;
  // The log of a running session keeps growing, so its last reply is not asked for.
  const said = asked ??
    (isTakingTurns(session)
      ? activity ?? todo ?? session.lastReply ?? ""
      : state === "blocked" && translated(goal?.blockedReason?.message ?? "", language.peek()) ||
        computer.lastReplies.of(session));
  const label = [
    state === "idle" ? isFirst && t.list.finished : stateText(session, state),
    goal?.activation === "armed" && goal.roundsStarted > 0 && t.goal.round(goal.roundsStarted, goal.maxGoalRounds),
    !computer.sessions.value?.has(id) && t.archived,
  ].filter(Boolean).join(" · ");
  const stateLabel = label && (
    <span class="state" data-state={state === "idle" ? "finished" : state}>
      <span class="line">{label}</span>
    </span>
  );
  return (
    <li>
      <button
        type="button"
        class="session"
        data-id={storedKey(computer.id, id)}
        aria-current={isOpen}
        onClick={() => go(sessionHash(id), computer.id)}
      >
        <span>
          <span class="line title grow">{titleOf(session)}</span>
          <time>{timeOf(lastActivityTs)}</time>
        </span>
        {isFirst && (
          <span>
            <ComputerName />
            {stateLabel}
            <small class="line grow project">{projectName(session, computer.allSessions)}</small>
          </span>
        )}
        <span>
          {!isFirst && <ComputerName />}
          {!isFirst && stateLabel}
          {said === undefined ? <MissingReply session={session} /> : <small class="line grow">{said}</small>}
          {session.modes?.permission === FULL_ACCESS && <mark>{presetName({ value: FULL_ACCESS })}</mark>}
          {todos && (isFirst || todos.done < todos.total) && (
            <span class="progress">
              <progress aria-label={t.todos} value={todos.done} max={todos.total} />
              {todos.done}/{todos.total}
            </span>
          )}
        </span>
      </button>
    </li>
  );
}

/** Keeps the place of a last reply, and asks for it while it is in view. */
function MissingReply({ session }: Pick<Props, "session">) {
  const { isCurrent, welcome, lastReplies } = useComputer();
  const element = useRef<HTMLElement>(null);
  const isWanted = useIsNear(element, "0px") && isCurrent.value && welcome.value?.capabilities.search;
  useEffect(() => isWanted ? lastReplies.want(session) : undefined, [isWanted, session.lastActivityTs]);
  return <small ref={element} class="grow" />;
}
