// What a tool call means to the person who watches or approves it.
import * as z from "zod";
import { parseJson } from "../runtime/bytes.ts";
import { oneLine } from "../runtime/text.ts";

export type RiskLevel = "read" | "write" | "destructive";

/** The arguments that say most about a call, best first. */
const TELLING = ["command", "file_path", "pattern", "path", "url", "query", "description", "name", "code"];
/** Arguments that hold words about a call, or a file's new text, and are not run. */
const NOT_RUN = new Set(["description", "justification", "content", "old_string", "new_string"]);

const READ_TOOLS = new Set(["read", "read_image", "glob", "grep", "job_list", "job_output", "get_goal", "web_search"]);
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

const Fields = z.record(z.string(), z.unknown());

function stringArguments(json: string): Map<string, string> | undefined {
  const fields = Fields.safeParse(parseJson(json)).data;
  return fields &&
    new Map(Object.entries(fields).filter((field): field is [string, string] => typeof field[1] === "string"));
}

/** One line on what a call does: its command, path or query. */
export function describeCall(json: string, length: number): string {
  const fields = stringArguments(json);
  const telling = TELLING.map((key) => fields?.get(key)).find(Boolean) ?? json;
  // A line break separates two commands, so it must not read as a space.
  return oneLine(telling.trim().replace(/[\r\n]+/g, " ⏎ "), length);
}

/** A hint for the person, not a guard: a command can always hide what it does. Only known readers are `read`. */
export function riskOf(toolName: string, json = ""): RiskLevel {
  if (READ_TOOLS.has(toolName)) return "read";
  const fields = stringArguments(json) ?? new Map([["", json]]);
  const runs = [...fields].some(([key, text]) => !NOT_RUN.has(key) && DESTRUCTIVE_COMMAND.test(text));
  return runs || DESTRUCTIVE_TOOL.test(toolName) ? "destructive" : "write";
}
