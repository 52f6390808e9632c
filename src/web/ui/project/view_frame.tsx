// What all the screens that cover a session's transcript share: a title bar, and a reminder of an ask that waits below.
import { BellRing, ChevronLeft, ChevronRight } from "lucide";
import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { setNewest } from "../../../runtime/maps.ts";
import { goBack, replace, sessionHash } from "../../state/route.ts";
import { t } from "../../text/text.ts";
import { useComputer } from "../computer_context.ts";
import { ComputerName } from "../computers/computer_name.tsx";
import { Icon, IconButton, Link } from "../controls.tsx";
import { EscapedText } from "../inline_text.tsx";
import { useProject } from "./project.ts";

interface Props {
  title: string;
  subtitle?: string | undefined;
  /** Buttons at the end of the bar. */
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function ViewFrame({ title, subtitle, actions, children }: Props) {
  const { sessionId } = useProject();
  const card = useComputer().cards.value.find((card) => card.sessionId === sessionId);
  const heading = useRef<HTMLHeadingElement>(null);
  // Moving the focus takes a screen reader to the new screen.
  useEffect(() => heading.current?.focus(), []);
  return (
    <>
      <header class="bar">
        <IconButton icon={ChevronLeft} label={t.back} isHarmless onClick={goBack} />
        <div class="heading">
          <h1 ref={heading} class="line" tabIndex={-1}>
            <EscapedText text={title} />
          </h1>
          <ComputerName />
          {subtitle && (
            <small class="line">
              <EscapedText text={subtitle} />
            </small>
          )}
        </div>
        {actions}
      </header>
      <div aria-live="polite">
        {card && (
          <Link class="banner" to={sessionHash(sessionId)}>
            <Icon of={BellRing} />
            <strong class="grow">{"questions" in card ? t.state.question : t.state.approval}</strong>
            <Icon of={ChevronRight} />
          </Link>
        )}
      </div>
      {children}
    </>
  );
}

/** Switches between the two lists of a project, without a step for Back. */
export function ProjectTabs({ current }: { current: "changes" | "files" }) {
  const { sessionId } = useProject();
  const options = { changes: t.project.changes, files: t.project.files };
  return <Choice options={options} current={current} onChoose={(name) => replace(sessionHash(sessionId, { name }))} />;
}

export function Choice<Key extends string>(
  props: { options: Record<Key, string>; current: Key; onChoose(key: Key): void },
) {
  return (
    <div class="choice">
      {(Object.keys(props.options) as Key[]).map((key) => (
        <button
          key={key}
          type="button"
          aria-pressed={key === props.current}
          onClick={() => props.onChoose(key)}
        >
          <span class="line">{props.options[key]}</span>
        </button>
      ))}
    </div>
  );
}

const MAX_POSITIONS = 32;
const positions = new Map<string, number>();

/** A list that is where the person left it when they come Back to it. */
export function KeptScroll({ children }: { children: ComponentChildren }) {
  const element = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => element.current?.scrollTo(0, positions.get(location.hash) ?? 0), []);
  return (
    <div
      ref={element}
      class="scroll"
      onScroll={({ currentTarget }) => setNewest(positions, location.hash, currentTarget.scrollTop, MAX_POSITIONS)}
    >
      <div class="column listing">{children}</div>
    </div>
  );
}
