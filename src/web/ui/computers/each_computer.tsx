// Draws its children once for each of some computers, with that computer as their context.
import type { ComponentChildren } from "preact";
import type { Computer } from "../../state/computer.ts";
import { ComputerContext } from "../computer_context.ts";

export function EachComputer({ of, children }: { of: Computer[]; children: ComponentChildren }) {
  return (
    <>
      {of.map((computer) => (
        <ComputerContext.Provider key={computer.key} value={computer}>{children}</ComputerContext.Provider>
      ))}
    </>
  );
}
