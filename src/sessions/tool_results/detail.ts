// Builds what a tool's card shows beyond its row: the arguments, how the call ended, and what it found or printed.
import type { ArgumentRole } from "../../protocol/objects.ts";
import type { ToolDetail } from "../../protocol/tool_results.ts";
import { KIB } from "../../runtime/bytes.ts";
import type { Result } from "../log_events.ts";
import { plainValue } from "../tool_text.ts";
import { targetOf } from "../tool_detail.ts";
import { truncateJson } from "../truncate.ts";
import { linesRead, matchesFound } from "./findings.ts";
import type { LoggedCall } from "./logged_call.ts";
import { exitOf } from "./output.ts";

/** DSH returns at most 50 KiB from a read, which should fit whole. */
const MAX_DETAIL_BYTES = 64 * KIB;
/** The row's kind or the call's diff shows these. */
const SHOWN_BY_EDIT = new Set<ArgumentRole | undefined>([
  "operation",
  "content",
  "oldText",
  "newText",
  "insertLine",
  "patch",
]);

export async function cardDetailOf(
  logged: LoggedCall,
  lastLinesOf: (result: Result) => Promise<ToolDetail["output"]>,
): Promise<ToolDetail> {
  const { call, result } = logged;
  const command = call.text("command") || call.text("code");
  const detail: ToolDetail = { ...command && { command }, arguments: otherArguments(logged, command) };
  if (!result) return truncateJson(detail, MAX_DETAIL_BYTES);
  const { ok, attachments, durationMs } = result;
  const images = attachments.filter(({ kind }) => kind === "image");
  const read = ok && call.kind === "read" && linesRead(result);
  const search = ok && call.kind === "search" && matchesFound(result);
  const isShown = read || search || (call.kind === "image" && images.length > 0);
  const output = !isShown && await lastLinesOf(result);
  const found = { ...read && { read }, ...search && { search }, ...images.length > 0 && { images } };
  // Truncation keeps the start of a text. The output matters for its end, and is small already.
  const bounded = truncateJson({ ...detail, durationMs, ...exitOf(call, result), ...found }, MAX_DETAIL_BYTES);
  return { ...bounded, ...output && { output } };
}

function otherArguments({ call, json }: LoggedCall, command: string | undefined): ToolDetail["arguments"] {
  // Seeing what the model wrote is the only way to understand why DSH refused it.
  if (!call.fields) return json.trim() ? [{ name: "arguments", value: json }] : [];
  const target = targetOf(call);
  const shown = new Set<unknown>([command, target?.value, target?.label, target?.scope]);
  return Object.entries(call.fields)
    .filter(([name, value]) => {
      const role = Object.hasOwn(call.roles, name) ? call.roles[name] : undefined;
      return value !== null && !SHOWN_BY_EDIT.has(role) && !(role && shown.has(value));
    })
    .map(([name, value]) => ({ name, value: plainValue(value) }));
}
