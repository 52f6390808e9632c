// Tells a phone that has no network from a bridge that does not answer. To the client, both are "unreachable".

export function orOffline<Cause extends string>(cause: Cause): Cause | "offline" {
  return cause === "unreachable" && !navigator.onLine ? "offline" : cause;
}
