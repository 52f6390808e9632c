// Installs the pinned DSH and the Node 24 that it needs into dsh/pinned, and for the tests DSH's published schemas.
// It also builds the web app of the first release, whose stored data the tests open with today's.
//
// npm's peer solver does not finish on DSH, so dsh/pinned turns it off and names the peers. It also pins `cordis` and
// its plugins, because DSH exits at start with their newest versions.
import { execFileSync, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

const DIR = join(import.meta.dirname, "dsh/pinned");
export const NODE = join(DIR, "node_modules/.bin/node");
export const DSH = join(DIR, "node_modules/@deepseek-ai/dsh/lib/bin.js");

const SCHEMA_DIR = join(DIR, "node_modules/.schemas");
/** The two packages that hold the Remote API's wire schemas, and where each one's schema module is put. */
export const SCHEMAS = Object.entries({
  "dsh-api-session-controller@0.1.2-alpha.2":
    "X2YSKLSlD8ncitlzSdqzeBV92V4Sa7wEkOB65u32Xy04rovR+vKlqm4TpSGjHUT7Q0U8vOQ6eVlrMmOuJ+nkbw==",
  "dsh-api-workspace-controller@0.1.2-alpha.2":
    "HnKmL4T3ZYJUoedRd+l9wf7mY2w9UK4ZMOmHBJ80+3S0evJJPjmTnRzxdmncWpjuxazAMq62TWfv5l+tSaJQag==",
}).map(([name, sha512]) => ({ spec: `@deepseek-ai/${name}`, sha512, file: join(SCHEMA_DIR, `${name}.mjs`) }));

const FIRST_RELEASE = "c62d2463560c20c609b70db5b06d2b9f5e95c2b0";
/** Missing in a checkout that lacks that commit, such as a shallow clone. */
export const FIRST_WEB_APP = join(DIR, "node_modules/.releases", `${FIRST_RELEASE}.json`);

export async function installDsh() {
  // Written last, so that an install that was interrupted is done again.
  const stamp = join(DIR, "node_modules/.installed");
  const lock = createHash("sha256").update(readFileSync(join(DIR, "package-lock.json"))).digest("base64url");
  const wanted = `${Deno.build.target} ${lock}`;
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === wanted) return;

  console.error("Installing DSH into testkit/dsh/pinned (about 460 MB, once)…");
  const args = ["ci", "--include=optional", "--loglevel=error"];
  const { success } = await new Deno.Command("npm", { args, cwd: DIR, stdin: "null" }).spawn().status;
  if (!success) throw new Error("npm could not install DSH; its output is above.");
  if (!existsSync(NODE)) throw new Error(`No Node 24 was installed for ${Deno.build.target}, and DSH needs one.`);
  writeFileSync(stamp, wanted);
}

/**
 * Call it after `installDsh`, which may empty the folder. The packages are fetched with `npm pack` and not installed,
 * because their dependencies do not resolve.
 */
export function installSchemas() {
  for (const { spec, sha512, file } of SCHEMAS.filter(({ file }) => !existsSync(file))) {
    mkdirSync(SCHEMA_DIR, { recursive: true });
    const cwd = mkdtempSync(join(SCHEMA_DIR, "pack-"));
    const run = (program, ...args) => execFileSync(program, args, { cwd, encoding: "utf8" }).trim();
    try {
      const archive = run("npm", "pack", "--ignore-scripts", "--loglevel=error", spec);
      const digest = createHash("sha512").update(readFileSync(join(cwd, archive))).digest("base64");
      if (digest !== sha512) throw new Error(`${spec} does not have the pinned checksum.`);
      const member = "package/lib/typert.remote-client.js";
      run("tar", "-xzf", archive, member);
      renameSync(join(cwd, member), file);
    } finally {
      rmSync(cwd, { recursive: true });
    }
  }
}

function buildFirstWebApp() {
  if (existsSync(FIRST_WEB_APP)) return;
  const archive = spawnSync("git", ["archive", FIRST_RELEASE], {
    cwd: dirname(import.meta.dirname),
    maxBuffer: 2 ** 26,
  });
  if (archive.status !== 0) return console.error("This checkout lacks the first release, so a test of it is skipped.");
  const cwd = mkdtempSync(join(tmpdir(), "bridge-release-"));
  try {
    execFileSync("tar", ["-x"], { cwd, input: archive.stdout });
    execFileSync(Deno.execPath(), ["run", "-A", "src/cli/web_build.ts"], { cwd });
    mkdirSync(dirname(FIRST_WEB_APP), { recursive: true });
    writeFileSync(FIRST_WEB_APP, readFileSync(join(cwd, "dist/web.json")));
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

if (import.meta.main) {
  await installDsh();
  installSchemas();
  // The bundler is fetched on its first use, which must not be in a test.
  await (await import("../src/cli/web_build.ts")).buildWebApp();
  buildFirstWebApp();
}
