// Turns a command's output into the lines that a terminal would be left showing: in colour, and with only the last
// state of each progress bar. It follows the escape sequences that programs use for that, and drops all others.
// deno-lint-ignore-file no-control-regex
import Anser from "anser";
import { truncateText } from "../../runtime/text.ts";
import type { Span } from "./spans.ts";

/** Laying out one huge line would freeze the page, so a longer line is continued in the next. */
const MAX_LINE_LENGTH = 2000;
/** How many colour codes a line takes over from those above it. */
const MAX_CARRIED_CODES = 8;

const COLOR = /\x1b\[[\d;]{0,64}m/g;
/** Any sequence but a colour, such as a window title or a link, and any control character but a tab. */
const NOT_SHOWN =
  /(?!\x1b\[[\d;]{0,64}m)(?:\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)?|\x1b[ -/]*[0-~]|[\0-\x08\x0b-\x1f\x7f])/g;
const CURSOR_UP = /\x1b\[(\d*)[AF]/g;
/** Each of these takes the cursor back to the start of its line. */
const LINE_START = /\r|\x1b\[[01]?G|\x1b\[\d*F|\x08+/;

export interface TerminalLine {
  /** Without any escape sequence. */
  text: string;
  /** The same with its colour codes, after those that were still in force from earlier lines. */
  colored: string;
  /** It is the rest of the line above, which was too long. */
  isContinued?: true;
}

/** `lines`, followed by those of `output`. */
export function appendOutput(lines: TerminalLine[], output: string): TerminalLine[] {
  const result = [...lines];
  for (const raw of output ? output.replace(/\n$/, "").split("\n") : []) {
    const up = [...raw.matchAll(CURSOR_UP)].reduce((sum, [, count]) => sum + Number(count || 1), 0);
    result.length = Math.max(0, result.length - up);
    const states = raw.split(LINE_START).map((state) => state.replace(NOT_SHOWN, ""));
    const lastAt = Math.max(0, states.findLastIndex((state) => state.replace(COLOR, "").trim()));
    // The overwritten states are gone, but their colours stay in force.
    const colored = states.map((state, at) => at === lastAt ? state : codesIn(state)).join("");
    for (let rest = colored, isFirst = true; rest || isFirst; isFirst = false) {
      const part = rest.length > MAX_LINE_LENGTH
        ? truncateText(rest, MAX_LINE_LENGTH).replace(/\x1b[[\d;]*$/, "")
        : rest;
      const carried = codesIn(result.at(-1)?.colored ?? "");
      result.push({ text: part.replace(COLOR, ""), colored: carried + part, ...!isFirst && { isContinued: true } });
      rest = rest.slice(part.length);
    }
  }
  return result;
}

export function plainText(lines: TerminalLine[]): string {
  return lines.map(({ text, isContinued }, at) => at === 0 || isContinued ? text : `\n${text}`).join("");
}

/** The colours are custom properties, which the style sheet adjusts until they can be read in either theme. */
export function spansOf({ text, colored }: TerminalLine): Span[] {
  if (colored === text) return [{ text }];
  const parts = Anser.ansiToJson(colored, { remove_empty: true });
  return parts.map(({ content, fg, bg, decorations }) => ({
    text: content,
    className: [fg && "ansi-fg", bg && "ansi-bg", ...decorations.map((name) => `ansi-${name}`)].filter(Boolean)
      .join(" "),
    style: { "--fg": fg, "--bg": bg },
  }));
}

/** The colour codes that are still in force at the end of `colored`. */
function codesIn(colored: string): string {
  const codes = colored.match(COLOR) ?? [];
  return codes.slice(codes.findLastIndex((code) => /\[0*m/.test(code)) + 1).slice(-MAX_CARRIED_CODES).join("");
}
