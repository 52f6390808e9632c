// Tells whether DSH's Node is too old for it. DSH's package names no Node version, so npm installs it on any, and it
// then fails with an error about something else.
import { dirname, join } from "node:path";
import type { Problem } from "../../runtime/problem.ts";
import { findProgram } from "../../runtime/programs.ts";

type Env = Record<string, string>;

interface Node {
  /** As in "20.20.2". */
  version: string;
  path?: string;
}

const ANSWER_WAIT_MS = 5000;
/** Node ends the report of an uncaught error with this. */
const CRASH_TRAILER = /\bNode\.js v(\d+\.\d+\.\d+)/;
const ADVICE = "Install Node 24.9 or later from nodejs.org, then start the bridge again in a new terminal. " +
  "If it runs as a service, run `bridge service install` again there.";

/** Looks ahead at the `dsh` on the PATH. Only npm's is known to run on the PATH's Node: others bring their own. */
export async function oldNodeOnPath(env: Env): Promise<Problem | undefined> {
  const dshVersion = await npmDshVersion(env);
  return dshVersion === undefined ? undefined : tooOld(await nodeOnPath(env), dshVersion);
}

/** Explains why `command` exited before DSH was up, if its Node is the cause. `output` is the end of what it printed. */
export async function oldNodeBehindExit(command: string, output: string, env: Env): Promise<Problem | undefined> {
  const dshVersion = command.startsWith("dsh ") ? await npmDshVersion(env) : undefined;
  const [onPath, version] = [await nodeOnPath(env), CRASH_TRAILER.exec(output)?.[1]];
  if (version) return tooOld(version === onPath?.version ? onPath : { version }, dshVersion);
  return dshVersion === undefined ? undefined : tooOld(onPath, dshVersion);
}

/** The ranges are the `engines` of DSH's repository. A DSH of unknown version gets the wider one. */
function tooOld(node: Node | undefined, dshVersion = "0"): Problem | undefined {
  if (!node) return undefined;
  const from = (least: string) => isAtLeast(node.version, least);
  const [isEnough, needs] = isAtLeast(dshVersion, "0.2.2")
    ? [from("24.9"), "Node 24.9 or later"]
    : [from("24") || (from("22.19") && !from("23")), "Node 24 or later (or 22, from 22.19)"];
  if (isEnough) return undefined;
  return { summary: `DSH needs ${needs}, and found Node ${node.version}.`, advice: ADVICE, detail: node.path };
}

function isAtLeast(version: string, least: string): boolean {
  const parts = version.split(".").map((part) => parseInt(part));
  return (least.split(".").map((part, i) => (parts[i] ?? 0) - Number(part)).find((gap) => gap !== 0) ?? 0) >= 0;
}

async function nodeOnPath(env: Env): Promise<Node | undefined> {
  const path = findProgram("node", env);
  if (!path) return undefined;
  try {
    const signal = AbortSignal.timeout(ANSWER_WAIT_MS);
    const { stdout } = await new Deno.Command(path, { args: ["--version"], env, clearEnv: true, signal }).output();
    const version = /^v(\d+\.\d+\.\d+)/.exec(new TextDecoder().decode(stdout))?.[1];
    return version ? { version, path } : undefined;
  } catch {
    return undefined;
  }
}

/** npm links `dsh` to lib/bin.js in the package. */
async function npmDshVersion(env: Env): Promise<string | undefined> {
  const path = findProgram("dsh", env);
  if (!path) return undefined;
  try {
    const manifest = join(dirname(await Deno.realPath(path)), "../package.json");
    const { name, version } = JSON.parse(await Deno.readTextFile(manifest));
    return name === "@deepseek-ai/dsh" ? String(version) : undefined;
  } catch {
    return undefined;
  }
}
