import { oneLine } from "./text.ts";

/** Callers never pass a token, code, cookie, prompt or model output. */
export interface Log {
  info(message: string): void;
  warn(message: string): void;
}

export function createLog(write: (line: string) => void): Log {
  const at = (level: string) => (message: string) => write(`${new Date().toISOString()} ${level} ${oneLine(message)}`);
  return { info: at("info"), warn: at("warn") };
}
