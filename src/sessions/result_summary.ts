// The one line that a tool's row shows of its result. It is made for every result in a transcript, so it looks only at
// the start or the end of the output.
// deno-lint-ignore-file no-control-regex
import { splitExitStatus, splitSpillNotice, splitStreamNotice } from "../host/result_markers.ts";
import { oneLine } from "../runtime/text.ts";
import { plainResult } from "./tool_text.ts";

/** How much of the output is looked at, and how much of what a terminal would show of that. */
const INPUT_LENGTH = 4000;
const SHOWN_LENGTH = 1000;

const HAS_CONTROLS = /[\r\x08\x1b]/;
/** Colours and cursor moves, strings such as a window's title or a link, and the short sequences. */
const ESCAPE = /\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b]*(?:\x07|\x1b\\)?|[ -/]*[0-~])/g;
const TO_LINE_START = /\r|\x1b\[[01]?G/;
const CURSOR_UP = /\x1b\[(\d*)[AF]/g;
const BACKSPACED = /[^\x08]\x08/g;

/** A failure's cause is usually printed last, so its summary is the end of the output. */
export function summarizeResult(resultText: string, ok: boolean, length: number): string {
  const text = plainResult(splitSpillNotice(resultText).kept);
  if (ok) {
    const start = text.trimStart();
    // A long progress line is taken to its end, where its last state is, and then some of what follows it.
    const end = lineEnd(start, lineEnd(start, INPUT_LENGTH) + SHOWN_LENGTH);
    return oneLine(asShown(start.slice(0, end)).slice(0, SHOWN_LENGTH), length);
  }
  const { body, notes, exitCode, signal } = splitExitStatus(text);
  const status = signal ? `[killed by signal: ${signal}]` : exitCode ? `[exit code: ${exitCode}]` : "";
  const line = oneLine(
    `${asShown(withoutStreamNotices(body).trimEnd().slice(-INPUT_LENGTH)).slice(-SHOWN_LENGTH)} ${notes} ${status}`,
  );
  return line.length <= length ? line : `…${line.slice(1 - length).replace(/^[\udc00-\udfff]/, "")}`;
}

function lineEnd(text: string, from: number): number {
  const end = text.indexOf("\n", from);
  return end < 0 ? text.length : end;
}

function withoutStreamNotices(body: string): string {
  return (["stdout", "stderr"] as const).reduce((text, stream) => {
    const cut = splitStreamNotice(text, stream);
    return cut ? `${cut.before}\n${cut.after}` : text;
  }, body);
}

/** What a terminal would be left showing: no escape sequences, and only the last state of a line that is redrawn. */
function asShown(output: string): string {
  const text = output.replace(/^\[stderr\]\n/m, "");
  if (!HAS_CONTROLS.test(text)) return text;
  const shown: string[] = [];
  for (const line of text.split("\n")) {
    const up = line.matchAll(CURSOR_UP).reduce((sum, [, lines]) => sum + Number(lines || 1), 0);
    shown.length = Math.max(0, shown.length - up);
    const last = line.split(TO_LINE_START).findLast((state) => state.replace(ESCAPE, "").trim()) ?? "";
    shown.push(last.replace(ESCAPE, "").replace(BACKSPACED, ""));
  }
  return shown.join("\n").trim();
}
