// What a tool row shows beside its summary: the call's target, and for a change to a file, the change.
import { Buffer } from "node:buffer";
import * as z from "zod";
import { KIB, parseJson } from "../runtime/bytes.ts";
import { oneLine } from "../runtime/text.ts";
import type { Edit, Target, Tool } from "./views.ts";

const MAX_BYTES = { value: KIB, label: 256, edit: 16 * KIB };

/** The arguments that can name a call's target, best first. */
type Targets = Record<string, Target["kind"]>;
const USUAL_TARGETS: Targets = {
  command: "command",
  file_path: "path",
  pattern: "pattern",
  path: "path",
  url: "url",
  query: "text",
  question: "text",
};
const TARGETS = new Map<string, Targets>([
  // Its `command` is only a verb, such as "view".
  ["str_replace_editor", { path: "path" }],
  ["send_message", { target: "text", subagent_id: "text" }],
  ["spawn_teammate", { name: "text" }],
  ["subagent", { description: "text" }],
  ["job_output", { job_id: "text" }],
]);

const text = z.string();
const Edits: Record<string, z.ZodType<Edit>> = {
  edit: z.object({ file_path: text, old_string: text, new_string: text }).transform(
    ({ file_path: path, old_string: oldText, new_string: newText }): Edit =>
      oldText ? { path, operation: "replace", oldText, newText } : { path, operation: "create", newText },
  ),
  write: z.object({ file_path: text, content: text }).transform((call) => (
    { path: call.file_path, operation: "create", newText: call.content } as const
  )),
  str_replace_editor: z.union([
    z.object({ command: z.literal("create"), path: text, file_text: text }).transform((call) => (
      { path: call.path, operation: "create", newText: call.file_text } as const
    )),
    z.object({ command: z.literal("str_replace"), path: text, old_str: text, new_str: text.catch("") }).transform(
      (call) => ({ path: call.path, operation: "replace", oldText: call.old_str, newText: call.new_str } as const),
    ),
    z.object({ command: z.literal("insert"), path: text, insert_line: z.int(), new_str: text }).transform((call) => (
      { path: call.path, operation: "insert", insertLine: call.insert_line, newText: call.new_str } as const
    )),
  ]),
};

export function detailOf(name: string, json: string): Pick<Tool, "target" | "edit"> {
  const fields = Object(parseJson(json));
  const call = { question: fields.questions?.[0]?.question, query: fields.queries?.[0], ...fields };
  const edit = Object.hasOwn(Edits, name) ? Edits[name]?.safeParse(call).data : undefined;
  const target = targetOf(call, TARGETS.get(name) ?? USUAL_TARGETS);
  return { ...target && { target }, ...edit && { edit: bounded(edit) } };
}

function targetOf(call: Record<string, unknown>, targets: Targets): Target | undefined {
  const read = (key: string) => typeof call[key] === "string" ? call[key] : "";
  const [key = "", kind] = Object.entries(targets).find(([key]) => read(key)) ?? [];
  if (!kind) return undefined;
  if (kind === "path") return { kind, value: endOf(read(key)) };
  const value = startOf(kind === "command" ? oneLine(read(key)) : read(key), MAX_BYTES.value);
  const label = kind === "command" && startOf(oneLine(read("description")), MAX_BYTES.label);
  const scope = kind === "pattern" && endOf(read("path"));
  return { kind, value, ...label && { label }, ...scope && { scope } };
}

function startOf(text: string, bytes: number): string {
  return Buffer.byteLength(text) <= bytes ? text : `${text.slice(0, lengthIn(text, bytes))}…`;
}

/** The end of a path says more than its start. */
function endOf(path: string): string {
  if (Buffer.byteLength(path) <= MAX_BYTES.value) return path;
  const backwards = [...path.slice(-MAX_BYTES.value)].reverse().join("");
  return `…${path.slice(-lengthIn(backwards, MAX_BYTES.value))}`;
}

/** How much of `text` fits `bytes` of UTF-8 beside an ellipsis. */
function lengthIn(text: string, bytes: number): number {
  return new TextEncoder().encodeInto(text, new Uint8Array(bytes - Buffer.byteLength("…"))).read;
}

function bounded(edit: Edit): Edit {
  const { path, operation, oldText = "", newText = "" } = edit;
  return [oldText, newText].some((text) => Buffer.byteLength(text) > MAX_BYTES.edit)
    ? { path, operation, truncated: true }
    : edit;
}
