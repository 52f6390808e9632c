// Which computer a sheet of the home screen is about.
import { useSignal } from "@preact/signals";
import { computerOf, computers, filter } from "../../state/account.ts";
import type { Computer } from "../../state/computer.ts";

/** It starts at the one that the list is narrowed to, or else at the first that is in reach. It never moves by itself. */
export function useComputerChoice(isSuited = (_: Computer) => true) {
  const id = useSignal(firstChoice(isSuited).id);
  return { computer: computerOf(id.value) as Computer, choose: (chosen: string) => id.value = chosen };
}

export function firstChoice(isSuited: (computer: Computer) => boolean): Computer {
  const suited = computers.peek().filter(isSuited);
  const chosen = computerOf(filter.peek()) ?? suited.find(({ isOnline }) => isOnline.peek()) ?? suited[0];
  return chosen ?? computers.peek()[0] as Computer;
}
