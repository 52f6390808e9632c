// The name and the colour by which a person tells computers apart. The service workers use this too.
import { getMany } from "idb-keyval";
import { originOf, storedKey } from "./computer_ids.ts";

export const LABEL = "label";
/** A notification has no colour but that of an emoji. The styles have the same colours in the same order. */
export const COLOURS = ["🔵", "🟢", "🟠", "🟣", "🔴", "🟡", "🟤", "⚪"];

/** This object goes into IndexedDB as it is, so fields may be added but not changed. */
export interface Label {
  id: string;
  /** As the computer last gave it. */
  name: string;
  /** Its place in the list, which also picks its colour. The computer that serves the app has 0. */
  place: number;
}

/** The label of a computer that has not given its name. */
export function newLabel(id: string, others: Label[]): Label {
  let place = id ? 1 : 0;
  while (others.some((other) => other.place === place)) place++;
  return { id, name: new URL(originOf(id)).hostname, place };
}

export async function readLabels(ids: string[]): Promise<Label[]> {
  const stored = await getMany<Label | undefined>(ids.map((id) => storedKey(id, LABEL)));
  return ids.map((id, at) => stored[at] ?? newLabel(id, []));
}

/** A computer chooses its own name. If another has the same, each is shown with its address. */
export function nameAmong({ id, name }: Label, all: Label[]): string {
  const isShared = all.some((other) => other.id !== id && other.name.toLowerCase() === name.toLowerCase());
  return isShared ? `${name} (${new URL(originOf(id)).host})` : name;
}
