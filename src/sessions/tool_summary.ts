// What a tool call means to the person who watches or approves it: one line about it, and how risky it looks.
import type { ArgumentRole, RiskLevel } from "../protocol/objects.ts";
import { markInvisible, oneLine } from "../runtime/text.ts";
import { plainValue } from "./tool_text.ts";
import { ToolCall } from "./tool_table.ts";

/**
 * The argument roles that a summary is taken from, best first. What a call really does (`EXACT`) comes before what the
 * model says of it (`PROSE`).
 */
const EXACT: ArgumentRole[] = ["command", "code", "pattern", "path", "url"];
const PROSE: ArgumentRole[] = ["subject", "description", "text"];
/**
 * Arguments with these roles hold prose or a file's text. They are not run, so they are not searched for destructive
 * commands.
 */
const NOT_RUN = new Set<ArgumentRole | undefined>([
  "description",
  "reason",
  "content",
  "oldText",
  "newText",
  "patch",
  "text",
]);

const DESTRUCTIVE_TOOL = /delete|remove|kill|destroy|drop/i;
const DESTRUCTIVE_COMMAND = new RegExp(
  [
    /(?<![\w.-])(rm|rmdir|rmtree|rimraf|unlink|shred|truncate|mkfs|wipefs|fdisk|del|Remove-Item)(?![\w-])/,
    /(?<![\w.-])(kill|pkill|killall|shutdown|reboot)(?![\w-])/,
    /\.(rm|rmSync|rmtree|unlink|unlinkSync|remove)\(/,
    /\bdd\b.{0,200}\bof=/,
    /\s--?delete\b/,
    /\bgit\b.{0,200}\b(reset\b.{0,200}--hard|clean\b|restore\b|checkout\s+(--\s|\.|-f)|branch\s+-D|stash\s+(drop|clear))/,
    /\bgit\b.{0,200}\bpush\b.{0,200}\s(--force|-f\b|--mirror|[+:]\w)/,
    /\b(drop\s+(table|database|schema)|delete\s+from)\b/,
    /\b(kubectl|terraform|docker|diskutil)\b.{0,200}\b(delete|destroy|prune|erase\w*)\b/,
  ].map(({ source }) => source).join("|"),
  "i",
);

/** One line on what a call does: its command, code, path or query. */
export function describeCall(json: string, length: number, toolName = ""): string {
  return describe(new ToolCall(toolName, json), length, () => json);
}

/** The same for a call's row. An approval has to show arguments exactly, but a row shows them as plain text. */
export function describeRow(call: ToolCall, length: number): string {
  return describe(call, length, () => {
    const [first, ...others] = Object.values(call.fields ?? {});
    return plainValue(others.length === 0 && Array.isArray(first) ? first : call.fields ?? "");
  });
}

function describe(call: ToolCall, length: number, allArguments: () => string): string {
  const patched = call.patchedFiles().map(({ action, path }) => `${action}: ${path}`).join(", ");
  const firstOf = (roles: ArgumentRole[]) => roles.map((role) => call.text(role)).find(Boolean);
  const summary = markInvisible(patched || (firstOf(EXACT) ?? "")) || (firstOf(PROSE) ?? allArguments());
  // A line break separates two commands, so it must not read as a space.
  return oneLine(summary.trim().replace(/[\r\n][\s\p{Default_Ignorable_Code_Point}]*/gu, " ⏎ "), length);
}

/** A hint for the person, not a guard: a command can always hide what it does. Only known readers are `read`. */
export function riskOf(toolName: string, json = ""): RiskLevel {
  const call = new ToolCall(toolName, json);
  if (call.onlyReads || call.text("operation") === "view") return "read";
  const runs = Object.entries(call.fields ?? { json }).some(([name, text]) =>
    typeof text === "string" && !NOT_RUN.has(call.roles[name]) && DESTRUCTIVE_COMMAND.test(text)
  );
  const deletes = call.patchedFiles().some(({ action }) => action === "Delete File");
  return runs || deletes || DESTRUCTIVE_TOOL.test(toolName) ? "destructive" : "write";
}
