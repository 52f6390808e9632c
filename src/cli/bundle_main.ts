// The entry point that `deno task build` bundles. It does what main.ts does, with the built web app embedded.
import "../runtime/workarounds/bundled_require.ts";
import files from "../../dist/web.json" with { type: "json" };
import { run } from "./program.ts";

Deno.exit(await run(Deno.args, () => Promise.resolve(files)));
