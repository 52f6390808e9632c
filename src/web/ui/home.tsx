// The list of sessions.
import { useSignal } from "@preact/signals";
import { BellRing, ChevronRight, Folder, Search, Settings, SquarePen } from "lucide";
import type { SessionSummary } from "../../sessions/views.ts";
import { hasDraft } from "../state/drafts.ts";
import { isUntrusted } from "../state/notifications.ts";
import { go, route, sessionHash } from "../state/route.ts";
import { t, timeOf } from "../text/text.ts";
import { NewSession } from "./new_session.tsx";
import { Icon, IconButton, Phrase, Spinner, useRemote } from "./parts.tsx";
import { SettingsSheet } from "./settings.tsx";

const PAGE = 100;

export function Home() {
  const remote = useRemote();
  const [query, limit] = [useSignal(""), useSignal(PAGE)];
  const sheet = useSignal<"new" | "settings" | undefined>(undefined);
  const close = () => sheet.value = undefined;
  const sessions = remote.sessions.value;
  const openId = route.value.page === "session" && route.value.sessionId;
  const words = query.value.toLowerCase().split(/\s+/).filter(Boolean);
  const listed = [...sessions?.values() ?? []]
    .filter(({ id, title }) =>
      title || id === openId || hasDraft(id) || remote.sends.all.value.some(({ sessionId }) => sessionId === id)
    )
    .filter(({ title, workspaceLabel }) =>
      words.every((word) => `${title} ${workspaceLabel ?? ""}`.toLowerCase().includes(word))
    )
    .sort((a, b) => b.lastActivityTs - a.lastActivityTs);
  const waiting = remote.cards.value.length;
  return (
    <nav class="pane home" aria-label={t.sessions}>
      <header class="bar">
        <h1>{t.sessions}</h1>
        <IconButton icon={Settings} label={t.settings} onClick={() => sheet.value = "settings"} />
        {remote.can("sessions.manage") && (
          <IconButton
            icon={SquarePen}
            class="primary"
            label={t.newSession}
            onClick={() => sheet.value = "new"}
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
        {(remote.identity.isSelfSigned || isUntrusted.value) && <SelfSignedNote />}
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
              <span class="line">{group[0]?.workspaceLabel ?? t.noProject}</span>
            </h2>
            <ul class="group">
              {group.map((session) => <SessionRow key={session.id} session={session} isOpen={session.id === openId} />)}
            </ul>
          </section>
        ))}
        {listed.length > limit.value && (
          <button
            type="button"
            class="button plain wide"
            onClick={() => limit.value += PAGE}
          >
            {t.showMore}
          </button>
        )}
        {listed.length === 0 && sessions && (
          <div class="empty">
            <p>{words.length > 0 ? t.noMatch : t.noSessions}</p>
            {words.length === 0 && remote.can("sessions.manage") && (
              <button
                type="button"
                class="button primary"
                onClick={() => sheet.value = "new"}
              >
                {t.newSession}
              </button>
            )}
          </div>
        )}
        {!sessions && (
          <div class="empty">
            <Spinner />
          </div>
        )}
      </div>
      {sheet.value === "new" && <NewSession onClose={close} />}
      {sheet.value === "settings" && <SettingsSheet onClose={close} />}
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

export function stateOf({ pendingApproval, pendingQuestion, status }: SessionSummary): keyof typeof t.state {
  return pendingApproval ? "approval" : pendingQuestion ? "question" : status;
}

function SessionRow({ session, isOpen }: { session: SessionSummary; isOpen: boolean }) {
  const { id, title, todos, lastActivityTs } = session;
  const state = stateOf(session);
  return (
    <li>
      <button type="button" class="session" aria-current={isOpen} onClick={() => go(sessionHash(id))}>
        <span class="line title">{title || t.newSession}</span>
        <time>{timeOf(lastActivityTs)}</time>
        <span class="state" data-state={state}>{t.state[state]}</span>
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
  const isRead = useSignal(localStorage.getItem("readSelfSigned") !== null);
  function dismiss() {
    localStorage.setItem("readSelfSigned", "");
    isRead.value = true;
  }
  return isRead.value ? null : (
    <div class="note warning">
      <p>
        <Phrase text={t.pair.selfSigned} />
      </p>
      <button type="button" class="button small" onClick={dismiss}>{t.close}</button>
    </div>
  );
}
