// Shows a change to a file line by line, down to the line breaks.
import { diffLines } from "diff";
import { useMemo } from "preact/hooks";
import { t } from "../text/text.ts";
import { EscapedText } from "./inline_text.tsx";

/** Diffing gets slow past this many changed lines. All of the old text is then shown, followed by all of the new. */
const MAX_EDITS = 400;
/** Unchanged lines that are shown on each side of a change. */
const CONTEXT_LINES = 3;

export function Diff({ before, after }: { before: string; after: string }) {
  const changes = useMemo(
    () =>
      diffLines(before, after, { maxEditLength: MAX_EDITS }) ??
        [{ value: before, removed: true, added: false }, { value: after, removed: false, added: true }],
    [before, after],
  );
  // A missing last line break, or the CR of a CRLF, is pointed out only where the line ends differ.
  const showsLastBreak = Boolean(before && after) && before.endsWith("\n") !== after.endsWith("\n");
  const lineBreak = [before, after].some((text) => /(^|[^\r])\n/.test(text)) ? /\n/ : /\r\n/;
  return (
    <pre class="diff">
      {changes.filter(({ value }) => value).flatMap(({ value, added, removed }, part, parts) => {
        const Line = added ? "ins" : removed ? "del" : "span";
        const lines = value.split(lineBreak);
        const lacksBreak = lines.at(-1) !== "";
        const shown = lines.slice(0, lacksBreak ? undefined : -1).map((line, at) => <Line key={`${part} ${at}`}><EscapedText text={line} /></Line>);
        const from = part > 0 ? CONTEXT_LINES : 0;
        const count = shown.length - from - (part < parts.length - 1 ? CONTEXT_LINES : 0);
        if (Line === "span" && count > 1) shown.splice(from, count, <small key={`${part} gap`}>{t.unchangedLines(count)}</small>);
        return [...shown, lacksBreak && showsLastBreak && <small key={part}>{t.noLineBreak}</small>];
      })}
    </pre>
  );
}

/** The input of `apply_patch`, which is a diff already. */
export function Patch({ text }: { text: string }) {
  return (
    <pre class="diff">
      {text.trimEnd().split(/\r?\n/).map((line, at) => {
        const Line = line.startsWith("+") ? "ins" : line.startsWith("-") ? "del" : line.startsWith("***") ? "b" : "span";
        return <Line key={at}><EscapedText text={line.replace(/^[-+ ]/, "")} /></Line>;
      })}
    </pre>
  );
}
