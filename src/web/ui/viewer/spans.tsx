// Draws one line of code or output from its spans.
import type { Span } from "../../state/spans.ts";
import { EscapedText } from "../inline_text.tsx";

/** Characters that would hide a part of the line or reorder it. Wide spaces and emoji are ordinary in a file. */
const MISLEADING = /((?!\t)[\p{Cc}\p{Bidi_Control}\u200b\u2060\u2028\u2029])/u;

export function Spans({ spans }: { spans: Span[] }) {
  return (
    <>
      {spans.map(({ text, className, style }, at) => {
        const content = MISLEADING.test(text) ? <EscapedText text={text} only={MISLEADING} /> : text;
        return className ? <span key={at} class={className} style={style}>{content}</span> : content;
      })}
    </>
  );
}
