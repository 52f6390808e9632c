// The sheet that changes a session's permission mode. A mode that can switch approvals off needs a second tap.
import { useSignal } from "@preact/signals";
import { Check } from "lucide";
import type { Permissions, SessionSummary } from "../../../protocol/objects.ts";
import { closeSheet } from "../../state/route.ts";
import { t } from "../../text/text.ts";
import { useComputer } from "../computer_context.ts";
import { Question } from "../confirm_button.tsx";
import { Icon } from "../controls.tsx";
import { ErrorMessage, LacksScope, ReadError } from "../errors.tsx";
import { useAction, useCachedReply } from "../hooks.ts";
import { presetName, presetQuestion } from "../session_labels.ts";
import { Sheet } from "../sheet.tsx";
import { guard } from "../tap_guard.ts";
import { runCommand } from "./run_command.ts";

type Preset = Permissions["options"][number];

export function PermissionSheet({ session: { id: sessionId, modes } }: { session: SessionSummary }) {
  const computer = useComputer();
  const { reply, error: readError, refresh } = useCachedReply("c2s.session.permissions", { sessionId }, {});
  const [asked, { isBusy, error, run }] = [useSignal<Preset | undefined>(undefined), useAction()];
  const lacking = (["prompt.send", "interactions.respond"] as const).find((scope) => computer.lacks(scope));
  const use = ({ value }: Preset) =>
    run(() => runCommand(computer.client, sessionId, `/permission ${value}`).then(closeSheet));
  function choose(preset: Preset) {
    if (preset.value === modes?.permission) closeSheet();
    else if (preset.confirmation) asked.value = preset;
    else use(preset);
  }
  const preset = asked.value;
  return (
    <Sheet title={t.modes.permission}>
      {!reply &&
        (readError ? <ReadError error={readError} onRetry={refresh} /> : <p class="group item">{t.loading}</p>)}
      <ul class="group" aria-busy={isBusy}>
        {reply?.options.map((option) => (
          <li key={option.value}>
            <button
              type="button"
              ref={guard}
              class="item"
              disabled={isBusy || Boolean(lacking)}
              aria-pressed={option.value === modes?.permission}
              onClick={() => choose(option)}
            >
              <span class="grow">
                <div>{presetName(option)}</div>
                <small>{t.modes.presets[option.value]?.[1] ?? option.description}</small>
              </span>
              {option.value === modes?.permission && <Icon of={Check} />}
            </button>
          </li>
        ))}
      </ul>
      <ErrorMessage error={error} />
      {preset && (
        <Question
          {...presetQuestion(preset)}
          disabled={isBusy}
          onYes={() => use(preset)}
          onNo={() => asked.value = undefined}
        />
      )}
      {modes?.plan?.active && <p class="note">{t.modes.planNote}</p>}
      {lacking && <LacksScope scope={lacking} />}
    </Sheet>
  );
}
