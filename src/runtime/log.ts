// The log of the bridge and the relay: one line per message, with its time and level.
import { oneLine } from "./text.ts";

/** Callers never pass a token, code, cookie, prompt or model output. */
export interface Log {
  info(message: string): void;
  warn(message: string): void;
}

export function createLog(write: (line: string) => void): Log {
  const at = (level: string) => (message: string) => {
    try {
      write(`${new Date().toISOString()} ${level} ${oneLine(message)}`);
    } catch { /* A closed terminal or a full disk loses the line, and must not fail the work that it tells of. */ }
  };
  return { info: at("info"), warn: at("warn") };
}
