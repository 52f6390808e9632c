// Works out which of DSH's changes make the lists of slash commands and skills stale, so that phones can be told to
// fetch them again.
import type { HostSignal } from "./host.ts";

/** By the name of an event of DSH, or the key of a projection. */
const LISTS_BY_CHANGE = new Map<string, ("skills" | "commands")[]>([
  ["commands/change", ["commands"]],
  ["permission-presets/catalog-changed", ["commands"]],
  ["permissions", ["commands"]],
  ["skills/change", ["skills"]],
  ["workingDirectory", ["skills"]],
  ["agent-preset/selected", ["skills", "commands"]],
]);

/** `subject` is the session's id, if the change is about a single session. */
export function commandListsChangedBy(name: string, subject: unknown): HostSignal[] {
  const sessionId = typeof subject === "string" ? subject : undefined;
  return LISTS_BY_CHANGE.get(name)?.map((list) => ({ type: "command-list", list, sessionId })) ?? [];
}
