// What can keep the bridge from starting DSH, in words that the log, `status` and `doctor` share.
import { describe, type Problem } from "../../runtime/problem.ts";

/**
 * The release that the tests run. It allows any newer version of its libraries, and does not start with those, so
 * `--before` has npm choose the ones of its own day.
 */
export const INSTALL_DSH = "`npm install -g @deepseek-ai/dsh@0.1.0-rc.8 --before=2026-08-20` installs it, on Node 24.";

export const NO_DSH: Problem = {
  summary: "DSH is not running, and there is no `dsh` on the PATH.",
  advice:
    `Start it with \`dsh web\`, and if it prints a token or another port, run \`bridge attach 'URL'\`. ${INSTALL_DSH}`,
};

/** How DSH 0.1.0 ends when it was installed without `--before`. */
export const WRONG_LIBRARIES_OUTPUT = /requires the Cordis HMR service/;
export const WRONG_LIBRARIES: Problem = {
  summary: "DSH exits at start, because it was installed with libraries that are too new for it.",
  advice: `Remove it with \`npm uninstall -g @deepseek-ai/dsh\`. Then ${INSTALL_DSH}`,
};

/** DSH Desktop passes its address and login only to its own window. */
export function desktopIsRunning(pid: number): Problem {
  return {
    summary: "DSH Desktop is running, and the bridge does not support it.",
    advice: "Quit DSH Desktop. The bridge works with `dsh web`, and the two must not run on the same data.",
    detail: `pid ${pid}`,
  };
}

export class Obstacle extends Error {
  readonly problem: Problem;

  constructor(problem: Problem) {
    super(describe(problem));
    this.problem = problem;
  }
}
