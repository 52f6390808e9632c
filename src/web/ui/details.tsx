// The sheet with a session's details: its name, model and usage, and the Archive button.
import { useSignal } from "@preact/signals";
import type { ModelSelection, SessionSummary } from "../../protocol/objects.ts";
import { goHome } from "../state/route.ts";
import { locale, t } from "../text/text.ts";
import { useComputer } from "./computer_context.ts";
import { ConfirmButton } from "./confirm_button.tsx";
import { ErrorMessage, LacksScope } from "./errors.tsx";
import { useAction, useReply } from "./hooks.ts";
import { Sheet } from "./sheet.tsx";

/** DSH truncates a longer title, without saying so. */
const MAX_TITLE_BYTES = 80;

type Reasoning = { efforts?: { id: string; name: string }[]; defaultEffort?: string };

export function Details({ session }: { session: SessionSummary }) {
  const computer = useComputer();
  const { models, sessionManagement } = computer.welcome.value?.capabilities ?? {};
  const canManage = computer.can("sessions.manage") && sessionManagement;
  const archive = () => computer.client.request("c2s.session.archive", { sessionId: session.id }).then(goHome);
  return (
    <Sheet title={t.details}>
      {canManage && <Rename session={session} />}
      {models ? <ModelPicker sessionId={session.id} /> : <p class="note">{t.unsupported}</p>}
      {session.stats && <Usage stats={session.stats} />}
      {canManage && computer.sessions.value?.has(session.id) && (
        <ConfirmButton
          label={t.archive}
          question={session.status === "running" ? t.archiveWorking : t.archiveNote}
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

function ModelPicker({ sessionId }: { sessionId: string }) {
  const computer = useComputer();
  const { reply, error: readError } = useReply("c2s.session.models", { sessionId });
  const { isBusy, error, run } = useAction();
  if (!reply.value) return readError ? <ErrorMessage error={readError} /> : <p class="group item">{t.loading}</p>;
  const { current, groups, routable, failures } = reply.value;
  const chosen = groups.find(({ id }) => id === current.provider)?.models.find(({ id }) => id === current.model);
  const { efforts = [], defaultEffort = "" }: Reasoning = chosen?.reasoning ?? {};
  const keyOf = (provider: string, model: string) => JSON.stringify({ provider, model });
  const currentKey = keyOf(current.provider, current.model);
  const isLocked = isBusy || !computer.can("sessions.manage");
  const reread = async () => reply.value = await computer.client.request("c2s.session.models", { sessionId });
  async function select(selection: ModelSelection) {
    await computer.client.request("c2s.session.selectModel", { sessionId, ...selection });
    await reread();
  }
  /** DSH takes an effort only together with a model, which someone else may have changed since the sheet was opened. */
  async function selectEffort(reasoningEffort: string | undefined) {
    const { provider, model } = (await reread()).current;
    if (keyOf(provider, model) !== currentKey) throw new Error(t.modelChanged);
    await select({ provider, model, reasoningEffort });
  }
  return (
    <div>
      <div class="group">
        <label class="item">
          <span class="grow">{t.model}</span>
          <select
            value={currentKey}
            disabled={isLocked}
            onChange={({ currentTarget: { value } }) => run(() => select(JSON.parse(value)))}
          >
            {!chosen && <option value={currentKey}>{current.model}</option>}
            {groups.map((group) => (
              <optgroup key={group.id} label={group.name}>
                {group.models.map(({ id, name }) => <option key={id} value={keyOf(group.id, id)}>{name}</option>)}
              </optgroup>
            ))}
          </select>
        </label>
        {efforts.length > 0 && (
          <label class="item">
            <span class="grow">{t.effort}</span>
            <select
              value={current.reasoningEffort ?? defaultEffort}
              disabled={isLocked}
              onChange={({ currentTarget: { value } }) => run(() => selectEffort(value || undefined))}
            >
              {!defaultEffort && <option value="">{t.usualEffort}</option>}
              {efforts.map(({ id, name }) => <option key={id} value={id}>{name}</option>)}
            </select>
          </label>
        )}
      </div>
      <p class="note">{t.modelNote}</p>
      <ErrorMessage error={error ?? (!routable && t.unroutable)} />
      {failures.map(({ id, name, message }) => <p key={id} class="note">{name}: {String(message ?? t.state.error)}</p>)}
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
