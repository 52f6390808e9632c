// The home screen: the sessions, grouped by project, with a search field and a link to the inbox.
import { useSignal } from "@preact/signals";
import { BellRing, ChevronRight, Folder, Search, Settings, SquarePen } from "lucide";
import type { SessionSummary } from "../../protocol/objects.ts";
import { hasDraft } from "../state/drafts.ts";
import { isUntrusted } from "../state/notifications.ts";
import { projectName } from "../state/projects.ts";
import { go, openSheet, route, sessionHash } from "../state/route.ts";
import { readLocal, writeLocal } from "../state/storage.ts";
import { t, timeOf } from "../text/text.ts";
import { useComputer } from "./computer_context.ts";
import { Button, Icon, IconButton, Spinner } from "./controls.tsx";
import { LacksScope } from "./errors.tsx";
import { TextWithCode } from "./inline_text.tsx";
import { NewSession } from "./new_session.tsx";
import { stateOf, titleOf } from "./session_labels.ts";
import { SettingsSheet } from "./settings.tsx";

const PAGE = 100;

export function Home() {
  const computer = useComputer();
  const [query, limit] = [useSignal(""), useSignal(PAGE)];
  const sessions = computer.sessions.value;
  const openId = route.value.page === "session" && route.value.sessionId;
  const words = query.value.toLowerCase().split(/\s+/).filter(Boolean);
  const all = computer.allSessions;
  const listed = all
    .filter(({ id, title }) =>
      title || id === openId || hasDraft(id) || computer.outgoing.all.value.some(({ sessionId }) => sessionId === id)
    )
    .filter(({ title, workspaceLabel }) =>
      words.every((word) => `${title} ${workspaceLabel ?? ""}`.toLowerCase().includes(word))
    )
    .sort((a, b) => b.lastActivityTs - a.lastActivityTs);
  const waiting = computer.cards.value.length;
  return (
    <nav class="pane home" aria-label={t.sessions}>
      <header class="bar">
        <h1>{t.sessions}</h1>
        <IconButton icon={Settings} label={t.settings} isHarmless onClick={() => openSheet("settings")} />
        {computer.can("sessions.manage") && (
          <IconButton
            icon={SquarePen}
            class="primary"
            label={t.newSession}
            isHarmless
            onClick={() => openSheet("new")}
          />
        )}
      </header>
      <div class="scroll">
        <label class="search">
          <Icon of={Search} />
          <input
            type="search"
            aria-label={t.search}
            placeholder={t.search}
            value={query.value}
            onInput={({ currentTarget }) => query.value = currentTarget.value}
          />
        </label>
        {(computer.identity.isSelfSigned || isUntrusted.value) && <SelfSignedNote />}
        {waiting > 0 && (
          <button type="button" class="inbox-link" onClick={() => go("#inbox")}>
            <Icon of={BellRing} />
            <strong>{t.waiting(waiting)}</strong>
            <Icon of={ChevronRight} />
          </button>
        )}
        {byProject(listed.slice(0, limit.value)).map(([path, group]) => (
          <section key={path}>
            <h2 class="label" title={path}>
              <Icon of={Folder} />
              <span class="line">{(group[0] && projectName(group[0], all)) ?? t.noProject}</span>
            </h2>
            <ul class="group">
              {group.map((session) => <SessionRow key={session.id} session={session} isOpen={session.id === openId} />)}
            </ul>
          </section>
        ))}
        {listed.length > limit.value && (
          <Button class="plain wide" isHarmless onClick={() => limit.value += PAGE}>{t.showMore}</Button>
        )}
        {listed.length === 0 && sessions && (
          <div class="empty">
            {computer.lacks("sessions.read")
              ? <LacksScope scope="sessions.read" />
              : <p>{words.length > 0 ? t.noMatch : t.noSessions}</p>}
            {words.length === 0 && computer.can("sessions.manage") && (
              <Button
                class="primary"
                isHarmless
                onClick={() => openSheet("new")}
              >
                {t.newSession}
              </Button>
            )}
          </div>
        )}
        {!sessions && (
          <div class="empty">
            <Spinner />
          </div>
        )}
      </div>
      {route.value.sheet === "new" && <NewSession />}
      {route.value.sheet === "settings" && <SettingsSheet />}
    </nav>
  );
}

/** The projects come in the order of their newest sessions. */
function byProject(sessions: SessionSummary[]): [string, SessionSummary[]][] {
  const groups = new Map<string, SessionSummary[]>();
  for (const session of sessions) {
    const path = session.workspacePath ?? "";
    groups.set(path, [...groups.get(path) ?? [], session]);
  }
  return [...groups];
}

function SessionRow({ session, isOpen }: { session: SessionSummary; isOpen: boolean }) {
  const computer = useComputer();
  const { id, todos, lastActivityTs } = session;
  const state = stateOf(session, computer);
  return (
    <li>
      <button type="button" class="session" aria-current={isOpen} onClick={() => go(sessionHash(id))}>
        <span class="line title">{titleOf(session)}</span>
        <time>{timeOf(lastActivityTs)}</time>
        <span class="state" data-state={state}>
          {t.state[state]}
          {!computer.sessions.value?.has(id) && ` · ${t.archived}`}
        </span>
        {todos && (
          <span class="progress">
            <progress aria-label={t.todos} value={todos.done} max={todos.total} />
            {todos.done}/{todos.total}
          </span>
        )}
      </button>
    </li>
  );
}

function SelfSignedNote() {
  const isRead = useSignal(readLocal("readSelfSigned") !== undefined);
  function dismiss() {
    writeLocal("readSelfSigned", "");
    isRead.value = true;
  }
  return isRead.value ? null : (
    <div class="note warning">
      <p>
        <TextWithCode text={t.pair.selfSigned} />
      </p>
      <Button class="small" onClick={dismiss}>{t.close}</Button>
    </div>
  );
}
