// `deno task build`: bundles the whole program, with the web app inside it, into dist/bridge.js.
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { buildWebApp } from "../src/cli/web_build.ts";

const BUNDLE = "dist/bridge.js";

mkdirSync("dist", { recursive: true });
writeFileSync("dist/web.json", JSON.stringify(await buildWebApp()));
const bundle = ["bundle", "--quiet", "--minify", "--output", BUNDLE, "src/cli/bundle_main.ts"];
execFileSync(Deno.execPath(), bundle, { stdio: "inherit" });

// V8 keeps the source in memory, at two bytes a character if even one is not Latin-1. The bundler escapes such
// characters in strings, but not in regular expressions.
const escape = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
writeFileSync(BUNDLE, readFileSync(BUNDLE, "utf8").replace(/[\u0080-\uffff]/g, escape));
