// Works out what a tool's row in a transcript shows beside its summary: the call's target (such as a command, a path or
// a URL), and for a change to a file, the old and new text.
import { Buffer } from "node:buffer";
import type { Edit, Target, Tool } from "../protocol/objects.ts";
import { KIB } from "../runtime/bytes.ts";
import { oneLine } from "../runtime/text.ts";
import { ToolCall } from "./tool_table.ts";

const MAX_BYTES = { value: KIB, label: 256, edit: 16 * KIB };
/** Put into both the old and the new text, in place of the unchanged lines between two hunks. */
const GAP = "\n⋯\n";

export function detailOf(name: string, json: string): Pick<Tool, "target" | "edit"> {
  const call = new ToolCall(name, json);
  const [target, edit] = [targetOf(call), editOf(call)];
  return { ...target && { target }, ...edit && { edit: bounded(edit) } };
}

/** The change that DSH reports in a result, as one edit. Only this tells what a `write` has replaced. */
export function appliedEdit(hunks: { path: string; oldText: string | null; newText: string }[]): Edit | undefined {
  const side = (name: "oldText" | "newText") => `${hunks.map((hunk) => hunk[name] ?? "").join(GAP)}\n`;
  const path = hunks[0]?.path;
  return path ? bounded({ path, operation: "replace", oldText: side("oldText"), newText: side("newText") }) : undefined;
}

function targetOf(call: ToolCall): Target | undefined {
  const bound = (text: string) => truncateEnd(text, MAX_BYTES.value);
  const command = call.text("command") || call.text("code");
  if (command) {
    const label = truncateEnd(oneLine(call.text("description") ?? ""), MAX_BYTES.label);
    return { kind: "command", value: bound(oneLine(command)), ...label && { label } };
  }
  const path = truncateStart(call.text("path") ?? call.patchedFiles()[0]?.path ?? "");
  const [pattern, url, subject] = [call.text("pattern"), call.text("url"), call.text("subject")];
  if (pattern) return { kind: "pattern", value: bound(pattern), ...path && { scope: path } };
  if (path) return { kind: "path", value: path };
  if (url) return { kind: "url", value: bound(url) };
  return subject ? { kind: "text", value: bound(subject) } : undefined;
}

function editOf(call: ToolCall): Edit | undefined {
  const [path, content] = [call.text("path"), call.text("content")];
  const [oldText, newText = "", insertLine] = [call.text("oldText"), call.text("newText"), call.value("insertLine")];
  // `str_replace_editor` takes a verb such as "create", and ignores the arguments that belong to its other verbs.
  const may = (verb: string) => (call.text("operation") ?? verb) === verb;
  if (!path) return undefined;
  if (may("create") && content !== undefined) return { path, operation: "create", newText: content };
  if (may("insert") && typeof insertLine === "number") return { path, operation: "insert", insertLine, newText };
  if (!may("str_replace") || oldText === undefined) return undefined;
  return oldText ? { path, operation: "replace", oldText, newText } : { path, operation: "create", newText };
}

function truncateEnd(text: string, bytes: number): string {
  return Buffer.byteLength(text) <= bytes ? text : `${text.slice(0, lengthIn(text, bytes))}…`;
}

/** The end of a path says more than its start. */
function truncateStart(path: string): string {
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
