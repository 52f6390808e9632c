import { diffLines } from "diff";
import { useMemo } from "preact/hooks";
import { Literal } from "./parts.tsx";

/** Past this many changed lines, all of the old text is shown and then all of the new, which takes no time. */
const MAX_EDITS = 400;

export function Diff({ before, after }: { before: string; after: string }) {
  const changes = useMemo(
    () =>
      diffLines(before, after, { ignoreNewlineAtEof: true, maxEditLength: MAX_EDITS }) ??
        [{ value: before, removed: true, added: false }, { value: after, removed: false, added: true }],
    [before, after],
  );
  return (
    <pre class="diff">
      {changes.filter(({ value }) => value).flatMap(({ value, added, removed }, part) => {
        const Line = added ? "ins" : removed ? "del" : "span";
        return value.replace(/\r?\n$/, "").split(/\r?\n/).map((line, at) => <Line key={`${part} ${at}`}><Literal text={line} /></Line>);
      })}
    </pre>
  );
}
