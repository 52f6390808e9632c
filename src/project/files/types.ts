// The media type of a file, by its name. Apps choose a viewer by it, so whatever a viewer could run, such as HTML or
// SVG, is plain text.

const OFFICE = "application/vnd.openxmlformats-officedocument";
const PLAIN_NAMES = "makefile dockerfile gemfile podfile procfile rakefile justfile license readme changelog".split(
  " ",
);
const PLAIN_EXTENSIONS = `
  txt text log md markdown mdx rst adoc tex bib diff patch tsv jsonl ndjson jsonc json5 ipynb
  html htm xhtml svg xml css scss sass less vue svelte astro js jsx mjs cjs ts tsx mts cts
  c h cc cpp cxx hpp m mm cs java kt kts scala groovy gradle swift go rs zig dart py pyi rb php pl lua r jl ex exs hs
  sh bash zsh fish ps1 bat cmd sql graphql proto tf nix cmake mk
  yaml yml toml ini cfg conf properties env lock mod sum plist strings xcstrings xcconfig entitlements
  gitignore gitattributes gitmodules dockerignore editorconfig npmrc
`.trim().split(/\s+/);

const TYPES = new Map([
  ...PLAIN_EXTENSIONS.map((extension) => [extension, "text/plain"] as const),
  ...Object.entries({
    png: "image/png",
    jpg: "image/jpeg",
    jpeg: "image/jpeg",
    gif: "image/gif",
    webp: "image/webp",
    csv: "text/csv",
    json: "application/json",
    pdf: "application/pdf",
    zip: "application/zip",
    docx: `${OFFICE}.wordprocessingml.document`,
    xlsx: `${OFFICE}.spreadsheetml.sheet`,
    pptx: `${OFFICE}.presentationml.presentation`,
  }),
]);

export function mediaTypeOf(name: string): string {
  const lower = name.toLowerCase();
  const dot = lower.lastIndexOf(".");
  const type = dot < 0 ? PLAIN_NAMES.includes(lower) && "text/plain" : TYPES.get(lower.slice(dot + 1));
  return type || "application/octet-stream";
}
