// Why something does not work yet, in a form that the log, `status`, `join` and `doctor` can all show.
import { oneLine } from "./text.ts";

/** `summary` and `advice` go into bug reports, so they hold only fixed words. */
export interface Problem {
  summary: string;
  advice: string;
  /** Names, times, and what other programs said. */
  detail?: string | undefined;
  /** Nothing has failed: a step is under way, and has a deadline. */
  isPending?: boolean;
}

export function describe({ summary, advice, detail }: Problem): string {
  return [summary, advice, detail && `(${oneLine(detail, 500)})`].filter(Boolean).join(" ");
}

export const WRONG_CLOCK: Problem = {
  summary: "This computer's clock seems to be wrong.",
  advice: "Check its date and time, and let the system set them.",
};
