// Reads from an HTTP reply how long its server wants us to wait.
import { SECOND } from "./clock.ts";

/**
 * The `Retry-After` header in milliseconds, or undefined if it names no time to come. It is in seconds, or is a date.
 * A date is read against the sender's clock, since ours may be wrong.
 */
export function retryAfterOf(headers: Headers): number | undefined {
  const value = headers.get("retry-after") ?? "";
  const sentAt = Date.parse(headers.get("date") ?? "") || Date.now();
  const ms = /^\d+$/.test(value) ? Number(value) * SECOND : Date.parse(value) - sentAt;
  return ms > 0 ? ms : undefined;
}
