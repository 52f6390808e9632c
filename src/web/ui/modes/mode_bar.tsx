// The line above the message box that shows the permission mode, plan mode, the model and how full the context is. Each
// follows changes that are made anywhere, and a tap leads to changing it.
import { ListTodo, Shield, ShieldAlert } from "lucide";
import type { SessionSummary } from "../../../protocol/objects.ts";
import { openSheet, route } from "../../state/route.ts";
import { t } from "../../text/text.ts";
import { useComputer } from "../computer_context.ts";
import { Icon } from "../controls.tsx";
import { ErrorMessage } from "../errors.tsx";
import { useAction, useCachedReply } from "../hooks.ts";
import { secondary } from "../secondary.tsx";
import { FULL_ACCESS, presetName } from "../session_labels.ts";
import { guard } from "../tap_guard.ts";
import { ContextSheet, Gauge } from "./context.tsx";
import { runCommand } from "./run_command.ts";

const ModelSheet = secondary("ModelSheet");
const PermissionSheet = secondary("PermissionSheet");

export function ModeBar({ session }: { session: SessionSummary }) {
  const computer = useComputer();
  const { id: sessionId, modes: { permission, plan, model: selected } = {} } = session;
  const capabilities = computer.welcome.value?.capabilities;
  const { isBusy, error, run } = useAction();
  // DSH has a plan state even for a preset without plan mode. Only the list of commands tells.
  const { reply: listed } = useCachedReply("c2s.session.commands", { sessionId }, {
    isEnabled: Boolean(capabilities?.commands),
  });
  const has = (name: string) => Boolean(listed?.commands.some((command) => command.name === name));
  const { reply: models } = useCachedReply("c2s.session.models", { sessionId }, {
    isEnabled: Boolean(capabilities?.models),
  });
  const current = selected ?? models?.current;
  const model = models?.groups.find(({ id }) => id === current?.provider)?.models.find(({ id }) =>
    id === current?.model
  );
  const isFullAccess = permission === FULL_ACCESS;
  const wantsPlan = Boolean(plan && plan.active !== plan.pending);
  const { sheet } = route.value;
  return (
    <>
      <ErrorMessage error={error} />
      <div class="modes">
        {permission && (
          <button
            type="button"
            class={isFullAccess ? "risky" : ""}
            onClick={() => openSheet("permission")}
          >
            <Icon of={isFullAccess ? ShieldAlert : Shield} label={t.modes.permission} />
            <span class="line">{presetName({ value: permission })}</span>
          </button>
        )}
        {plan && (wantsPlan || has("plan")) && (
          <button
            type="button"
            ref={guard}
            aria-pressed={wantsPlan}
            disabled={isBusy || !computer.isOnline.value || !computer.can("prompt.send")}
            onClick={() => run(() => runCommand(computer.client, sessionId, wantsPlan ? "/plan off" : "/plan"))}
          >
            <Icon of={ListTodo} />
            {t.modes.plan}
          </button>
        )}
        {current && (
          <button type="button" class="model" onClick={() => openSheet("model")}>
            <span class="unseen">{t.model}</span>
            <span class="line">{model?.name ?? current.model}</span>
          </button>
        )}
        <Gauge session={session} />
      </div>
      {plan?.pending && <p class="note" role="status">{t.modes.planPending(wantsPlan)}</p>}
      {sheet === "permission" && <PermissionSheet session={session} />}
      {sheet === "model" && <ModelSheet sessionId={sessionId} />}
      {sheet === "context" && <ContextSheet session={session} canCompact={has("compact")} />}
    </>
  );
}
