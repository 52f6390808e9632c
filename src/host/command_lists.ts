import type { HostSignal } from "./host.ts";

/** By the name of an event of DSH, or the key of a projection. */
const MENUS = new Map<string, ("skills" | "commands")[]>([
  ["commands/change", ["commands"]],
  ["permission-presets/catalog-changed", ["commands"]],
  ["permissions", ["commands"]],
  ["skills/change", ["skills"]],
  ["workingDirectory", ["skills"]],
  ["agent-preset/selected", ["skills", "commands"]],
]);

/** `subject` is the session, if the change is about one. */
export function menusChangedBy(name: string, subject: unknown): HostSignal[] {
  const sessionId = typeof subject === "string" ? subject : undefined;
  return MENUS.get(name)?.map((menu) => ({ type: "menu", menu, sessionId })) ?? [];
}
