// Footnotes. They are numbered in the order of their first marks, and listed at the end of the reply. The URL's
// fragment is the app's route, so a mark and its note lead to each other without one, and without ids that could clash.
import { type ComponentChildren, createContext } from "preact";
import { useContext, useMemo } from "preact/hooks";
import { replyTexts } from "../text/reply_texts.ts";

export interface FoundFootnotes {
  /** The label of each mark, in the order of the text. */
  marks: string[];
  notes: { label: string; content: ComponentChildren }[];
}

const Numbers = createContext(new Map<string, number>());

export function Footnotes({ marks, notes, children }: FoundFootnotes & { children: ComponentChildren }) {
  const byLabel = new Map(notes.toReversed().map(({ label, content }) => [label, content]));
  const marked = new Set(marks.filter((label) => byLabel.has(label)));
  // A note that has no mark is listed too, so that no part of a reply is hidden.
  const labels = [...new Set([...marked, ...notes.map(({ label }) => label)])];
  const numbers = useMemo(() => new Map(labels.map((label, at) => [label, at + 1])), [labels.join(" ")]);
  return (
    <Numbers.Provider value={numbers}>
      {children}
      {labels.length > 0 && (
        <ol class="footnotes">
          {labels.map((label, at) => (
            <li key={label} data-note={at + 1} tabIndex={-1}>
              {byLabel.get(label)}
              {marked.has(label) && (
                <a {...jumpTo(`[data-mark="${at + 1}"]`)} aria-label={replyTexts().backToMark(at + 1)}>
                  &#x21A9;&#xFE0E;
                </a>
              )}
            </li>
          ))}
        </ol>
      )}
    </Numbers.Provider>
  );
}

export function FootnoteLink({ label, raw }: { label: string; raw: string }) {
  const number = useContext(Numbers).get(label);
  if (!number) return <>{raw}</>;
  return (
    <sup>
      <a {...jumpTo(`[data-note="${number}"]`)} data-mark={number} aria-label={replyTexts().footnote(number)}>
        {number}
      </a>
    </sup>
  );
}

/** The props of a link to another element of the same reply. */
function jumpTo(selector: string) {
  function onClick({ currentTarget }: Event) {
    const target = (currentTarget as Element).closest(".markdown")?.querySelector<HTMLElement>(selector);
    target?.focus();
  }
  const onKeyDown = (event: KeyboardEvent) => event.key === "Enter" && onClick(event);
  return { role: "link" as const, tabIndex: 0, onClick, onKeyDown };
}
