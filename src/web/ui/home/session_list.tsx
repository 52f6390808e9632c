// The list of all computers' sessions. Those that wait, have failed, work or have finished unseen come first, with
// counts to filter by. The rest are grouped by project.
import { useSignal } from "@preact/signals";
import { BellRing, ChevronRight, Folder } from "lucide";
import { useEffect } from "preact/hooks";
import { isFinal } from "../../../client/client.ts";
import type { SessionSummary } from "../../../protocol/objects.ts";
import { groupBy } from "../../../runtime/maps.ts";
import { filter as computerFilter, shownComputers, waitingOn } from "../../state/account.ts";
import type { Computer } from "../../state/computer.ts";
import { storedKey } from "../../state/computer_ids.ts";
import { projectName } from "../../state/projects.ts";
import { go, openSheet, route } from "../../state/route.ts";
import { t } from "../../text/text.ts";
import { ComputerContext } from "../computer_context.ts";
import { Button, Icon, Spinner } from "../controls.tsx";
import { LacksScope } from "../errors.tsx";
import { hasPainted, SCREENFUL } from "../first_paint.ts";
import { stateOf } from "../session_labels.ts";
import { useMovedRows } from "./moved_rows.ts";
import { SessionRow } from "./session_row.tsx";
import { useSeenMarks } from "./use_seen.ts";

const PAGE = 100;
/** So few that what is found inside conversations is still in view below them. */
const FIRST_MATCHES = 4;
/** In the order of the list. */
const NEEDS = ["waiting", "failed", "working", "unseen"] as const;
type Need = typeof NEEDS[number];

interface Entry {
  computer: Computer;
  session: SessionSummary;
}

export function SessionList({ query, searchesInside }: { query: string; searchesInside: boolean }) {
  const shown = shownComputers.value;
  const [chosen, more] = [useSignal<Need | undefined>(undefined), useSignal(0)];
  useSeenMarks();
  const words = query.toLowerCase().split(/\s+/);
  const listed = shown.flatMap((computer) => computer.allSessions.map((session) => ({ computer, session })))
    .filter(isListed)
    .filter(({ session: { title, workspaceLabel } }) =>
      words.every((word) => `${title} ${workspaceLabel ?? ""}`.toLowerCase().includes(word))
    )
    .sort((a, b) => b.session.lastActivityTs - a.session.lastActivityTs);
  const byNeed = groupBy(listed, needOf);
  // Each round of a goal renews its session's time, so in order of time these would keep changing places.
  byNeed.get("working")?.sort((a, b) => keyOf(a) < keyOf(b) ? -1 : 1);
  const isEmptied = !byNeed.has(chosen.value);
  const filter = query || isEmptied ? undefined : chosen.value;
  useEffect(() => void (isEmptied && (chosen.value = undefined)), [isEmptied]);
  useEffect(() => void (more.value = 0), [query]);
  const limit = (searchesInside ? FIRST_MATCHES : PAGE) + more.value;
  const first = (filter ? [filter] : NEEDS).flatMap((need) => byNeed.get(need) ?? []);
  const rest = !filter && byNeed.get(undefined) || [];
  const waiting = waitingOn(shown);
  const markSeen = () =>
    shown.forEach((computer) => computer.sessions.value && computer.seen.markAll(computer.allSessions));
  let room = hasPainted.value ? Infinity : route.value.page === "home" ? SCREENFUL : 0;
  const rows = (entries: Entry[], isFirst: boolean) => (
    <ul class="group">
      {entries.filter(() => room-- > 0).map((entry) => (
        <ComputerContext.Provider key={keyOf(entry)} value={entry.computer}>
          <SessionRow session={entry.session} isFirst={isFirst} isOpen={isOpen(entry)} />
        </ComputerContext.Provider>
      ))}
    </ul>
  );
  return (
    <div
      class="sessions"
      {...useMovedRows(JSON.stringify([query, filter, limit, computerFilter.value, hasPainted.value]))}
    >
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
        <button type="button" class="inbox-link" onClick={() => go("#inbox", "")}>
          <Icon of={BellRing} />
          <strong>{t.waiting(waiting)}</strong>
          <Icon of={ChevronRight} />
        </button>
      )}
      {first.length > 0 && (
        <div>
          {rows(first.slice(0, limit), true)}
          {!query && (["failed", "unseen"] as const).some((need) => byNeed.has(need) && (filter ?? need) === need) && (
            <Button class="plain small wide" onClick={markSeen}>{t.list.markSeen}</Button>
          )}
        </div>
      )}
      {[...groupBy(rest.slice(0, Math.max(0, limit - first.length)), projectOf)].map(([project, group]) => (
        <section key={project}>
          {group[0] && <ProjectHeading {...group[0]} />}
          {rows(group, false)}
        </section>
      ))}
      {first.length + rest.length > limit && (
        <Button class="plain wide" isHarmless onClick={() => more.value += PAGE}>{t.showMore}</Button>
      )}
      {listed.length === 0 && !searchesInside && (
        <div class="empty">
          <WhyEmpty shown={shown} isSearch={Boolean(query)} />
        </div>
      )}
    </div>
  );
}

function ProjectHeading({ computer, session }: Entry) {
  return (
    <h2 class="label" title={session.workspacePath}>
      <Icon of={Folder} />
      <span class="line">{projectName(session, computer.allSessions) ?? t.noProject}</span>
    </h2>
  );
}

function keyOf({ computer, session }: Entry): string {
  return storedKey(computer.id, session.id);
}

function projectOf({ computer, session }: Entry): string {
  return storedKey(computer.id, session.workspacePath ?? "");
}

function isOpen({ computer, session }: Entry): boolean {
  const shown = route.value;
  return shown.page === "session" && shown.sessionId === session.id && shown.computerId === computer.id;
}

/** A session without a title has had no prompt, and is left out unless the person has begun one. */
function isListed(entry: Entry): boolean {
  const { computer: { drafts, outgoing }, session: { id, title } } = entry;
  return Boolean(title) || isOpen(entry) || drafts.has(id) || outgoing.all.value.some((it) => it.sessionId === id);
}

/** A failure that has been seen needs nothing more. */
function needOf({ computer, session }: Entry): Need | undefined {
  const [state, isUnseen] = [stateOf(session, computer), Boolean(session.title) && !computer.seen.has(session)];
  if (session.pendingApproval || session.pendingQuestion || state === "blocked") return "waiting";
  if (state !== "idle" && state !== "error") return "working";
  return isUnseen ? state === "idle" ? "unseen" : "failed" : undefined;
}

function WhyEmpty({ shown, isSearch }: { shown: Computer[]; isSearch: boolean }) {
  const known = shown.filter(({ sessions, status }) => sessions.value && !isFinal(status.value));
  // For one that is out of reach, the banner or its button says so.
  if (known.length === 0) return shown.every((it) => it.isHostUnreachable.value) ? null : <Spinner />;
  return (
    <>
      {known.every((computer) => computer.lacks("sessions.read"))
        ? <LacksScope scope="sessions.read" />
        : <p>{isSearch ? t.noMatch : t.noSessions}</p>}
      {!isSearch && known.some((computer) => computer.can("sessions.manage")) && (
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
