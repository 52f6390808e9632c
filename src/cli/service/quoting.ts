import { oneLine } from "../../runtime/text.ts";
import { UsageError } from "../../runtime/usage_error.ts";

export function shellWord(text: string): string {
  return /^[\w/.,:@%+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** Returns `text`, unless it has one of `characters`, which `format` has no way to write. */
export function without(characters: RegExp, text: string, format: string): string {
  const code = characters.exec(text)?.[0].codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
  if (code) throw new UsageError(`${format} cannot hold the character U+${code}, which is in "${oneLine(text, 120)}"`);
  return text;
}
