// Puts together all that a call printed. DSH shortens output twice: it keeps only the end of each of a command's
// streams, and then only the start and the end of the whole result. Each time it names a spill file with the rest.
import { Buffer } from "node:buffer";
import {
  MIN_SHORTENED_LENGTH,
  splitExitStatus,
  splitSpillNotice,
  splitStreamNotice,
} from "../../host/result_markers.ts";
import type { ToolKind } from "../../protocol/objects.ts";
import type { ToolOutputPage } from "../../protocol/tool_results.ts";
import { KIB } from "../../runtime/bytes.ts";
import type { Result } from "../log_events.ts";
import { plainResult, withoutClippedNotes, withPlainJson } from "../tool_text.ts";
import type { ToolCall } from "../tool_table.ts";
import { type Bytes, endsWith, type SpillFiles } from "./spill_files.ts";

/**
 * A spilled result up to this size is loaded, to find DSH's markers in it. That covers a command's result, which has at
 * most 64,000 bytes of each stream. A larger one is served as it is.
 */
const MAX_LOADED_BYTES = 512 * KIB;
/** A command can print the label `[stderr]` too, so this many places are tried as the start of stderr. */
const MAX_STDERR_LABELS = 16;

/** By kind of tool: the notices with which a result says that it is only a part. Their files are not read. */
const PART_NOTICES: Partial<Record<ToolKind, RegExp>> = {
  search: /\n\n\((?:Showing \d+ of \d+ paths|Full grep result stored at: |The complete result could not be).*\)$/,
  job: /^\[some output was dropped from memory; full output: .{1,2100}\]\n/m,
};
/** These return the text of a file, a page or a job. JSON in it is content, and is shown as it is. */
const RETURNS_CONTENT = new Set<ToolKind | undefined>(["read", "search", "web", "job", "skill"]);

export interface Output {
  /** In order. */
  parts: Bytes[];
  incomplete?: ToolOutputPage["incomplete"] | undefined;
}

/** Unset fields for all but a shell command that ran and was waited for. */
export function exitOf(call: ToolCall, result: Result): { exitCode?: number; signal?: string } {
  if (!call.isShell || call.value("background") === true) return {};
  const { exitCode, signal } = splitExitStatus(splitSpillNotice(result.text).kept);
  if (signal) return { signal };
  // A failure without an exit code is DSH's own, such as an approval that was denied.
  return exitCode === undefined || (exitCode === 0 && !result.ok) ? {} : { exitCode };
}

export async function outputOf(call: ToolCall, result: Result, files: SpillFiles): Promise<Output> {
  const convert = (text: string, files?: SpillFiles) =>
    call.isShell ? shellOutput(text, files) : toolOutput(call, text);
  const { kept, spill } = splitSpillNotice(result.text);
  if (!spill) return await convert(kept, files);
  const file = await files.result(spill, kept);
  // The command may have printed the notice itself, and then it is a part of the output.
  if (file === "refused") return { parts: [inMemory(result.text)], incomplete: "expired" };
  if (file === "gone") return { ...await convert(kept), incomplete: "expired" };
  if (file.size <= MAX_LOADED_BYTES) return await convert((await file.read(0, file.size)).toString(), files);
  if (!call.isShell) return { parts: [file] };
  const { body, notes } = splitExitStatus(kept);
  return { parts: [{ ...file, size: file.size - Buffer.byteLength(kept.slice(body.length)) }, inMemory(notes)] };
}

function toolOutput(call: ToolCall, text: string): Output {
  const notice = call.kind && PART_NOTICES[call.kind];
  const rest = notice ? text.replace(notice, "") : text;
  const plain = plainResult(rest, call.value("subject"));
  const isPart = rest !== text || (plain !== text && plain === withoutClippedNotes(text));
  const parts = [inMemory(RETURNS_CONTENT.has(call.kind) ? plain : withPlainJson(plain))];
  return { parts, incomplete: isPart ? "tooLarge" : undefined };
}

/** Without `files`, the text lacks its middle, so the streams' files cannot be compared with it. */
async function shellOutput(text: string, files: SpillFiles | undefined): Promise<Output> {
  const { body, notes } = splitExitStatus(text);
  const parts: Bytes[] = [];
  let incomplete: Output["incomplete"];
  let rest = /^\(no output\)\n?$/.test(body) ? "" : body;
  for (const stream of ["stdout", "stderr"] as const) {
    const cut = splitStreamNotice(rest, stream);
    if (!cut) continue;
    const { before, notice, path, after } = cut;
    const file = path && files ? await files.stream(path) : "gone";
    const whole = typeof file !== "string" && await withWholeStream(before, stream, file);
    // DSH names no file for a stream past 64 MiB.
    if (!whole) incomplete = path ? "expired" : "tooLarge";
    const shown = whole || file === "gone" ? before : before + notice;
    parts.push(...whole || [inMemory(shown)]);
    rest = (after || notes) && !shown.endsWith("\n") ? `\n${after}` : after;
  }
  const plain = withoutClippedNotes(rest);
  return { parts: [...parts, inMemory(plain + notes)], incomplete: plain === rest ? incomplete : "tooLarge" };
}

/** `logged` ends with the end of a stream. Returns it with `file` in that place, if the file ends in the same way. */
async function withWholeStream(logged: string, stream: "stdout" | "stderr", file: Bytes): Promise<Bytes[] | undefined> {
  const labels = logged.matchAll(/^\[stderr\]\n/gm).take(MAX_STDERR_LABELS);
  for (const start of stream === "stdout" ? [0] : labels.map((label) => label.index + label[0].length)) {
    const end = logged.slice(start);
    if (end.length >= MIN_SHORTENED_LENGTH && await endsWith(file, end)) {
      return [inMemory(logged.slice(0, start)), file];
    }
  }
}

function inMemory(text: string): Bytes {
  const bytes = Buffer.from(text);
  return { size: bytes.length, read: (start, end) => Promise.resolve(bytes.subarray(start, end)) };
}
