// Works out what a tool's row in a transcript shows beside its summary: the call's kind, its target (such as a command,
// a path or a URL), and for a change to a file, the old and new text and how many lines differ.
import { Buffer } from "node:buffer";
import type { Edit, Target, Tool } from "../protocol/objects.ts";
import { KIB } from "../runtime/bytes.ts";
import { oneLine } from "../runtime/text.ts";
import { type ReportedHunks, requestedHunks } from "./edit_hunks.ts";
import { countChanges } from "./line_diff.ts";
import type { ToolCall } from "./tool_table.ts";

const MAX_BYTES = { value: KIB, label: 256, edit: 16 * KIB };
/** Put into both the old and the new text, in place of the unchanged lines between two hunks. */
const GAP = "\n⋯\n";

export function detailOf(call: ToolCall): Pick<Tool, "kind" | "target" | "edit" | "changes"> {
  const [{ kind }, target, edit, hunks] = [call, targetOf(call), call.edit(), requestedHunks(call)];
  return {
    ...kind && { kind },
    ...target && { target },
    ...edit && { edit: bounded(edit) },
    ...hunks && { changes: countChanges(hunks) },
  };
}

/** The change that DSH reports in a result, as one edit. Only this tells what a `write` has replaced. */
export function appliedEdit(hunks: ReportedHunks): Edit | undefined {
  const side = (name: "oldText" | "newText") => `${hunks.map((hunk) => hunk[name] ?? "").join(GAP)}\n`;
  const path = hunks[0]?.path;
  return path ? bounded({ path, operation: "replace", oldText: side("oldText"), newText: side("newText") }) : undefined;
}

export function targetOf(call: ToolCall): Target | undefined {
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
