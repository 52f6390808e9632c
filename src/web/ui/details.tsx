// The sheet with a session's details: its name and usage, the Archive button, and the way to what is needed less
// often: its goal, its background work, its scheduled tasks, a fork and an export.
import { useSignal } from "@preact/signals";
import { CalendarClock, Download, GitFork, Layers, Target } from "lucide";
import type { SessionSummary } from "../../protocol/objects.ts";
import { go, goHome, openSheet, schedulesHash } from "../state/route.ts";
import { locale, t } from "../text/text.ts";
import { ActionItem } from "./action_item.tsx";
import { useComputer } from "./computer_context.ts";
import { ConfirmButton } from "./confirm_button.tsx";
import { ErrorMessage, LacksScope } from "./errors.tsx";
import { useAction } from "./hooks.ts";
import { backgroundText, isTakingTurns } from "./session_labels.ts";
import { Sheet } from "./sheet.tsx";

/** DSH truncates a longer title, without saying so. */
const MAX_TITLE_BYTES = 80;

export function Details({ session }: { session: SessionSummary }) {
  const computer = useComputer();
  const { sessionManagement, sessionFork, goalManagement, commands, schedules } =
    computer.welcome.value?.capabilities ?? {};
  const canManage = computer.can("sessions.manage") && sessionManagement;
  const isListed = computer.sessions.value?.has(session.id);
  const item = (sheet: string, icon: typeof Target, name: string) => (
    <ActionItem
      icon={icon}
      name={name}
      onClick={() => openSheet(sheet)}
    />
  );
  const archive = () => computer.client.request("c2s.session.archive", { sessionId: session.id }).then(goHome);
  return (
    <Sheet title={t.details}>
      {canManage && <Rename session={session} />}
      <ul class="group">
        {isListed && goalManagement && item("goal", Target, session.goal ? t.goal.title : t.goal.set)}
        {session.background && item("background", Layers, t.background.title)}
        {schedules && (
          <ActionItem
            icon={CalendarClock}
            name={t.schedules.title}
            onClick={() => go(schedulesHash(session.id))}
          />
        )}
        {isListed && sessionFork && computer.can("sessions.manage") && item("fork", GitFork, t.fork.title)}
        {commands && item("export", Download, t.export.title)}
      </ul>
      {session.stats && <Usage stats={session.stats} />}
      {canManage && isListed && (
        <ConfirmButton
          label={t.archive}
          question={isTakingTurns(session) || backgroundText(session) ? t.archiveWorking : t.archiveNote}
          onConfirm={archive}
        />
      )}
      {computer.lacks("sessions.manage") && <LacksScope scope="sessions.manage" />}
    </Sheet>
  );
}

function Rename({ session }: { session: SessionSummary }) {
  const { client } = useComputer();
  const [typed, { isBusy, error, run }] = [useSignal<string | undefined>(undefined), useAction()];
  const title = typed.value ?? session.title;
  const isTooLong = new TextEncoder().encode(title.trim()).length > MAX_TITLE_BYTES;
  function submit(event: Event) {
    event.preventDefault();
    run(() =>
      client.request("c2s.session.rename", { sessionId: session.id, title }).then(() => typed.value = undefined)
    );
  }
  return (
    <div>
      <form class="inline" onSubmit={submit}>
        <input
          class="field"
          aria-label={t.name}
          placeholder={t.name}
          maxLength={4096}
          value={title}
          onInput={({ currentTarget }) => typed.value = currentTarget.value}
        />
        <button type="submit" class="button" disabled={isBusy || isTooLong || !title.trim() || title === session.title}>
          {t.save}
        </button>
      </form>
      <ErrorMessage error={isTooLong && typed.value ? t.nameTooLong : error} />
    </div>
  );
}

function Usage({ stats }: { stats: Record<string, number> }) {
  const of = (name: string) => stats[name] ?? 0;
  const input = of("inputTokens") + of("cacheReadTokens") + of("cacheWriteTokens");
  const count = { notation: "compact", maximumFractionDigits: 1 } as const;
  const figures: [label: string, value: number, Intl.NumberFormatOptions][] = [
    [t.usage.turns, of("turns"), count],
    [t.usage.input, input, count],
    [t.usage.output, of("outputTokens"), count],
    [t.usage.cache, of("cacheReadTokens") / input, { style: "percent" }],
    [t.usage.firstToken, of("ttftMs") / of("ttftSteps") / 1000, {
      style: "unit",
      unit: "second",
      unitDisplay: "narrow",
      maximumFractionDigits: 2,
    }],
    [t.usage.speed, of("decodeTokens") / of("decodeMs") * 1000, count],
  ];
  return (
    <>
      <h3 class="label">{t.usage.title}</h3>
      <dl class="group usage">
        {figures.map(([label, value, format]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{Number.isFinite(value) ? value.toLocaleString(locale, format) : "–"}</dd>
          </div>
        ))}
      </dl>
    </>
  );
}
