// The checks of `bridge doctor` on DSH: that it runs, and that the bridge can log in to it.
import type { Status } from "../../daemon/admin/api.ts";
import { oldNodeOnPath } from "../../host/launch/node_version.ts";
import { desktopIsRunning, INSTALL_DSH, NO_DSH } from "../../host/launch/obstacles.ts";
import { findOnHome, isDesktop } from "../../host/launch/processes.ts";
import { type DshAddress, isAccepted, probeApi, redeem } from "../../host/login.ts";
import type { DshLogin } from "../../host/source.ts";
import type { Problem } from "../../runtime/problem.ts";
import { messageOf } from "../../runtime/text.ts";
import { childEnv, DEFAULT_DSH_URL } from "../flags.ts";
import { isDshOnPath } from "../serve/dsh.ts";
import { failed, type Finding, ok, warning } from "./finding.ts";

const ATTACH = "Run `bridge attach 'URL'` with the whole URL that `dsh web` printed at its latest start.";
/** Processes are not listed on Windows, so DSH Desktop cannot be recognised there. */
const DESKTOP_HINT = Deno.build.os === "windows" ? " DSH Desktop is not supported: quit it first." : "";
const START = "Start it with `dsh web`. If it prints a token or another port, run `bridge attach 'URL'` with that." +
  DESKTOP_HINT;

/** `callError` is from a call that the bridge has just made. */
export async function checkDshLink(dsh: Status["dsh"], callError: string | undefined): Promise<Finding> {
  if (!dsh.connected) {
    const api = dsh.url ? await probeApi(dsh.url).catch(() => {}) : undefined;
    const problem = dsh.problem ?? (api === "remote" ? await runningDesktop() : undefined);
    if (problem) return failedBy(problem);
    if (api === "remote") return failed("DSH runs, but the bridge is not logged in.", ATTACH, dsh.error);
    return api
      ? failed("DSH runs, but the bridge is not connected.", "Try again in a moment, then restart DSH.", dsh.error)
      : failed("DSH does not answer.", START, dsh.error);
  }
  if (callError) return failed("DSH is connected, but a call to it fails.", "Restart `dsh web`.", callError);
  if (dsh.warning) return warning("DSH answers, but the login to it ends soon.", ATTACH, dsh.warning);
  return ok(`DSH answers the bridge (${dsh.api}).`, dsh.url);
}

/** For when no bridge runs. Tries the DSH that `serve` would look for first. */
export async function checkDshDirectly(given: DshAddress | undefined, saved: DshLogin | undefined): Promise<Finding> {
  const origin = given?.origin ?? (saved?.origin || DEFAULT_DSH_URL);
  const known = saved?.origin === origin ? saved : undefined;
  try {
    const hasAccess = await probeApi(origin) === "proxy" ||
      await redeem({ origin, token: given?.token ?? known?.token }, Date.now()) ||
      await isAccepted(origin, known?.cookie);
    if (hasAccess) return ok("DSH runs, and lets the bridge in.", origin);
    const advice = "Give `serve` the whole URL that `dsh web` printed at its latest start, as --dsh-url.";
    return failedBy(await runningDesktop() ?? { summary: "DSH asks for a login.", advice, detail: origin });
  } catch (error) {
    const advice =
      "Start it with `dsh web`. If it prints a token or another port, give `serve` that URL as --dsh-url." +
      DESKTOP_HINT;
    if (given || !/not running/.test(messageOf(error))) return failed("DSH does not answer.", advice, messageOf(error));
    const problem = await runningDesktop() ?? await oldNodeOnPath(childEnv());
    if (problem) return failedBy(problem);
    return isDshOnPath(childEnv())
      ? ok("DSH is not running, but `dsh` is on the PATH, so the bridge can start it.")
      : failed(NO_DSH.summary, `${INSTALL_DSH} ${advice}`, messageOf(error));
  }
}

async function runningDesktop(): Promise<Problem | undefined> {
  const process = await findOnHome(childEnv(), isDesktop).catch(() => undefined);
  return process && desktopIsRunning(process.pid);
}

function failedBy({ summary, advice, detail }: Problem): Finding {
  return failed(summary, advice, detail);
}
