// How a call to DSH fails. The kind says whether the call may have taken effect, which decides if it can be repeated.

/** After `uncertain` the call may or may not have taken effect. After any other kind it has not. */
export type HostErrorKind = "unreachable" | "not-found" | "invalid" | "busy" | "unsupported" | "uncertain";

/** The message is suitable for showing on a phone. */
export class HostError extends Error {
  override readonly name = "HostError";

  /** `code` is DSH's own, if DSH itself refused. */
  constructor(readonly kind: HostErrorKind, message: string, readonly code?: string) {
    super(message);
  }
}

export const timedOut = () => new HostError("uncertain", "DSH did not answer in time");
export const broken = () => new HostError("uncertain", "The connection to DSH broke");
export const alreadySettled = () => new HostError("not-found", "The request is already settled");

export function isHostError(error: unknown, kind: HostErrorKind): boolean {
  return error instanceof HostError && error.kind === kind;
}
