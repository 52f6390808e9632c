// The screen of one session or subagent: its heading, its goal and to-do list, the transcript and the message box. Its
// changes, files and outputs open over it.
import { Circle, CircleCheck, CircleDot } from "lucide";
import type { TodoItem } from "../../protocol/objects.ts";
import type { Conversation } from "../state/conversation.ts";
import { route } from "../state/route.ts";
import { t } from "../text/text.ts";
import { SubagentsContext, useBackgroundWork } from "./background/work.ts";
import { Header, ParentLink } from "./chat_header.tsx";
import { Composer } from "./composer/composer.tsx";
import { useComputer } from "./computer_context.ts";
import { Button, Icon } from "./controls.tsx";
import { ErrorMessage } from "./errors.tsx";
import { GoalBar } from "./goal/goal_bar.tsx";
import { useAction, useCachedReply } from "./hooks.ts";
import { ProjectContext, useNewProject } from "./project/project.ts";
import { secondary } from "./secondary.tsx";
import { isTakingTurns, stateOf } from "./session_labels.ts";
import { Transcript } from "./transcript.tsx";

const BackgroundSheet = secondary("BackgroundSheet");
const Details = secondary("Details");
const ExportSheet = secondary("ExportSheet");
const ForkSheet = secondary("ForkSheet");
const GoalSheet = secondary("GoalSheet");
const SessionView = secondary("SessionView");

const TODO_ICONS = { pending: Circle, in_progress: CircleDot, completed: CircleCheck };

export function Chat({ conversation }: { conversation: Conversation }) {
  const view = route.value.page === "session" ? route.value.view : undefined;
  // The transcript stays in the page under a view, so that it keeps its place.
  return (
    <ProjectContext.Provider value={useNewProject(conversation)}>
      <div class="chat" inert={Boolean(view)}>
        <Session conversation={conversation} isCovered={Boolean(view)} />
      </div>
      {view && <SessionView view={view} />}
    </ProjectContext.Provider>
  );
}

function Session({ conversation, isCovered }: { conversation: Conversation; isCovered: boolean }) {
  const computer = useComputer();
  const { sessionId } = conversation;
  const work = useBackgroundWork(conversation);
  const { self: subagent } = work;
  const live = computer.sessionOf(sessionId);
  // A session that the bridge knows, and that is neither listed nor a subagent, is in the archive.
  const isArchived = !live && !subagent && work.reply?.sessionId === sessionId;
  const { reply: archive } = useCachedReply("c2s.sessions.archived", {}, { isEnabled: isArchived });
  const archived = isArchived ? archive?.sessions.find(({ id }) => id === sessionId) : undefined;
  const session = live ?? archived;
  const state = session && stateOf(session, computer);
  const isRunning = subagent?.isRunning ?? Boolean(live && isTakingTurns(live));
  const { sheet } = route.value;
  return (
    <>
      <Header session={session} subagent={subagent} isCovered={isCovered} />
      {subagent && <ParentLink subagent={subagent} work={work} />}
      {live?.goal && <GoalBar goal={live.goal} />}
      {session?.todoItems && <Todos items={session.todoItems} />}
      <SubagentsContext.Provider value={work.byRow}>
        <Transcript
          conversation={conversation}
          isWorking={subagent ? isRunning && computer.isOnline.value : state === "running"}
          isCompacting={state === "compacting"}
          retry={state === "retrying" ? session?.retry : undefined}
        />
      </SubagentsContext.Provider>
      {archived
        ? <ArchivedNote sessionId={sessionId} />
        : subagent?.isContinuable === false
        ? <footer class="composer note">{t.background.oneShot}</footer>
        : <Composer conversation={conversation} session={live} isSubagent={Boolean(subagent)} isRunning={isRunning} />}
      {sheet === "details" && session && <Details session={session} />}
      {sheet === "goal" && live && <GoalSheet session={live} />}
      {sheet === "background" && <BackgroundSheet work={work} />}
      {sheet === "fork" && <ForkSheet conversation={conversation} />}
      {sheet === "export" && <ExportSheet sessionId={sessionId} />}
    </>
  );
}

function ArchivedNote({ sessionId }: { sessionId: string }) {
  const computer = useComputer();
  const { isBusy, error, run } = useAction();
  const isSupported = computer.welcome.value?.capabilities.sessionRestore;
  const restore = () => run(() => computer.client.request("c2s.session.unarchive", { sessionId }));
  return (
    <footer class="composer">
      <ErrorMessage error={error} />
      <div class="inline">
        <p class="note grow">{isSupported ? t.archivedNote : t.archivedForGood}</p>
        {isSupported && computer.can("sessions.manage") && (
          <Button class="small" disabled={isBusy} onClick={restore}>{t.archiveList.restore}</Button>
        )}
      </div>
    </footer>
  );
}

function Todos({ items }: { items: TodoItem[] }) {
  const done = items.filter(({ status }) => status === "completed").length;
  return (
    <details class="todos">
      <summary>
        <span class="progress">
          <progress aria-label={t.todos} value={done} max={items.length} />
          {done}/{items.length}
        </span>
        <span class="line grow">{items.find(({ status }) => status === "in_progress")?.content ?? t.todos}</span>
      </summary>
      <ul tabIndex={0}>
        {items.map(({ content, status }, at) => (
          <li key={at} data-status={status}>
            <Icon of={TODO_ICONS[status]} label={t.todo[status]} />
            {content}
          </li>
        ))}
      </ul>
    </details>
  );
}
