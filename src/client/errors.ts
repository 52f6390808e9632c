// How a request to the bridge fails, and whether it may have been carried out all the same.
import type { ErrorCode } from "../protocol/constants.ts";

/** Besides the bridge's own codes: `lost` means that no reply came, and `offline` that the request was not sent. */
export class RequestError extends Error {
  constructor(readonly code: ErrorCode | "lost" | "offline", message: string = code) {
    super(message);
  }

  /** Whether the request may have been carried out. */
  get isUncertain(): boolean {
    return this.code === "lost" || this.code === "E_INTERNAL";
  }
}
