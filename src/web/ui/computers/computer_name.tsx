// A computer's name with its colour. It goes wherever a person could act on the wrong one.
import { hasSeveral, nameOf } from "../../state/account.ts";
import type { Computer } from "../../state/computer.ts";
import { COLOURS } from "../../state/labels.ts";
import { useComputer } from "../computer_context.ts";

/** Shows nothing while there is only one computer. */
export function ComputerName({ of }: { of?: Computer }) {
  const inContext = useComputer();
  const computer = of ?? inContext;
  if (!hasSeveral.value) return null;
  return (
    <span class="computer" data-colour={computer.label.value.place % COLOURS.length}>
      <bdi class="line">{nameOf(computer)}</bdi>
    </span>
  );
}
