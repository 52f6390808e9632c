// Installs the pinned DSH, and the Node 24 that it needs, into ./dsh.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { sha256 } from "../../src/runtime/bytes.ts";

const DIR = join(import.meta.dirname, "dsh");
export const NODE = join(DIR, "node_modules/.bin/node");
export const DSH = join(DIR, "node_modules/@deepseek-ai/dsh/lib/bin.js");

export async function installDsh() {
  // Written last, so that an install that was interrupted is done again.
  const stamp = join(DIR, "node_modules/.installed");
  const wanted = `${Deno.build.target} ${sha256(readFileSync(join(DIR, "package-lock.json")))}`;
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === wanted) return;

  console.error("Installing DSH into test/rig/dsh (about 460 MB, once)…");
  const args = ["ci", "--include=optional", "--loglevel=error"];
  const { success } = await new Deno.Command("npm", { args, cwd: DIR, stdin: "null" }).spawn().status;
  if (!success) throw new Error("npm could not install DSH; its output is above.");
  if (!existsSync(NODE)) throw new Error(`No Node 24 was installed for ${Deno.build.target}, and DSH needs one.`);
  writeFileSync(stamp, wanted);
}

if (import.meta.main) await installDsh();
