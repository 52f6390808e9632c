// Draws lines of a command's output, in their colours.
import { useMemo } from "preact/hooks";
import { type Range, withMatches } from "../../state/spans.ts";
import { spansOf, type TerminalLine } from "../../state/terminal.ts";
import { Spans } from "./spans.tsx";
import type { Marks } from "./viewer.tsx";

interface Props extends Marks {
  lines: TerminalLine[];
  range?: Range;
}

export function TerminalLines({ lines, range: [start, end] = [0, lines.length], pattern, current }: Props) {
  // A scroll redraws the list, and must not work out again the lines that stay.
  return useMemo(() => (
    <>
      {lines.slice(start, end).map((line, at) => (
        <div key={at} class={`terminal-line ${start + at === current ? "current" : ""}`} data-at={start + at}>
          <Spans spans={withMatches(spansOf(line), pattern)} />
        </div>
      ))}
    </>
  ), [lines, start, end, pattern, current]);
}
