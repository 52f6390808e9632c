// The fold in which a new session is given a preset, a permission mode, plan mode or a model. While it is closed, its
// heading names all that differs from DSH's defaults.
import { type Signal, useSignal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import type { NewSessionOptions } from "../../../protocol/objects.ts";
import { t } from "../../text/text.ts";
import { useComputer } from "../computer_context.ts";
import { Question } from "../confirm_button.tsx";
import { ReadError } from "../errors.tsx";
import { useCachedReply } from "../hooks.ts";
import { modelKey, ModelOptions } from "../model_options.tsx";
import { presetName, presetQuestion } from "../session_labels.ts";

/** What is unset is left to DSH. */
export interface Choices {
  preset?: string | undefined;
  permission?: string | undefined;
  /** The permission mode still waits for the person's confirmation. */
  isUnconfirmed?: boolean | undefined;
  isPlan?: boolean | undefined;
  /** The provider and model, as JSON. */
  model?: string | undefined;
}

const NO_PLAN_PRESET = "minimal";

export function Options({ choices, isBusy }: { choices: Signal<Choices>; isBusy: boolean }) {
  const computer = useComputer();
  const isOpen = useSignal(false);
  const { reply, error, refresh } = useCachedReply("c2s.session.newOptions", {}, { isEnabled: isOpen.value });
  const { presets = [], permissions = [], models = [], defaultModel } = reply ?? {};
  const { preset, permission, isUnconfirmed, isPlan, model } = choices.value;
  const choose = (change: Choices) => choices.value = { ...choices.value, ...change };
  const runsCommands = computer.can("prompt.send") && computer.welcome.value?.capabilities.commands;
  const agent = presets.find(({ id, isDefault }) => preset ? id === preset : isDefault);
  const mode = permissions.find(({ value }) => value === permission);
  const modelNames = new Map(models.flatMap((group) => group.models.map((it) => [modelKey(group.id, it.id), it.name])));
  const usualModel = defaultModel && modelKey(defaultModel.provider, defaultModel.model);
  const chosen = [
    preset && agent && wordsOf(agent)[0],
    mode && presetName(mode),
    isPlan && t.modes.planMode,
    model && modelNames.get(model),
  ];
  return (
    <div class="start-options">
      <details onToggle={({ currentTarget }) => isOpen.value = currentTarget.open}>
        <summary>
          {t.start.options}
          <small class="grow">{chosen.filter(Boolean).join(" · ")}</small>
        </summary>
        {Boolean(error) && <ReadError error={error} onRetry={refresh} />}
        <fieldset class="group" disabled={isBusy}>
          {!reply && !error && <p class="item">{t.loading}</p>}
          {presets.length > 0 && (
            <Select
              label={t.start.preset}
              note={agent && wordsOf(agent)[1]}
              value={agent?.id}
              onChoose={(preset) => choose({ preset, isPlan: isPlan && preset !== NO_PLAN_PRESET })}
            >
              {!agent && <option value="">{t.start.usual}</option>}
              {presets.map((it) => <option key={it.id} value={it.id}>{wordsOf(it)[0]}</option>)}
            </Select>
          )}
          {permissions.length > 0 && runsCommands && computer.can("interactions.respond") && (
            <Select
              label={t.modes.permission}
              note={mode && (t.modes.presets[mode.value]?.[1] ?? mode.description)}
              value={permission}
              onChoose={(permission) =>
                choose({ permission, isUnconfirmed: permissions.find((it) => it.value === permission)?.confirmation })}
            >
              <option value="">{t.start.usual}</option>
              {permissions.map((it) => <option key={it.value} value={it.value}>{presetName(it)}</option>)}
            </Select>
          )}
          {reply && runsCommands && (
            <label class="item">
              <span class="grow">{t.modes.planMode}</span>
              <input
                type="checkbox"
                role="switch"
                checked={Boolean(isPlan)}
                disabled={agent?.id === NO_PLAN_PRESET}
                onChange={({ currentTarget }) => choose({ isPlan: currentTarget.checked })}
              />
            </label>
          )}
          {modelNames.size > 0 && (
            <Select
              label={t.model}
              note={model && t.modelNote}
              value={model}
              onChoose={(model) => choose({ model })}
            >
              <option value="">{[t.start.usual, modelNames.get(usualModel ?? "")].filter(Boolean).join(" · ")}</option>
              <ModelOptions groups={models} />
            </Select>
          )}
        </fieldset>
      </details>
      {isUnconfirmed && mode && (
        <div ref={bringIntoView}>
          <Question
            {...presetQuestion(mode)}
            disabled={isBusy}
            onYes={() => choose({ isUnconfirmed: false })}
            onNo={() => choose({ permission: undefined, isUnconfirmed: false })}
          />
        </div>
      )}
    </div>
  );
}

function bringIntoView(element: Element | null): void {
  element?.scrollIntoView({ block: "nearest" });
}

/** The preset that newer DSH calls `ptc` is `code` in DSH 0.1.0. */
function wordsOf({ id, name = id, description }: NewSessionOptions["presets"][number]) {
  return t.start.presets[id === "code" ? "ptc" : id] ?? [name, description];
}

interface SelectProps {
  label: string;
  note: string | undefined;
  value: string | undefined;
  onChoose(value: string | undefined): void;
  children: ComponentChildren;
}

function Select({ label, note, value = "", onChoose, children }: SelectProps) {
  return (
    <div>
      <label class="item">
        <span class="grow">{label}</span>
        <select value={value} onChange={({ currentTarget }) => onChoose(currentTarget.value || undefined)}>
          {children}
        </select>
      </label>
      {note && <p class="note">{note}</p>}
    </div>
  );
}
