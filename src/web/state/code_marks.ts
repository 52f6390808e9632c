// What is marked in the lines of a file or a diff: their syntax, and the words that a changed line has changed.
import { diffWordsWithSpace } from "diff";
import type { DiffLine } from "../../protocol/diffs.ts";
import { highlight } from "./highlight.ts";
import type { Range, Span } from "./spans.ts";

/** Code is coloured in parts of this many lines. A comment that spans two parts loses its colour in the second. */
const PART_LINES = 400;
/** Longer runs of changed lines are rewrites, and their lines are not paired. */
const MAX_PAIRED_LINES = 40;
const MAX_PAIRED_LENGTH = 500;
const MAX_WORD_EDITS = 40;
/** If two lines have less in common, nearly all of both would be marked, which says nothing. */
const MIN_SHARED_WORDS = 0.5;

const syntax = new WeakMap<DiffLine, Span[]>();
const counterparts = new WeakMap<DiffLine, DiffLine | undefined>();

/** The line's text, in colour once {@link colorLines} has found that. */
export function syntaxOf(line: DiffLine): Span[] {
  return syntax.get(line) ?? [{ text: textOf(line) }];
}

/** Finds the syntax of the lines from `start` up to `end`. Resolves to whether it found any that was not known. */
export async function colorLines(
  lines: DiffLine[],
  [start, end]: Range,
  { language, isWanted }: { language: string; isWanted(): boolean },
): Promise<boolean> {
  const missing = (at: number) => lines[at]?.kind !== "header" && !syntax.has(lines[at] as DiffLine);
  let hasFound = false;
  for (let at = start; at < end; at++) {
    if (!missing(at)) continue;
    const [from, to] = partAround(lines, at);
    const part = lines.slice(from, to);
    // The old and the new text are each valid code, and the two interleaved are not.
    for (const other of part.some(({ kind }) => kind === "removed") ? ["added", "removed"] : ["removed"]) {
      const side = part.filter(({ kind }) => kind !== other);
      const isStillMissing = () => isWanted() && side.some((line) => !syntax.has(line));
      const spans = await highlight(side.map(textOf).join("\n"), language, isStillMissing);
      spans?.forEach((own, index) => side[index] && syntax.set(side[index], own));
    }
    hasFound ||= !missing(at);
    at = to - 1;
  }
  return hasFound;
}

/** The line that replaces, or is replaced by, the one at `at`, if there is one that is much like it. */
export function counterpartOf(lines: DiffLine[], at: number): DiffLine | undefined {
  const count = (kind: DiffLine["kind"], from: number, step: number) => {
    let found = 0;
    while (found <= MAX_PAIRED_LINES && lines[from + found * step]?.kind === kind) found++;
    return found;
  };
  const line = lines[at];
  if (line?.kind !== "removed" && line?.kind !== "added") return undefined;
  if (counterparts.has(line)) return counterparts.get(line);
  const firstAdded = line.kind === "removed" ? at + count("removed", at, 1) : at + 1 - count("added", at, -1);
  const [removed, added] = [count("removed", firstAdded - 1, -1), count("added", firstAdded, 1)];
  if (Math.max(removed, added) > MAX_PAIRED_LINES) return undefined;
  pairUp(lines.slice(firstAdded - removed, firstAdded), lines.slice(firstAdded, firstAdded + added));
  return counterparts.get(line);
}

/** The parts of `line` that `counterpart` lacks. */
export function changedWords(line: DiffLine, counterpart: DiffLine): Range[] {
  const [before = "", after = ""] = (line.kind === "removed" ? [line, counterpart] : [counterpart, line]).map(textOf);
  const ranges: Range[] = [];
  let position = 0;
  for (const { value, added, removed } of diffWordsWithSpace(before, after, { maxEditLength: MAX_WORD_EDITS }) ?? []) {
    if (line.kind === "removed" ? added : removed) continue;
    if (added || removed) ranges.push([position, position + value.length]);
    position += value.length;
  }
  return ranges;
}

/** Gives each removed line the added one that shares most of its words, keeping both in order. */
function pairUp(removed: DiffLine[], added: DiffLine[]): void {
  // The end of the line counts as a word, so that two blank lines are alike.
  const wordsOf = ({ text }: DiffLine) => new Set(text.length > MAX_PAIRED_LENGTH ? [] : text.match(/\w+|\S|$/gu));
  let candidates = added.map((line) => ({ line, words: wordsOf(line) }));
  for (const line of [...removed, ...added]) counterparts.set(line, undefined);
  for (const line of removed) {
    const own = [...wordsOf(line)];
    const shares = candidates.map(({ words }) =>
      2 * own.filter((word) => words.has(word)).length / (own.length + words.size) || 0
    );
    const best = shares.indexOf(Math.max(MIN_SHARED_WORDS, ...shares));
    const other = candidates[best]?.line;
    if (!other) continue;
    counterparts.set(line, other).set(other, line);
    candidates = candidates.slice(best + 1);
  }
}

function textOf({ text }: DiffLine): string {
  return text.replace(/\r$/, "");
}

/** The lines around `at` that are coloured together. A part never crosses the start of a hunk. */
function partAround(lines: DiffLine[], at: number): Range {
  let [from, to] = [at, at + 1];
  while (from % PART_LINES > 0 && lines[from - 1]?.kind !== "header") from--;
  while (to % PART_LINES > 0 && to < lines.length && lines[to]?.kind !== "header") to++;
  return [from, to];
}
