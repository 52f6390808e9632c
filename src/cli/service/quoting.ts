// Quotes a word for a shell, and refuses characters that a service's file cannot hold.
import { oneLine } from "../../runtime/text.ts";
import { UsageError } from "../../runtime/usage_error.ts";

export function shellWord(text: string): string {
  return /^[\w/.,:@%+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** Returns `text`, or throws if it has one of `characters`, which the file format named `format` cannot hold. */
export function refuseCharacters(characters: RegExp, text: string, format: string): string {
  const code = characters.exec(text)?.[0].codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
  if (code) throw new UsageError(`${format} cannot hold the character U+${code}, which is in "${oneLine(text, 120)}"`);
  return text;
}
