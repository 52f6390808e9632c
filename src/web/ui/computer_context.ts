// Gives every component the paired computer, without passing it down as a prop.
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Computer } from "../state/computer.ts";

export const ComputerContext = createContext<Computer | undefined>(undefined);

/**
 * A component gets its computer from here. Store what belongs to that computer through its `storage`, so that it is
 * erased with it.
 */
export function useComputer(): Computer {
  return useContext(ComputerContext) as Computer;
}
