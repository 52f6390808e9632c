// Typesets a formula as MathML elements. It is bundled apart from the app, and fetched when a reply first has one.
import DOMPurify from "dompurify";
import temmlStyles from "temml/dist/Temml-Local.css" with { type: "text" };
import { mathmlOf } from "../markdown/tex.ts";

const SANITIZE_OPTIONS = {
  USE_PROFILES: { mathMl: true },
  ADD_TAGS: ["span"],
  ADD_ATTR: ["class", "form", "linebreak"],
  FORBID_ATTR: ["href", "id", "style"],
  RETURN_DOM_FRAGMENT: true as const,
};
const ALLOWED_STYLE =
  /^(border|padding|font|margin-left|math-|(background-)?color$|display$|width$|height$|text-align$|justify-content$)/;

// The content security policy allows no font and no style element, but it does allow styles that a script sets.
const sheet = new CSSStyleSheet();
sheet.replaceSync(temmlStyles.replace(/@font-face\s*\{[^}]*\}/g, ""));
document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];

export function typeset(tex: string, isDisplay: boolean): DocumentFragment | undefined {
  // Even parsing a style attribute breaks the policy, so it goes through the parser under another name.
  const markup = mathmlOf(tex, isDisplay)?.replaceAll(' style="', ' data-style="');
  if (!markup) return undefined;
  const fragment = DOMPurify.sanitize(markup, SANITIZE_OPTIONS) as DocumentFragment;
  for (const element of fragment.querySelectorAll<MathMLElement>("[data-style]")) {
    for (const declaration of String(element.dataset.style).split(";")) {
      const [name = "", value = ""] = declaration.split(":").map((part) => part.trim());
      if (ALLOWED_STYLE.test(name)) element.style.setProperty(name, value);
    }
    delete element.dataset.style;
  }
  return fragment;
}
