// Gives every component the paired computer, without passing it down as a prop.
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Computer } from "../state/computer.ts";

export const ComputerContext = createContext<Computer | undefined>(undefined);

export function useComputer(): Computer {
  return useContext(ComputerContext) as Computer;
}
