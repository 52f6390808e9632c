// Finds out what a call changes in files. Its arguments say what it asks for. Its result, where DSH reports one, tells
// better: it has whole lines with their context, every place of a repeated replacement, and what a write has replaced.
import * as z from "zod";
import type { Hunk } from "./line_diff.ts";
import type { ToolCall } from "./tool_table.ts";

const PATCH_HEADER = /^\*\*\* (Add File|Update File|Delete File|Move to): (.+)$/;

/** `meta.diffs` of a result. Each text is lines joined by line breaks, and `oldText` is null if there were none. */
export const ReportedHunks = z.array(
  z.object({ path: z.string(), oldText: z.string().nullable(), newText: z.string() }),
);
export type ReportedHunks = z.infer<typeof ReportedHunks>;

/** Undefined for a call that changes no file. */
export function requestedHunks(call: ToolCall): Hunk[] | undefined {
  const patch = call.text("patch");
  if (patch !== undefined) return patchHunks(patch);
  const edit = call.edit();
  if (!edit) return undefined;
  const { path, operation, oldText = "", newText = "", insertLine = 0 } = edit;
  // DSH inserts the text as lines, so a line break at its end adds an empty one.
  if (operation === "insert") return [{ path, before: [], after: split(newText), firstLine: insertLine + 1 }];
  if (operation === "create") {
    const after = wholeLines(newText.replace(/^\ufeff/, ""));
    return [{ path, before: [], after, firstLine: 1, ...!newText.endsWith("\n") && { noNewline: "after" } }];
  }
  // If only one of the texts ends in a line break, the edit joins or splits lines, and that has to show.
  const toLines = newText && oldText.endsWith("\n") !== newText.endsWith("\n") ? split : wholeLines;
  return [{ path, before: toLines(oldText), after: toLines(newText) }];
}

/** Undefined if the result, whose text is `resultText`, tells nothing beyond the arguments. */
export function appliedHunks(reported: ReportedHunks | undefined, resultText: string): Hunk[] | undefined {
  // DSH reports no hunks both for a new file and for a file that was written again as it was.
  if (!reported?.length) return reported && resultText.endsWith("\nUpdated file\n</content>") ? [] : undefined;
  return reported.map(({ path, oldText, newText }) => ({
    path,
    before: oldText === null ? [] : split(oldText),
    after: newText ? split(newText) : [],
    // DSH leaves out its mark for a missing last line break. A hunk with two equal sides can have no other cause.
    changesLastBreak: oldText === newText,
  }));
}

/** A file that the patch only deletes or moves has one hunk without lines, since the patch does not hold its text. */
function patchHunks(patch: string): Hunk[] {
  const hunks: Hunk[] = [];
  for (const line of split(patch.trim())) {
    const hunk = hunks.at(-1);
    const [, action, name = ""] = PATCH_HEADER.exec(line) ?? [];
    const path = name.trim();
    if (action === "Move to" && hunk) hunk.path += ` → ${path}`;
    else if (action) hunks.push({ path, before: [], after: [], ...action === "Add File" && { firstLine: 1 } });
    else if (!hunk || line.startsWith("***")) continue;
    else if (line.startsWith("@@")) {
      if (hunk.before.length + hunk.after.length > 0) hunks.push({ path: hunk.path, before: [], after: [] });
    } else if (line || hunk.firstLine === undefined) {
      if (!line.startsWith("+")) hunk.before.push(line.slice(1));
      if (!line.startsWith("-")) hunk.after.push(line.slice(1));
    }
  }
  return hunks;
}

function split(text: string): string[] {
  return text.split(text.includes("\r") ? /\r?\n/ : "\n");
}

function wholeLines(text: string): string[] {
  const lines = split(text);
  if (lines.at(-1) === "") lines.pop();
  return lines;
}
