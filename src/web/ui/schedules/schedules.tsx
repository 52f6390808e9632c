// The screen of scheduled tasks: all of them, or those of one session. It follows DSH's changes as they happen.
import { ChevronLeft } from "lucide";
import { useRef } from "preact/hooks";
import { SCOPES } from "../../../protocol/constants.ts";
import type { HostTask } from "../../../protocol/schedules.ts";
import { goBack, replace, schedulesHash } from "../../state/route.ts";
import { t } from "../../text/text.ts";
import { useComputer } from "../computer_context.ts";
import { ComputerPicker } from "../computers/picker.tsx";
import { IconButton, Spinner } from "../controls.tsx";
import { ReadError } from "../errors.tsx";
import { useCachedReply } from "../hooks.ts";
import { TextWithCode } from "../inline_text.tsx";
import { KeptScroll } from "../project/view_frame.tsx";
import { titleOf } from "../session_labels.ts";
import { TaskCard } from "./task_card.tsx";

/** The most that the protocol gives in one page. */
const MAX_TASKS = 500;

export function Schedules({ sessionId }: { sessionId: string | undefined }) {
  const computer = useComputer();
  const session = computer.sessionOf(sessionId ?? "");
  const lacking = SCOPES.find((scope) => computer.lacks(scope));
  return (
    <>
      <header class="bar">
        <IconButton icon={ChevronLeft} class="back" label={t.back} isHarmless onClick={goBack} />
        <div class="heading">
          <h1 class="line">{t.schedules.title}</h1>
          {session && <small class="line">{titleOf(session)}</small>}
        </div>
      </header>
      <KeptScroll>
        <ComputerPicker chosen={computer.id} onChoose={(id) => id === computer.id || replace(schedulesHash(), id)} />
        {computer.welcome.value?.capabilities.schedules === false
          ? <p class="empty">{t.unsupported}</p>
          : lacking
          ? (
            <p class="note">
              {t.schedules.needsAllScopes} <TextWithCode text={t.grant(lacking)} />
            </p>
          )
          : <TaskList sessionId={sessionId} />}
      </KeptScroll>
    </>
  );
}

function TaskList({ sessionId }: { sessionId: string | undefined }) {
  const { scheduleRevision, welcome } = useComputer();
  const options = { refreshKey: scheduleRevision.value };
  const { reply, error, refresh } = useCachedReply("c2s.schedule.host.list", { limit: MAX_TASKS }, options);
  const tasks = useSteadyOrder(reply?.tasks.filter(({ target }) => !sessionId || target.sessionId === sessionId) ?? []);
  return (
    <>
      {Boolean(error) && <ReadError error={error} onRetry={refresh} />}
      {tasks.length === 0 && !error && <div class="empty">{reply ? t.schedules.none : <Spinner />}</div>}
      {tasks.map((task) => <TaskCard key={task.id} task={task} shownFor={sessionId} onSettled={refresh} />)}
      {reply && reply.total > reply.shown && <p class="note">{t.schedules.more(reply.total - reply.shown)}</p>}
      {tasks.length > 0 && !welcome.value?.capabilities.schedulesHost && <p class="note">{t.schedules.olderDsh}</p>}
    </>
  );
}

/** DSH sorts by state and next run, so a task would jump away from under the finger that pauses it. */
function useSteadyOrder(tasks: HostTask[]): HostTask[] {
  const shown = useRef<string[]>([]);
  const byId = new Map(tasks.map((task) => [task.id, task]));
  shown.current = [...new Set([...shown.current.filter((id) => byId.has(id)), ...byId.keys()])];
  return shown.current.flatMap((id) => byId.get(id) ?? []);
}
