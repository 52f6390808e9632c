// Builds the diff of a call that changes files. Until the call has its result, that is the change that it asks for.
import { HostError } from "../../host/errors.ts";
import type { Diff, DiffLine } from "../../protocol/diffs.ts";
import { sha256 } from "../../runtime/bytes.ts";
import { appliedHunks, requestedHunks } from "../edit_hunks.ts";
import { diffHunks, type Hunk } from "../line_diff.ts";
import type { ToolCall } from "../tool_table.ts";
import type { LoggedCall } from "./logged_call.ts";

export const MAX_DIFF_LINES = 100_000;

export function diffOf({ call, json, hasEnded, result }: LoggedCall): Diff {
  const applied = result && appliedHunks(result.diffs, result.text);
  if (!applied && call.kind !== "edit" && call.kind !== "write") {
    throw new HostError("not-found", "This call changes no file");
  }
  const hasFailed = hasEnded && !result?.ok;
  const hunks = hasFailed ? [] : applied ? withLastBreak(applied, call) : requestedHunks(call) ?? [];
  const namesFiles = call.text("patch") !== undefined || hunks.some(({ path }) => path !== hunks[0]?.path);
  const lines = linesOf(hunks, namesFiles).take(MAX_DIFF_LINES + 1).toArray();
  const isTruncated = lines.splice(MAX_DIFF_LINES).length > 0;
  const version = sha256(JSON.stringify([json, hasFailed, applied && result.diffs]));
  return { kind: "text", lines, version, ...isTruncated && { truncated: true } };
}

function* linesOf(hunks: Hunk[], namesFiles: boolean): Generator<DiffLine> {
  let lastPath: string | undefined;
  for (const [{ path }, lines] of diffHunks(hunks)) {
    if (path === lastPath) yield { kind: "header", text: "⋯" };
    else if (namesFiles) yield { kind: "header", text: path };
    lastPath = path;
    yield* lines;
  }
}

/** DSH's hunks do not say which side lacks the file's last line break, but the text that the call wrote can. */
function withLastBreak(hunks: Hunk[], call: ToolCall): Hunk[] {
  const [last, { operation, newText } = {}] = [hunks.at(-1), call.edit()];
  if (!last || newText === undefined) return hunks;
  const hasBreak = newText.endsWith("\n");
  if (last.changesLastBreak) return hunks.with(-1, { ...last, noNewline: hasBreak ? "before" : "after" });
  // A hunk ends in unchanged lines unless it reaches the end of the file.
  const endsFile = operation === "create" && last.before.at(-1) !== last.after.at(-1);
  return endsFile && !hasBreak ? hunks.with(-1, { ...last, noNewline: "after" }) : hunks;
}
