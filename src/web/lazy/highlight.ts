// A worker that finds the syntax of code. The grammars are regular expressions and the code is untrusted, so on the
// page's own thread one bad line could freeze the approval buttons.
import { common, createLowlight } from "lowlight";
import type { HighlightRequest, Span } from "../state/spans.ts";

const lowlight = createLowlight(common);
type Node = ReturnType<typeof lowlight.highlight>["children"][number];

addEventListener("message", ({ data: { code, language } }: MessageEvent<HighlightRequest>) => {
  if (!lowlight.registered(language)) return postMessage(null);
  const lines: Span[][] = [[]];
  function add(node: Node, className?: string): void {
    if (node.type === "element") {
      // The first class names the kind of token, such as `hljs-string`. The innermost token decides the colour.
      for (const child of node.children) add(child, String(node.properties.className).split(",")[0]);
    } else if (node.type === "text") {
      node.value.split("\n").forEach((text, at) => {
        if (at > 0) lines.push([]);
        if (text) lines.at(-1)?.push({ text, className });
      });
    }
  }
  for (const node of lowlight.highlight(language, code).children) add(node);
  postMessage(lines);
});
postMessage("ready");
