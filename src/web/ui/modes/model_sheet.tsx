// The sheet that changes a session's model and its reasoning effort.
import type { ModelSelection } from "../../../protocol/objects.ts";
import { t } from "../../text/text.ts";
import { useComputer } from "../computer_context.ts";
import { ErrorMessage, LacksScope } from "../errors.tsx";
import { useAction, useReply } from "../hooks.ts";
import { modelKey, ModelOptions } from "../model_options.tsx";
import { Sheet } from "../sheet.tsx";

type Reasoning = { efforts?: { id: string; name: string }[]; defaultEffort?: string };

export function ModelSheet({ sessionId }: { sessionId: string }) {
  return (
    <Sheet title={t.model}>
      <ModelPicker sessionId={sessionId} />
      {useComputer().lacks("sessions.manage") && <LacksScope scope="sessions.manage" />}
    </Sheet>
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
  const currentKey = modelKey(current.provider, current.model);
  const isLocked = isBusy || !computer.can("sessions.manage");
  const reread = async () => reply.value = await computer.client.request("c2s.session.models", { sessionId });
  async function select(selection: ModelSelection) {
    await computer.client.request("c2s.session.selectModel", { sessionId, ...selection });
    await reread();
  }
  /** DSH takes an effort only together with a model, which someone else may have changed since the sheet was opened. */
  async function selectEffort(reasoningEffort: string | undefined) {
    const { provider, model } = (await reread()).current;
    if (modelKey(provider, model) !== currentKey) throw new Error(t.modelChanged);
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
            <ModelOptions groups={groups} />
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
