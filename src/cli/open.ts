// `bridge open`: opens DSH's own web page in the default browser.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { runningAdmin } from "../daemon/admin/client.ts";

const OPENERS: Partial<Record<typeof Deno.build.os, string[]>> = {
  darwin: ["open"],
  windows: ["rundll32", "url.dll,FileProtocolHandler"],
};
/** An opener that fails exits at once, but one that succeeds may run for as long as the browser does. */
const FAILURE_WAIT_MS = 2000;

/** The page's URL holds the login token, so it goes to the browser and is not printed. */
export async function open({ dataDir }: { dataDir: string }): Promise<void> {
  const url = await runningAdmin(dataDir).pageUrl();
  const { origin } = new URL(url);
  const [program = "xdg-open", ...args] = OPENERS[Deno.build.os] ?? [];
  const opener = spawn(program, [...args, url], { detached: true, stdio: "ignore" });
  const [code] = await Promise.race([once(opener, "exit").catch(() => [1]), sleep(FAILURE_WAIT_MS, [0])]);
  if (code !== 0) throw new Error(`\`${program}\` could not open a browser. DSH is at ${origin}.`);
  console.log(`Opened ${origin}.`);
}
