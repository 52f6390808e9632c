// The row of buttons that picks one of several computers. Each also says how its computer is, so that one which is out
// of reach needs no banner over the others.
import { useEffect, useRef } from "preact/hooks";
import { isFinal } from "../../../client/client.ts";
import { computers, filter, hasSeveral } from "../../state/account.ts";
import type { Computer } from "../../state/computer.ts";
import { t } from "../../text/text.ts";
import { Age } from "../age.tsx";
import { ComputerName } from "./computer_name.tsx";

interface Props {
  chosen: string | undefined;
  onChoose(id: string): void;
  /** Adds a button for all computers, which is the chosen one while `chosen` is undefined. */
  onAll?(): void;
}

export function ComputerPicker({ chosen, onChoose, onAll }: Props) {
  const row = useRef<HTMLDivElement>(null);
  // With many computers the row scrolls, and a choice that is out of view would narrow the list unnoticed.
  useEffect(() => {
    const button = row.current?.querySelector("[aria-pressed=true]");
    if (chosen) button?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [chosen]);
  if (!hasSeveral.value) return null;
  return (
    <div ref={row} class="computers" role="group" aria-label={t.computers.title}>
      {onAll && <button type="button" aria-pressed={chosen === undefined} onClick={onAll}>{t.computers.all}</button>}
      {computers.value.map((computer) => (
        <button
          key={computer.id}
          type="button"
          aria-pressed={computer.id === chosen}
          onClick={() => onChoose(computer.id)}
        >
          <ComputerName of={computer} />
          <State computer={computer} />
        </button>
      ))}
    </div>
  );
}

/** Narrows the list and the inbox. */
export function ComputerFilter() {
  return (
    <ComputerPicker
      chosen={filter.value}
      onChoose={(id) => filter.value = id}
      onAll={() => filter.value = undefined}
    />
  );
}

function State({ computer }: { computer: Computer }) {
  const [status, asOf, waiting] = [computer.status.value, computer.asOf.value, computer.cards.value.length];
  const words = t.computers.state;
  if (computer.isCurrent.value) {
    return <small class={waiting > 0 ? "warn" : ""}>{waiting > 0 ? words.waiting(waiting) : words.online}</small>;
  }
  if (isFinal(status)) return <small class="warn">{status === "outdated" ? words.outdated : words.notPaired}</small>;
  const trouble = computer.isHostUnreachable.value && (status === "online" ? words.hostDown : words.unreachable);
  return (
    <small class={trouble ? "warn" : ""}>
      {trouble || asOf === undefined && t.status.connecting[0]}
      {trouble && asOf !== undefined && " · "}
      {asOf !== undefined && <Age of={asOf} inWords={t.age.seen} />}
    </small>
  );
}
