// The error for a change to who may connect, such as a revocation, that holds in memory but could not be written.
import { messageOf } from "../runtime/text.ts";

const WHILE_RUNNING = "The change holds, and is stored as soon as that is possible. Until then, a restart may undo it.";

export class NotStoredError extends Error {
  override readonly name = "NotStoredError";

  /** `cause` is the store's error. */
  constructor(cause: unknown) {
    super(`${messageOf(cause)}. ${WHILE_RUNNING}`, { cause });
  }
}

/** For a command that has opened the store itself. No process stays behind to hold its change. */
export function rethrowAsLost(error: unknown): never {
  if (!(error instanceof NotStoredError)) throw error;
  throw new Error(`${messageOf(error.cause)}. The change is not stored. Run this command again once that is mended.`);
}
