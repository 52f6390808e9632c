// The error with which a look at a session's folder is refused.
import type { ErrorCode } from "../protocol/constants.ts";

/** Its code and message go to the phone. Use a sentence of `PROJECT_REFUSALS` wherever one fits. */
export class ProjectError extends Error {
  override readonly name = "ProjectError";

  constructor(readonly code: ErrorCode, message: string) {
    super(message);
  }
}
