// Builds the web app from src/web: for `deno task build`, and on the first visit to a bridge that runs from source.
import { Buffer } from "node:buffer";
import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import type { WebFiles } from "../net/web_app.ts";
import { sha256 } from "../runtime/bytes.ts";

const WEB = fileURLToPath(new URL("../web", import.meta.url));
/** The entry point of each script. The page starts with `app.js`, and fetches each of the others when it needs it. */
const SCRIPTS = {
  "app.js": "main.tsx",
  "scan.js": "lazy/scan.ts",
  "math.js": "lazy/math.ts",
  "highlight.js": "lazy/highlight.ts",
};
const STYLES = [
  "base",
  "controls",
  "overlays",
  "sessions",
  "chat",
  "markdown",
  "code",
  "tools",
  "project",
  "composer",
  "steering",
  "cards",
];

export async function buildWebApp(): Promise<WebFiles> {
  // One bundle runs alone first. On a new machine it installs esbuild, and two installs at once can fail.
  const worker = await bundle("worker/worker.ts");
  const scripts = Object.entries(SCRIPTS).map(async ([name, entry]) => [name, pack(await bundle(entry))]);
  const files: WebFiles = Object.fromEntries(await Promise.all(scripts));
  const styles = await Promise.all(STYLES.map((name) => readFile(join(WEB, "styles", `${name}.css`))));
  files["app.css"] = pack(Buffer.concat(styles));
  for (const name of (await readdir(join(WEB, "static"))).sort()) {
    files[name] = pack(await readFile(join(WEB, "static", name)));
  }
  // A browser reinstalls the service worker, and so fetches new files, only if the worker's bytes have changed. So the
  // worker starts with a hash of the other files.
  return { ...files, "sw.js": pack(`const BUILD = "${sha256(JSON.stringify(files))}";\n{${worker}}`) };
}

async function bundle(entry: string): Promise<string> {
  const args = ["bundle", "--quiet", "--minify", "--platform=browser", entry];
  const { success, stdout, stderr } = await new Deno.Command(Deno.execPath(), { args, cwd: WEB }).output();
  if (!success) throw new Error(`Cannot build the web app: ${Buffer.from(stderr)}`);
  return Buffer.from(stdout).toString();
}

function pack(data: string | Buffer): string {
  return gzipSync(data, { level: 9 }).toString("base64");
}

if (import.meta.main) {
  const output = join(WEB, "../../dist/web.json");
  await mkdir(dirname(output), { recursive: true });
  await writeFile(output, JSON.stringify(await buildWebApp()));
}
