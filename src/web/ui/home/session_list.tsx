// The list of sessions. Those that wait, have failed, work or have finished unseen come first, with counts to filter
// by. The rest are grouped by project.
import { useSignal } from "@preact/signals";
import { BellRing, ChevronRight, Folder } from "lucide";
import { useEffect, useMemo } from "preact/hooks";
import type { SessionSummary } from "../../../protocol/objects.ts";
import { hasDraft } from "../../state/drafts.ts";
import { LastReplies } from "../../state/last_replies.ts";
import { projectName } from "../../state/projects.ts";
import { go, openSheet, route } from "../../state/route.ts";
import { t } from "../../text/text.ts";
import { useComputer } from "../computer_context.ts";
import { Button, Icon, Spinner } from "../controls.tsx";
import { LacksScope } from "../errors.tsx";
import { type ShownState, stateOf } from "../session_labels.ts";
import { useMovedRows } from "./moved_rows.ts";
import { SessionRow } from "./session_row.tsx";
import { useSeen } from "./use_seen.ts";

const PAGE = 100;
/** So few that what is found inside conversations is still in view below them. */
const FIRST_MATCHES = 4;
/** In the order of the list. */
const NEEDS = ["waiting", "failed", "working", "unseen"] as const;
type Need = typeof NEEDS[number];

export function SessionList({ query, searchesInside }: { query: string; searchesInside: boolean }) {
  const computer = useComputer();
  const [seen, replies] = [useSeen(), useMemo(() => new LastReplies(computer.client), [])];
  const [chosen, more] = [useSignal<Need | undefined>(undefined), useSignal(0)];
  const openId = route.value.page === "session" && route.value.sessionId;
  const words = query.toLowerCase().split(/\s+/);
  const all = computer.allSessions;
  const listed = all
    .filter(({ id, title }) =>
      title || id === openId || hasDraft(id) || computer.outgoing.all.value.some(({ sessionId }) => sessionId === id)
    )
    .filter(({ title, workspaceLabel }) =>
      words.every((word) => `${title} ${workspaceLabel ?? ""}`.toLowerCase().includes(word))
    )
    .sort((a, b) => b.lastActivityTs - a.lastActivityTs);
  const byNeed = groupBy(listed, (it) => needOf(it, stateOf(it, computer), Boolean(it.title) && !seen.has(it)));
  // Each round of a goal renews its session's time, so in order of time these would keep changing places.
  byNeed.get("working")?.sort((a, b) => a.id < b.id ? -1 : 1);
  const isEmptied = !byNeed.has(chosen.value);
  const filter = query || isEmptied ? undefined : chosen.value;
  useEffect(() => void (isEmptied && (chosen.value = undefined)), [isEmptied]);
  useEffect(() => void (more.value = 0), [query]);
  const limit = (searchesInside ? FIRST_MATCHES : PAGE) + more.value;
  const first = (filter ? [filter] : NEEDS).flatMap((need) => byNeed.get(need) ?? []);
  const rest = !filter && byNeed.get(undefined) || [];
  const waiting = computer.cards.value.length;
  const rows = (sessions: SessionSummary[], isFirst: boolean) => (
    <ul class="group">
      {sessions.map((session) => (
        <SessionRow key={session.id} {...{ session, replies, isFirst }} isOpen={session.id === openId} />
      ))}
    </ul>
  );
  return (
    <div class="sessions" {...useMovedRows(JSON.stringify([query, filter, limit]))}>
      {!query && first.length > 0 && (
        <div class="needs">
          {NEEDS.map((need) => (
            <button
              key={need}
              type="button"
              data-need={need}
              aria-pressed={need === filter}
              disabled={!byNeed.has(need)}
              onClick={() => chosen.value = need === filter ? undefined : need}
            >
              <strong>{byNeed.get(need)?.length ?? 0}</strong> {t.list.needs[need]}
            </button>
          ))}
        </div>
      )}
      {!query && waiting > 0 && (
        <button type="button" class="inbox-link" onClick={() => go("#inbox")}>
          <Icon of={BellRing} />
          <strong>{t.waiting(waiting)}</strong>
          <Icon of={ChevronRight} />
        </button>
      )}
      {first.length > 0 && (
        <div>
          {rows(first.slice(0, limit), true)}
          {!query && (["failed", "unseen"] as const).some((need) => byNeed.has(need) && (filter ?? need) === need) && (
            <Button class="plain small wide" onClick={() => seen.markAll(all)}>{t.list.markSeen}</Button>
          )}
        </div>
      )}
      {[...groupBy(rest.slice(0, Math.max(0, limit - first.length)), (it) => it.workspacePath ?? "")].map((
        [path, group],
      ) => (
        <section key={path}>
          <h2 class="label" title={path}>
            <Icon of={Folder} />
            <span class="line">{(group[0] && projectName(group[0], all)) ?? t.noProject}</span>
          </h2>
          {rows(group, false)}
        </section>
      ))}
      {first.length + rest.length > limit && (
        <Button class="plain wide" isHarmless onClick={() => more.value += PAGE}>{t.showMore}</Button>
      )}
      {listed.length === 0 && !searchesInside && (
        <div class="empty">
          <WhyEmpty isSearch={Boolean(query)} />
        </div>
      )}
    </div>
  );
}

/** A failure that has been seen needs nothing more. */
function needOf(session: SessionSummary, state: ShownState, isUnseen: boolean): Need | undefined {
  if (session.pendingApproval || session.pendingQuestion || state === "blocked") return "waiting";
  if (state !== "idle" && state !== "error") return "working";
  return isUnseen ? state === "idle" ? "unseen" : "failed" : undefined;
}

/** The groups come in the order of their first members. Safari has `Map.groupBy` only from 17.4. */
function groupBy<Key>(sessions: SessionSummary[], keyOf: (session: SessionSummary) => Key) {
  const groups = new Map<Key, SessionSummary[]>();
  for (const session of sessions) {
    const key = keyOf(session);
    if (!groups.get(key)?.push(session)) groups.set(key, [session]);
  }
  return groups;
}

function WhyEmpty({ isSearch }: { isSearch: boolean }) {
  const computer = useComputer();
  if (!computer.sessions.value) return <Spinner />;
  return (
    <>
      {computer.lacks("sessions.read")
        ? <LacksScope scope="sessions.read" />
        : <p>{isSearch ? t.noMatch : t.noSessions}</p>}
      {!isSearch && computer.can("sessions.manage") && (
        <Button
          class="primary"
          isHarmless
          onClick={() => openSheet("new")}
        >
          {t.newSession}
        </Button>
      )}
    </>
  );
}
