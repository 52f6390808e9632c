// Writes JSON that is safe to print. A device or a model chooses some of its text, and a terminal obeys controls.

/** What a terminal may act on, of all that `JSON.stringify` leaves as it is. */
const CONTROLS = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

export function jsonForTerminal(value: unknown): string {
  const escape = (text: string) =>
    text.split("").map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`).join("");
  return JSON.stringify(value).replace(CONTROLS, escape);
}
