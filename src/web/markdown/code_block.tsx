// A block of code in a reply, with its language, a button that copies it, and syntax colour.
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { highlight, languageOf } from "../state/highlight.ts";
import type { Span } from "../state/spans.ts";
import { t } from "../text/text.ts";
import { useIsNear } from "../ui/visibility.tsx";

const COPIED_MS = 1500;
/** Each coloured word is an element, and many thousands make the page stutter. The rest of a block stays plain. */
const MAX_COLOURED_LENGTH = 30_000;
/** The time between two colourings of a block that is growing. A long block costs more, and waits longer. */
const PAUSE_MS = 150;

interface Coloured {
  code: string;
  language: string;
  lines: Span[][];
}

export function CodeBlock({ code, language }: { code: string; language: string }) {
  const pre = useRef<HTMLPreElement>(null);
  const [isCopied, setCopied] = useState(false);
  const coloured = useColours(code.slice(0, MAX_COLOURED_LENGTH), languageOf(language), useIsNear(pre));
  const lineCount = coloured ? linesInCommon(coloured, code) : 0;
  const [spans, length] = useMemo(() => {
    const spans = coloured?.lines.slice(0, lineCount).flatMap((line, at) => at ? [{ text: "\n" }, ...line] : line) ??
      [];
    const elements = spans.map(({ text, className }: Span, at) =>
      className ? <span key={at} class={className}>{text}</span> : text
    );
    return [<span key="coloured">{elements}</span>, spans.reduce((sum, { text }) => sum + text.length, 0)] as const;
  }, [coloured, lineCount]);

  async function copy() {
    await navigator.clipboard.writeText(code);
    setCopied(true);
    setTimeout(() => setCopied(false), COPIED_MS);
  }

  return (
    <div class="code">
      <div>
        <span class="line">{language}</span>
        <button type="button" onClick={copy}>{isCopied ? t.copied : t.copy}</button>
      </div>
      <pre ref={pre} tabIndex={0}><code>{spans}{code.slice(length)}</code></pre>
    </div>
  );
}

/**
 * The colours are of the code as it was a moment ago. They stay on the lines that it still starts with, or a streaming
 * block would flicker. The last line can also get shorter, when its backticks turn out to be the closing fence.
 */
function linesInCommon({ code: earlier, lines }: Coloured, code: string): number {
  if (code.startsWith(earlier)) return lines.length;
  return code.startsWith(earlier.slice(0, earlier.lastIndexOf("\n"))) ? lines.length - 1 : 0;
}

/** A block has one request at a time, and the next is for its newest code, so that streaming builds up no backlog. */
function useColours(code: string, language: string, isNear: boolean): Coloured | undefined {
  const [coloured, setColoured] = useState<Coloured>();
  const [isBusy, setBusy] = useState(false);
  const state = useRef({ isWanted: false, failedLanguage: "" }).current;
  useEffect(() => {
    state.isWanted = isNear;
    // A failure is not tried again with every token, but only once the block has been out of view.
    state.failedLanguage = "";
    return () => void (state.isWanted = false);
  }, [isNear]);
  useEffect(() => {
    const isCurrent = coloured?.code === code && coloured.language === language;
    if (isBusy || isCurrent || !isNear || language === state.failedLanguage) return;
    setBusy(true);
    highlight(code, language, () => state.isWanted).then((lines) => {
      if (lines) setColoured({ code, language, lines });
      else if (state.isWanted) state.failedLanguage = language;
      setTimeout(() => setBusy(false), PAUSE_MS + code.length / 50);
    });
  }, [code, language, isNear, isBusy]);
  return coloured;
}
