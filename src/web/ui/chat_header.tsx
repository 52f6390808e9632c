// The top of a session's screen: its title and state, and for a subagent the way to the session that started it.
import { BellRing, ChevronLeft, ChevronRight, CornerLeftUp, Ellipsis, Layers } from "lucide";
import { useEffect, useRef } from "preact/hooks";
import type { Subagent } from "../../protocol/background.ts";
import type { SessionSummary } from "../../protocol/objects.ts";
import { projectName } from "../state/projects.ts";
import { goBack, openSheet, sessionHash } from "../state/route.ts";
import { t } from "../text/text.ts";
import { WorkState } from "./background/subagent_link.tsx";
import type { Work } from "./background/work.ts";
import { useComputer } from "./computer_context.ts";
import { ComputerName } from "./computers/computer_name.tsx";
import { Icon, IconButton, Link } from "./controls.tsx";
import { ProjectButton } from "./project/git_status.tsx";
import { stateOf, stateText, titleOf } from "./session_labels.ts";

interface HeaderProps {
  session: SessionSummary | undefined;
  subagent: Subagent | undefined;
  isCovered: boolean;
}

export function Header({ session, subagent, isCovered }: HeaderProps) {
  const computer = useComputer();
  const heading = useRef<HTMLHeadingElement>(null);
  const state = session && stateOf(session, computer);
  const { jobs = 0, subagents = 0 } = session?.background ?? {};
  // Moving the focus takes a screen reader to the new screen.
  useEffect(() => heading.current?.focus(), [isCovered]);
  return (
    <header class="bar">
      <IconButton icon={ChevronLeft} class="back" label={t.back} isHarmless onClick={goBack} />
      <div class="heading">
        <h1 ref={heading} class="line" tabIndex={-1}>
          {session ? titleOf(session) : subagent?.label || t.conversation}
        </h1>
        <p>
          <ComputerName />
          {subagent
            ? <WorkState status={subagent.isRunning ? "running" : "completed"} />
            : (
              <span class="state" data-state={state} role="status">
                <span class="line">{session && state && stateText(session, state)}</span>
                {jobs + subagents > 0 && <Icon of={ChevronRight} />}
              </span>
            )}
          <span class="line">{session && jobs + subagents === 0 && projectName(session, computer.allSessions)}</span>
        </p>
        {jobs + subagents > 0 && (
          <button
            type="button"
            aria-label={t.background.title}
            onClick={() => openSheet("background")}
          />
        )}
      </div>
      <ProjectButton isCovered={isCovered} />
      {subagent
        ? <IconButton icon={Layers} label={t.background.title} isHarmless onClick={() => openSheet("background")} />
        : (
          <IconButton
            icon={Ellipsis}
            label={t.details}
            disabled={!session}
            isHarmless
            onClick={() => openSheet("details")}
          />
        )}
    </header>
  );
}

/** A subagent's asks are shown in the session that it works for, so this also says when one waits there. */
export function ParentLink({ subagent: { parentId }, work: { reply } }: { subagent: Subagent; work: Work }) {
  const owner = useComputer().sessionOf(reply?.sessionId ?? "");
  const waiting = owner?.pendingApproval ? t.state.approval : owner?.pendingQuestion && t.state.question;
  const parent = waiting ? undefined : reply?.subagents.find(({ id }) => id === parentId);
  return (
    <Link class="strip" to={sessionHash(parent?.id ?? reply?.sessionId ?? parentId)}>
      <Icon of={waiting ? BellRing : CornerLeftUp} />
      <b>{waiting || t.background.parent}</b>
      <span class="line grow">{parent?.label ?? (owner && titleOf(owner))}</span>
      <Icon of={ChevronRight} />
    </Link>
  );
}
