// The log of the bridge and the relay: one line per message, with its time and level.
import { MIB } from "./bytes.ts";
import { oneLine, withoutTokens } from "./text.ts";

/** A log file that is this large replaces the one before it, so each log takes at most twice as much. */
export const MAX_LOG_BYTES = MIB;
export const MAX_LOG_LINE_LENGTH = 4000;

/** Callers never pass a token, code, cookie, prompt or model output. */
export interface Log {
  info(message: string): void;
  warn(message: string): void;
}

/** Each line goes to all of `outputs`. */
export function createLog(...outputs: ((line: string) => void)[]): Log {
  const at = (level: string) => (message: string) => {
    // An error of another program or library may quote a URL with its token.
    const line = `${new Date().toISOString()} ${level} ${oneLine(withoutTokens(message), MAX_LOG_LINE_LENGTH)}`;
    for (const write of outputs) {
      try {
        write(line);
      } catch { /* A closed terminal or a full disk loses the line, and must not fail the work that it tells of. */ }
    }
  };
  return { info: at("info"), warn: at("warn") };
}
