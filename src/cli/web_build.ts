// Builds the web app from src/web: for `deno task build`, and on the first visit to a bridge that runs from source.
import { Buffer } from "node:buffer";
import { mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import type { WebFiles } from "../net/web_app.ts";
import { sha256 } from "../runtime/bytes.ts";

const WEB = fileURLToPath(new URL("../web", import.meta.url));
/** The entry point of each script that the page fetches only when it needs it. */
const LAZY_SCRIPTS = {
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
  "computers",
];

export async function buildWebApp(): Promise<WebFiles> {
  // One bundle runs alone first. On a new machine it installs esbuild, and two installs at once can fail.
  const worker = await bundle("worker/worker.ts");
  const lazy = Object.entries(LAZY_SCRIPTS).map(async ([name, entry]) => [name, await bundle(entry)] as const);
  const [app, pushWorker, ...others] = await Promise.all([bundleApp(), bundle("worker/notifications.ts"), ...lazy]);
  const files: WebFiles = Object.fromEntries([...app, ...others].map(([name, code]) => [name, pack(code)]));
  const styles = await Promise.all(STYLES.map((name) => readFile(join(WEB, "styles", `${name}.css`))));
  files["app.css"] = pack(Buffer.concat(styles));
  for (const name of (await readdir(join(WEB, "static"))).sort()) {
    files[name] = pack(await readFile(join(WEB, "static", name)));
  }
  // Without this link a browser would learn of the shared scripts only from `app.js`, a round trip later.
  const shared = [...app.keys()].filter((name) => name.startsWith("chunk-") && app.get("app.js")?.includes(name));
  const links = shared.map((name) => `<link rel="modulepreload" href="/${name}">`).join("");
  const build = sha256(JSON.stringify(files));
  const head = `<meta name="build" content="${build}">${links}`;
  files["index.html"] = pack((await readFile(join(WEB, "static/index.html"), "utf8")).replace("</head>", `${head}$&`));
  const scripts = [...app.keys(), ...Object.keys(LAZY_SCRIPTS)].map((name) => `/${name}`);
  const constants = `const BUILD = "${build}", SCRIPTS = ${JSON.stringify(scripts)};`;
  // A browser reinstalls the service worker, and so fetches new files, only if the worker's bytes have changed. So the
  // worker starts with a hash of the other files.
  const workers = { "sw.js": pack(`${constants}\n{${worker}}`), "push.js": pack(pushWorker) };
  return { ...files, ...workers, "build.txt": pack(build) };
}

/** By name: `app.js`, the screens that it imports later, and the code that they share. */
async function bundleApp(): Promise<Map<string, string>> {
  const folder = await mkdtemp(join(tmpdir(), "bridge-web-"));
  try {
    await bundle("main.tsx", ["--code-splitting", `--outdir=${folder}`]);
    const read = async (name: string) =>
      [name.replace(/^main\./, "app."), await readFile(join(folder, name), "utf8")] as const;
    return new Map(await Promise.all((await readdir(folder)).sort().map(read)));
  } finally {
    await rm(folder, { recursive: true });
  }
}

async function bundle(entry: string, flags: string[] = []): Promise<string> {
  const args = ["bundle", "--quiet", "--minify", "--platform=browser", ...flags, entry];
  const { success, stdout, stderr } = await new Deno.Command(Deno.execPath(), { args, cwd: WEB }).output();
  if (!success) throw new Error(`Cannot build the web app: ${Buffer.from(stderr)}`);
  return Buffer.from(stdout).toString();
}

function pack(data: string | Buffer): string {
  return gzipSync(data, { level: 9 }).toString("base64");
}
