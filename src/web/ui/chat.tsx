// The screen of one session: its heading, its to-do list, the transcript and the message box. Its changes, files
// and outputs open over it.
import { ChevronLeft, Circle, CircleCheck, CircleDot, Ellipsis } from "lucide";
import { useEffect, useRef } from "preact/hooks";
import type { TodoItem } from "../../protocol/objects.ts";
import type { Conversation } from "../state/conversation.ts";
import { projectName } from "../state/projects.ts";
import { goBack, openSheet, route } from "../state/route.ts";
import { t } from "../text/text.ts";
import { Composer } from "./composer.tsx";
import { useComputer } from "./computer_context.ts";
import { Icon, IconButton } from "./controls.tsx";
import { Details } from "./details.tsx";
import { ProjectButton } from "./project/changes.tsx";
import { ProjectContext, useNewProject } from "./project/project.ts";
import { SessionView } from "./project/views.tsx";
import { stateOf, titleOf } from "./session_labels.ts";
import { Transcript } from "./transcript.tsx";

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
  const heading = useRef<HTMLHeadingElement>(null);
  const session = computer.sessionOf(conversation.sessionId);
  const state = session && stateOf(session, computer);
  // Moving the focus takes a screen reader to the new screen.
  useEffect(() => heading.current?.focus(), [isCovered]);
  return (
    <>
      <header class="bar">
        <IconButton icon={ChevronLeft} class="back" label={t.back} isHarmless onClick={goBack} />
        <div class="heading">
          <h1 ref={heading} class="line" tabIndex={-1}>{session ? titleOf(session) : t.conversation}</h1>
          <p>
            <span class="state" data-state={state} role="status">{state && t.state[state]}</span>
            <span class="line">{session && projectName(session, computer.allSessions)}</span>
          </p>
        </div>
        <ProjectButton isCovered={isCovered} />
        <IconButton
          icon={Ellipsis}
          label={t.details}
          disabled={!session}
          isHarmless
          onClick={() => openSheet("details")}
        />
      </header>
      {session?.todoItems && <Todos items={session.todoItems} />}
      <Transcript
        conversation={conversation}
        isWorking={state === "running"}
        retry={state === "retrying" ? session?.retry : undefined}
      />
      <Composer conversation={conversation} isRunning={session?.status === "running"} />
      {route.value.sheet === "details" && session && <Details session={session} />}
    </>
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
