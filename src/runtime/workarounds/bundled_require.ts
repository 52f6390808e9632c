// Lets CommonJS packages load Node's modules from a minified bundle. `deno bundle` rewrites the bundler's stub for
// `require` to do that, but misses the stub if the minifier happens to put a `$` in its name. The stub then falls back
// on a global. Import this before anything else.
import { createRequire } from "node:module";

Object.assign(globalThis, { require: createRequire(import.meta.url) });
