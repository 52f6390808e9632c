// Shows plain strings that need a little markup: the app's own texts, and text that must be read exactly as it is.
import { splitPath } from "../state/paths.ts";

const INVISIBLE = /((?![\n\t ])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}])/u;

/** One of the app's own texts, in which backticks mark a command. */
export function TextWithCode({ text }: { text: string }) {
  return <>{text.split("`").map((part, at) => at % 2 ? <code key={at}>{part}</code> : part)}</>;
}

/**
 * Spells out as U+XXXX each character that could hide a part of the text, pass for a space, or reorder the text on the
 * screen. Use it for commands and paths, which a person must see as they will run.
 */
export function EscapedText({ text, only = INVISIBLE }: { text: string; only?: RegExp }) {
  const name = (letter: string) => `U+${letter.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;
  const parts = text.split(only);
  return <>{parts.map((part, at) => at % 2 ? <mark key={at}>{name(part)}</mark> : part)}</>;
}

/** For an item of a list: a file's name, and below it its folder unless there is a `detail`. */
export function FileName({ path, detail }: { path: string; detail?: string | undefined }) {
  const [folder, name] = splitPath(path.replace(/\/$/, ""));
  return (
    <span class="grow">
      <span class="line">
        <EscapedText text={name} />
      </span>
      {(detail || folder) && (
        <small class="line">
          <EscapedText text={detail || folder} />
        </small>
      )}
    </span>
  );
}

/** Lines added and deleted, as in "+12 −3". */
export function LineCounts({ added, deleted }: { added: number; deleted: number }) {
  return (
    <span class="counts">
      <span class="added">+{added}</span> <span class="removed">−{deleted}</span>
    </span>
  );
}
