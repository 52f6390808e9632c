// Reads why a `fetch` failed. Deno gives its errors no code, so the only source is the wording of their messages.
import { messageOf, oneLine } from "../text.ts";

/** `reason` leaves out the URL, which can hold a secret. `maybeSent` is false if no connection was made. */
export function fetchFailureOf(error: unknown): { reason: string; maybeSent: boolean } {
  const message = messageOf(error instanceof Error && error.cause ? error.cause : error);
  const reason = message.replace(/^.*https?:\/\/\S+( \(\S+\):)?\s*(client error \(\w+\): )?/s, "");
  return { reason: oneLine(reason, 200), maybeSent: !message.includes("(Connect)") };
}
