// The way to a subagent's own conversation, from the call that started it or from the list of background work.
import { Bot, ChevronRight } from "lucide";
import type { ComponentChildren } from "preact";
import { useContext } from "preact/hooks";
import { isJobRunning, type Subagent } from "../../../protocol/background.ts";
import { sessionHash } from "../../state/route.ts";
import { t } from "../../text/text.ts";
import { useComputer } from "../computer_context.ts";
import { Icon, Link } from "../controls.tsx";
import { SubagentsContext } from "./work.ts";

export function SubagentOfRow({ seq }: { seq: number }) {
  const subagent = useContext(SubagentsContext).get(seq);
  return subagent
    ? (
      <div class="group">
        <SubagentLink subagent={subagent} name={t.background.open} />
      </div>
    )
    : null;
}

export function SubagentLink(
  { subagent, name, children }: { subagent: Subagent; name: string; children?: ComponentChildren },
) {
  return (
    <Link class="item subagent" to={sessionHash(subagent.id)}>
      <Icon of={Bot} />
      <span class="grow">
        <span class="line">{name}</span>
        <WorkState status={subagent.isRunning ? "running" : "completed"}>{children}</WorkState>
      </span>
      <Icon of={ChevronRight} />
    </Link>
  );
}

/** What was running is not known to be so while DSH is out of reach, and nor is it known to have stopped. */
export function WorkState(
  { status, children }: { status: keyof typeof t.background.status; children?: ComponentChildren },
) {
  const isRunning = isJobRunning({ status });
  const isUnknown = useComputer().isHostUnreachable.value && isRunning;
  return (
    <span
      class="state"
      data-state={isUnknown ? "unknown" : isRunning ? "running" : status === "failed" ? "error" : "idle"}
    >
      <span class="line">{isUnknown ? t.state.unknown : t.background.status[status]}{children}</span>
    </span>
  );
}
