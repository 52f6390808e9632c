// Shows how full the model's context is, and offers to compact it.
import type { SessionSummary } from "../../../protocol/objects.ts";
import { closeSheet, openSheet } from "../../state/route.ts";
import { locale, t } from "../../text/text.ts";
import { useComputer } from "../computer_context.ts";
import { Button, Spinner } from "../controls.tsx";
import { ErrorMessage, LacksScope } from "../errors.tsx";
import { useAction } from "../hooks.ts";
import { useProject } from "../project/project.ts";
import { isTakingTurns } from "../session_labels.ts";
import { Sheet } from "../sheet.tsx";

/** DSH compacts by itself at 80%, and the gauge warns a little before. */
const HIGH = 0.7;

export function Gauge({ session }: { session: SessionSummary }) {
  const fullness = fullnessOf(session);
  if (!fullness) return null;
  const { share, percent } = fullness;
  return (
    <button
      type="button"
      class={`gauge ${share >= HIGH ? "high" : ""}`}
      aria-label={t.compaction.gauge(percent)}
      onClick={() => openSheet("context")}
    >
      {session.compacting ? <Spinner label={t.state.compacting} /> : <i style={{ "--share": share }} />}
      {percent}
    </button>
  );
}

export function ContextSheet({ session, canCompact }: { session: SessionSummary; canCompact: boolean }) {
  const computer = useComputer();
  const { conversation } = useProject();
  const { isBusy, error, run } = useAction();
  const { share = 0, percent = "", used = 0, all = 0 } = fullnessOf(session) ?? {};
  const count = (tokens: number) => tokens.toLocaleString(locale, { notation: "compact", maximumFractionDigits: 1 });
  const isRunning = isTakingTurns(session);
  const compact = () => computer.outgoing.add({ ...conversation.end, text: "/compact", files: [], isCommand: true });
  return (
    <Sheet title={t.compaction.gauge(percent)}>
      <p class="progress wide">
        <progress aria-label={t.context} value={share} />
        {t.compaction.tokens(count(used), count(all))}
      </p>
      {canCompact && (
        <>
          <p class="note">{t.compaction.about} {isRunning && t.compaction.afterTurn}</p>
          <ErrorMessage error={error} />
          {computer.lacks("prompt.send") ? <LacksScope scope="prompt.send" /> : (
            <Button
              class="primary wide"
              disabled={isBusy || isRunning || Boolean(session.compacting) || !computer.isOnline.value}
              onClick={() => run(() => compact().then(closeSheet))}
            >
              {session.compacting ? t.state.compacting : t.compaction.compact}
            </Button>
          )}
        </>
      )}
    </Sheet>
  );
}

function fullnessOf({ context }: SessionSummary) {
  const [used, all] = [context?.projectedTokens ?? context?.pressureTokens, context?.contextWindow];
  if (used === undefined || !all) return undefined;
  const share = Math.min(1, used / all);
  return { used, all, share, percent: share.toLocaleString(locale, { style: "percent" }) };
}
