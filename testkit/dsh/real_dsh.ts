// Starts the real `dsh web` on loopback, with a home of its own.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DSH, NODE } from "../install.ts";
import { start } from "../system/process.ts";

/** Whichever Flash a release has as its default has to take images, which older catalogs do not allow. */
export const SCRIPTED_MODELS = [
  { id: "deepseek-v4-flash", name: "Flash", inputModalities: ["text", "image"] },
  { id: "deepseek-v4-pro", name: "Pro" },
  { id: "deepseek-flash", name: "Newer Flash", inputModalities: ["text", "image"] },
];

// A patch and not settings.yaml, which newer releases import only after they have started. JSON is valid YAML.
const SCRIPTED_PATCH = [{
  id: "llm-deepseek",
  config: { models: SCRIPTED_MODELS, retryPolicy: { mode: "normal", backoff: { initialDelayMs: 20, maxDelayMs: 50 } } },
}];

/** Web search has an address of its own, and releases that honour a proxy get a 404 for any other service. */
const scriptedEnv = (modelUrl) => ({
  DEEPSEEK_API_KEY: "scripted",
  DEEPSEEK_BASE_URL: modelUrl,
  DEEPSEEK_SEARCH_BASE_URL: modelUrl,
  HTTPS_PROXY: modelUrl,
  NO_PROXY: "127.0.0.1",
});

/** The tests start DSH many times, and Node then takes a fifth less time for each start. */
const COMPILE_CACHE = join(import.meta.dirname, "pinned/node_modules/.cache/node");

/** If whoever started DSH is killed, DSH must not live on: the next run would put a second one on its unlocked home. */
const DIE_WITH_PARENT =
  `data:text/javascript,setInterval(() => { try { process.kill(${Deno.pid}, 0) } catch { process.kill(process.pid) } }, 200).unref()`;

/**
 * Everything that DSH writes goes under `root`; the same root and port restart it. `modelUrl` is the scripted
 * model's, and without it `env` has to bring a key. `patch` is an overlay file for `dsh web --patch`.
 * `command` is an installed DSH to run in place of the pinned one. From 0.1.2, `url` carries a token.
 */
export async function startDsh({ root, modelUrl, port = 0, env = {}, patch, command }) {
  const [home, project, dshHome, tmp] = ["home", "home/project", "dsh", "tmp"].map((dir) => join(root, dir));
  for (const dir of [project, dshHome, tmp]) mkdirSync(dir, { recursive: true });
  if (modelUrl) writeFileSync(join(dshHome, "cordis.patch.yml"), JSON.stringify(SCRIPTED_PATCH));

  const flags = [...patch ? ["--patch", patch] : [], "--no-open", "--host", "127.0.0.1", "--port", String(port)];
  const [program, ...args] = command ? [command] : [NODE, "--import", DIE_WITH_PARENT, DSH];
  const dsh = start(program, [...args, "web", ...flags], {
    cwd: project,
    clearEnv: true,
    env: {
      PATH: Deno.env.get("PATH"),
      HOME: home,
      TMPDIR: tmp,
      DSH_HOME: dshHome,
      DSH_TELEMETRY_DISABLED: "1",
      NODE_COMPILE_CACHE: COMPILE_CACHE,
      ...modelUrl && scriptedEnv(modelUrl),
      ...env,
    },
  });
  const [, url] = await dsh.printed(/^dsh web: (http\S+)\s/m);
  return { ...dsh, url, port: Number(new URL(url).port), home, project };
}
