// The entry point when `bridge` runs from source. The commands are defined in src/cli/program.ts.
import { run } from "./src/cli/program.ts";

Deno.exit(await run(Deno.args));
