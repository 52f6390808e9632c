// Recognises the paths of files in a reply. It goes by their look alone, since asking the bridge about every word would
// cost too much. A link that leads nowhere is worse than a missing one, so what is in doubt is no path.

export interface FileMention {
  path: string;
  line: number | undefined;
}

const MAX_LENGTH = 500;

/** Without a folder, only these make a word a file. Common properties, such as `log`, are left out. */
const EXTENSIONS = new Set(
  ("astro bat c cc cfg cjs cmake conf cpp cs css csv cu dart ex exs gif go gradle h hpp hs htm html ini ipynb java " +
    "jpeg jpg js json jsonc jsonl jsx kt kts less lock lua md mdx mjs mod mts pdf php png proto ps1 py pyi rb rs rst " +
    "sass scala scss sh sql svelte svg swift tex tf toml ts tsv tsx txt vue webp xml yaml yml zig").split(" "),
);
const WHOLE_NAMES = /^(Makefile|Dockerfile|LICENSE|\.(env(\.\w+)?|[a-z]+(ignore|rc)|editorconfig|gitattributes))$/;
const PRODUCTS =
  /^(node|vue|next|nuxt|nest|react|express|three|d3|chart|angular|ember|alpine|solid|highlight|p5)\.js$/i;
const PROPERTY = /^(this|self|res|resp|response|req|request)\.(json|lock|go|html|sql|c|h)$/;
const HOST = /^[\w.-]+\.(com|org|net|io|dev|cn|ai|co|edu|gov)\//;

/** As in `a.ts:12`, `a.ts:12:5`, `a.ts:12-20` and `a.ts#L12-L20`. */
const LINE = String.raw`(?::|#L)(\d{1,9})(?:[:C-]L?\d+){0,3}`;
const PATH_AND_LINE = new RegExp(`^(.+?)(?:${LINE})?$`);

/**
 * Chinese is written without spaces, so in `见src/a.ts和b.ts` only the change of script shows where a path starts and
 * ends. A path therefore ends with its first extension that no ASCII follows, and it has Chinese in it only after a
 * slash, or as its first folder.
 */
const IN_TEXT = new RegExp(
  String.raw`(?<![\w./\\@~+*$%-])(?:(?<!\p{L})\p{sc=Han}{1,8}(?=/(?!\w+/)))?` +
    String.raw`[\w.@~+-]{0,99}(?:/[\p{L}\p{M}\p{N}_.@+/-]{0,300}?)?\.[a-zA-Z]\w{0,11}(?![\w/(@]|[.-]\w)(?:${LINE})?`,
  "gu",
);

export function fileInCode(code: string): FileMention | undefined {
  const file = mentionOf(code);
  if (!file || !/^([a-z]:\\)?[\p{L}\p{M}\p{N}_.@~+/\\[\]()-]+$/iu.test(file.path)) return undefined;
  const [name = "", ...folders] = file.path.split(/[/\\]/).reverse();
  // Brackets are in the folders of some web frameworks. Anywhere else they are code, as in `f(x).json`.
  if (/[[(]/.test(folders.length > 0 ? file.path.replace(/\/[[(]+/g, "") : name)) return undefined;
  if (HOST.test(file.path) || file.path.startsWith("//") || PROPERTY.test(file.path)) return undefined;
  // `Node.js` and `React/Vue.js` are products, but `src/node.js` is a file.
  if (PRODUCTS.test(name) && folders.every((folder) => /^[A-Z]|\.js$/.test(folder))) return undefined;
  const extension = /[^.]\.([a-z][a-z\d]{0,9})$/i.exec(name)?.[1] ?? "";
  const isFile = WHOLE_NAMES.test(name) || EXTENSIONS.has(extension.toLowerCase()) ||
    (folders.length > 0 && /^[a-z][a-z\d]+$/.test(extension));
  return isFile ? file : undefined;
}

/** The author of a link has said that it leads somewhere, so it may have spaces and needs no extension. */
export function fileInLink(target: string): FileMention | undefined {
  const file = mentionOf(target.replace(/^file:\/\/(?=\/)/, "").replace(/#(?!L\d).*/, ""));
  if (!file || /^(?![a-z]:[/\\])[^/]*:|^(\/\/|#|www\.)|\/$|\?/i.test(file.path) || HOST.test(file.path)) {
    return undefined;
  }
  // A bare word is more likely code, as in `calls[0](x)`, or a scheme, as in `tel:12345`.
  if (!/[./]/.test(file.path) && !WHOLE_NAMES.test(file.path)) return undefined;
  try {
    return { ...file, path: decodeURIComponent(file.path) };
  } catch {
    return file; // a percent sign in the name itself
  }
}

/** `text` in pieces, some of which name a file. */
export function splitAtFiles(text: string): { text: string; file?: FileMention }[] {
  const parts = [];
  let done = 0;
  for (const { index, 0: word } of text.matchAll(IN_TEXT)) {
    // In `说明.md` the name's start cannot be told from the words before it.
    const file = /^\.\w[^/]*$/.test(word) && /\p{L}/u.test(text[index - 1] ?? "") ? undefined : fileInCode(word);
    if (!file) continue;
    parts.push({ text: text.slice(done, index) }, { text: word, file });
    done = index + word.length;
  }
  return [...parts, { text: text.slice(done) }];
}

function mentionOf(text: string): FileMention | undefined {
  const [, path, line] = text.length <= MAX_LENGTH && PATH_AND_LINE.exec(text) || [];
  return path ? { path, line: Number(line) || undefined } : undefined;
}
