// What `deno task build` bundles: main.ts, with the web app inside.
import files from "../../dist/web.json" with { type: "json" };
import { run } from "./program.ts";

Deno.exit(await run(Deno.args, () => Promise.resolve(files)));
