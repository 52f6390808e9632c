// What a tool row shows beside its summary: the call's target, and for a change to a file, the change.
import { Buffer } from "node:buffer";
import { z } from "zod";
import { KIB, parseJson } from "../runtime/bytes.ts";
import { cut } from "../runtime/text.ts";
import type { Edit, Tool } from "./views.ts";

const MAX_TARGET_LENGTH = 2000;
const MAX_EDIT_BYTES = 16 * KIB;

/** By argument, best first. */
const TARGETS = {
  command: "command",
  file_path: "path",
  pattern: "pattern",
  path: "path",
  url: "url",
  query: "text",
  question: "text",
} as const;

const text = z.string();
const Edits: Record<string, z.ZodType<Edit>> = {
  edit: z.object({ file_path: text, old_string: text, new_string: text }).transform((call) => (
    { path: call.file_path, operation: "replace", oldText: call.old_string, newText: call.new_string } as const
  )),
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
  const call: Record<string, unknown> = { question: fields.questions?.[0]?.question, ...fields };
  const edit = Object.hasOwn(Edits, name) ? Edits[name]?.safeParse(call).data : undefined;
  // That editor's `command` is only a verb, such as "view".
  const [target] = Object.entries(TARGETS).filter(([key]) => key !== "command" || name !== "str_replace_editor")
    .flatMap(([key, kind]) => typeof call[key] === "string" ? [{ kind, value: shortened(call[key]) }] : []);
  return { ...target && { target }, ...edit && { edit: bounded(edit) } };
}

function shortened(value: string): string {
  return value.length > MAX_TARGET_LENGTH ? `${cut(value, MAX_TARGET_LENGTH - 1)}…` : value;
}

function bounded(edit: Edit): Edit {
  const { oldText = "", newText = "", ...rest } = edit;
  return [oldText, newText].some((text) => Buffer.byteLength(text) > MAX_EDIT_BYTES)
    ? { ...rest, truncated: true }
    : edit;
}
