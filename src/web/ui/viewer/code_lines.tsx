// Draws lines of a file or a diff, with their numbers, syntax colour and changed words.
import type { ComponentChildren } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import type { DiffLine } from "../../../protocol/diffs.ts";
import { changedWords, colorLines, counterpartOf, syntaxOf } from "../../state/code_marks.ts";
import { type Range, withMatches, withRanges } from "../../state/spans.ts";
import { t } from "../../text/text.ts";
import { Spans } from "./spans.tsx";
import type { Marks } from "./viewer.tsx";

const TAGS = { added: "ins", removed: "del", context: "span", header: "span" } as const;

interface Props extends Marks {
  lines: DiffLine[];
  range?: Range;
  language: string;
  /** Makes the lines that have a number respond to a tap. */
  onTap?: ((line: DiffLine) => void) | undefined;
  /** What to show under a line. */
  below?: (line: DiffLine) => ComponentChildren;
}

export function CodeLines(props: Props) {
  const { lines, range: [start, end] = [0, lines.length], language, pattern, current, onTap, below } = props;
  const [colorings, setColorings] = useState(0);
  useEffect(() => {
    let isShown = true;
    colorLines(lines, [start, end], { language, isWanted: () => isShown })
      .then((hasFound) => hasFound && isShown && setColorings((count) => count + 1));
    return () => void (isShown = false);
  }, [lines, start, end]);
  // A scroll redraws the list, and must not work out again the lines that stay.
  const contents = useMemo(
    () => lines.slice(start, end).map((_, at) => contentOf(lines, start + at, pattern)),
    [lines, start, end, pattern, colorings],
  );
  return (
    <>
      {lines.slice(start, end).map((line, at) => {
        const number = line.kind === "removed" ? line.old : line.new;
        const tap = onTap && number !== undefined && {
          role: "button" as const,
          tabIndex: 0,
          // A drag that selects text ends in a click too.
          onClick: () => getSelection()?.isCollapsed !== false && onTap(line),
          onKeyDown: (event: KeyboardEvent) => event.key === "Enter" && (event.preventDefault(), onTap(line)),
        };
        return (
          <div key={at} data-at={start + at}>
            <div class={`code-line ${line.kind} ${start + at === current ? "current" : ""}`} {...tap}>
              <span class="number">{number}</span>
              {contents[at]}
            </div>
            {line.noNewline && <small class="line-note">{t.noLineBreak}</small>}
            {below?.(line)}
          </div>
        );
      })}
    </>
  );
}

function contentOf(lines: DiffLine[], at: number, pattern: RegExp | undefined) {
  const [line, counterpart] = [lines[at] as DiffLine, counterpartOf(lines, at)];
  const spans = counterpart ? withRanges(syntaxOf(line), changedWords(line, counterpart), "changed") : syntaxOf(line);
  // The CR of a CRLF is pointed out only where it is part of the change.
  const lineEnd = line.text.endsWith("\r") && counterpart?.text.endsWith("\r") === false ? [{ text: "\r" }] : [];
  const Tag = TAGS[line.kind];
  return (
    <Tag class="text">
      <Spans spans={[...withMatches(spans, pattern), ...lineEnd]} />
      {line.truncated && <small>{` ${t.viewer.lineTruncated}`}</small>}
    </Tag>
  );
}
