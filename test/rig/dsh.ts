// Starts the real `dsh web` on loopback, with a home of its own.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DSH, NODE } from "./install.ts";
import { start } from "./process.ts";

// JSON is valid YAML. No default model takes images, so the scripted catalog gets one that does.
const SCRIPTED_SETTINGS = {
  "llm-deepseek": {
    models: [
      { id: "deepseek-v4-flash", name: "Flash", inputModalities: ["text", "image"] },
      { id: "deepseek-v4-pro", name: "Pro" },
    ],
    retryPolicy: { mode: "normal", backoff: { initialDelayMs: 20, maxDelayMs: 50 } },
  },
};

/** If whoever started DSH is killed, DSH must not live on: the next run would put a second one on its unlocked home. */
const DIE_WITH_PARENT =
  `data:text/javascript,setInterval(() => { try { process.kill(${Deno.pid}, 0) } catch { process.kill(process.pid) } }, 200).unref()`;

/**
 * Everything that DSH writes goes under `root`; the same root and port restart it. `modelUrl` is the scripted
 * model's, and without it `env` has to bring a key. `patch` is an overlay file for `dsh web --patch`.
 */
export async function startDsh({ root, modelUrl, port = 0, env = {}, patch }) {
  const [home, project, dshHome, tmp] = ["home", "home/project", "dsh", "tmp"].map((dir) => join(root, dir));
  for (const dir of [project, dshHome, tmp]) mkdirSync(dir, { recursive: true });
  if (modelUrl) writeFileSync(join(dshHome, "settings.yaml"), JSON.stringify(SCRIPTED_SETTINGS));

  const flags = [...patch ? ["--patch", patch] : [], "--no-open", "--host", "127.0.0.1", "--port", String(port)];
  const dsh = start(NODE, ["--import", DIE_WITH_PARENT, DSH, "web", ...flags], {
    cwd: project,
    clearEnv: true,
    env: {
      PATH: Deno.env.get("PATH"),
      HOME: home,
      TMPDIR: tmp,
      DSH_HOME: dshHome,
      DSH_TELEMETRY_DISABLED: "1",
      // The search address keeps the web search tool on loopback too.
      ...modelUrl && { DEEPSEEK_API_KEY: "scripted", DEEPSEEK_BASE_URL: modelUrl, DEEPSEEK_SEARCH_BASE_URL: modelUrl },
      ...env,
    },
  });
  const [, url] = await dsh.printed(/^dsh web: (http\S+)\s/m);
  return { ...dsh, url, port: Number(new URL(url).port), home, project };
}
