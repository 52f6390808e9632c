// `deno task dev`: starts a throwaway DSH and the bridge, and prints a pairing code. Its flags are those of `bridge
// serve`.
//
// Its data is in .dev, or in BRIDGE_DEV_DIR. With `--dsh-url` it attaches to that DSH, and installs none.
import { readdirSync } from "node:fs";
import { join, relative } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { parseDirectory } from "../src/cli/flags.ts";
import { run } from "../src/cli/program.ts";
import { runningAdmin } from "../src/daemon/admin/client.ts";
import { SCOPES } from "../src/protocol/constants.ts";
import { messageOf } from "../src/runtime/text.ts";
import { ownDataDir } from "../src/store/data_dir.ts";
import { openDesktop } from "./dsh/desktop/desktop.ts";
import { startDsh } from "./dsh/real_dsh.ts";
import { createExampleProject } from "./example_project.ts";
import { installDsh } from "./install.ts";
import { startModel } from "./model/server.ts";
import { findProgram } from "./system/programs.ts";

/** What a real model needs from the user's environment. The rest is kept from DSH, and so from the agent. */
const MODEL_VARIABLES = /^(DEEPSEEK_\w+|(HTTPS?|NO|ALL)_PROXY|NODE_EXTRA_CA_CERTS)$/i;

const SCRIPTED = `Model: scripted, because DEEPSEEK_API_KEY is not set. It answers "ok", or plays prompts like these:
  !demo                  edits the example project, and fails one of its tests
  !stream 50 20          a reply of 50 pieces, 20 a second
  !approve echo hello    a command that needs your approval
  !ask                   three questions
  !todos                 a todo list`;

const EXAMPLES = ["!demo", "!stream 50 20", "!approve echo hello", "!ask", "!todos"];

const DEV_DIR = parseDirectory(Deno.env.get("BRIDGE_DEV_DIR") || join(import.meta.dirname, "../.dev"));

async function dev() {
  const options = {
    "dsh-url": { type: "string" },
    "data-dir": { type: "string" },
    help: { type: "boolean", short: "h" },
  };
  const { values } = parseArgs({ args: Deno.args, options, strict: false });
  if (values.help) return run(["serve", "--help"]);
  const dataDir = parseDirectory(
    String(values["data-dir"] ?? (Deno.env.get("BRIDGE_DATA_DIR") || join(DEV_DIR, "bridge"))),
  );

  await using parts = new AsyncDisposableStack();
  parts.use(await ownDataDir(DEV_DIR));
  const attaches = values["dsh-url"] !== undefined || Deno.env.get("BRIDGE_DSH_URL");
  const dsh = attaches ? undefined : await startOwnDsh(parts);
  const dshFlags = dsh ? ["--dsh-url", dsh.url] : [];

  let stopped = false;
  const served = run(["serve", "--data-dir", dataDir, ...dshFlags, ...Deno.args]).finally(() => stopped = true);
  // A DSH that is told to stop exits 0.
  dsh?.exited.then(({ code, stderr }) => code && !stopped && console.error(`DSH exited with ${code}.\n${stderr}`));
  const isUp = () => runningAdmin(dataDir).status().then(({ pid }) => pid === Deno.pid, () => false);
  while (!stopped && !await isUp()) await sleep(50);
  if (stopped) return served;
  const canPair = await run(["pair", "--qr", "--data-dir", dataDir]) === 0;
  if (canPair) await printLocalLink(runningAdmin(dataDir), dsh?.isScripted ? EXAMPLES : []);
  const quoted = `'${relative(".", dataDir).replaceAll("'", "'\\''")}'`;
  console.log(`For another code: npx -y deno@${Deno.version.deno} task bridge pair --qr --data-dir ${quoted}`);
  console.log("Ctrl-C stops everything.");
  return await served;
}

async function printLocalLink(admin, examples) {
  const [{ localPort }, { code, audience }] = [await admin.status(), await admin.invite(SCOPES)];
  const query = new URLSearchParams([["c", code], ["a", audience], ...examples.map((text) => ["try", text])]);
  console.log(`Or open the web app on this computer:\n\nhttp://127.0.0.1:${localPort}/#pair?${query}\n`);
}

async function startOwnDsh(parts) {
  await installDsh();
  const isReal = Boolean(Deno.env.get("DEEPSEEK_API_KEY")?.trim());
  const env = Object.fromEntries(Object.entries(Deno.env.toObject()).filter(([name]) => MODEL_VARIABLES.test(name)));
  // The real and the scripted model each get their own DSH home, since their model catalogs differ.
  const dsh = parts.use(
    await startDsh(
      isReal
        ? { root: join(DEV_DIR, "real"), env }
        : { root: join(DEV_DIR, "scripted"), modelUrl: parts.adopt(startModel(), (model) => model.stop()).url },
    ),
  );
  if (findProgram("git") && readdirSync(dsh.project).length === 0) createExampleProject(dsh.project);
  // The apps create sessions only in a workspace.
  const desktop = await openDesktop(dsh.url);
  await desktop.call("workspace.create", { path: dsh.project }).finally(desktop.close);
  console.log(`DSH: ${dsh.url}, working in ${relative(".", dsh.project)}`);
  console.log(isReal ? "Model: the real one, with your DEEPSEEK_API_KEY." : SCRIPTED);
  return Object.assign(dsh, { isScripted: !isReal });
}

Deno.exit(
  await dev().catch((error) => {
    console.error(`error: ${messageOf(error)}`);
    return 1;
  }),
);
