// Distinguishes a phone that has no network from a bridge that does not answer. The client reports both as
// "unreachable".

export function orOffline<Cause extends string>(cause: Cause): Cause | "offline" {
  return cause === "unreachable" && !navigator.onLine ? "offline" : cause;
}
