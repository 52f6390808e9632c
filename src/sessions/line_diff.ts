// Compares the lines of a text before and after an edit. It runs for every edit in a transcript, on the event loop, so
// its work is bounded. The bound counts steps and not time, so that an edit has the same counts whenever it is read.
import { diffArrays } from "diff";
import type { DiffLine } from "../protocol/diffs.ts";
import type { LineCounts } from "../protocol/objects.ts";

/** The search for the fewest changes takes about as many steps as the lines times the changes that it may try. */
const MAX_STEPS = 4_000_000;
const SEARCHED_CHANGES = { min: 16, max: 600 };

/** A stretch of a file before and after an edit, as lines without their breaks. */
export interface Hunk {
  path: string;
  before: string[];
  after: string[];
  /** The number of the first line of `after`. It is known only for hunks that remove nothing. */
  firstLine?: number;
  /** The side whose last line is known to end the file without a line break. */
  noNewline?: "before" | "after";
  /** The last line has gained or lost its line break, so it has changed although its text is the same. */
  changesLastBreak?: boolean;
}

/** The index of a line in `before`, and that of the same line in `after`. */
type Pair = [number, number];

export function countChanges(hunks: Hunk[]): LineCounts {
  const [counts, limit] = [{ added: 0, deleted: 0 }, searchLimit(hunks)];
  for (const hunk of hunks) {
    const unchanged = unchangedLines(hunk, limit).length;
    counts.added += hunk.after.length - unchanged;
    counts.deleted += hunk.before.length - unchanged;
  }
  return counts;
}

/** The lines of each hunk, in the order of a unified diff. */
export function* diffHunks(hunks: Hunk[]): Generator<[Hunk, Iterable<DiffLine>]> {
  const limit = searchLimit(hunks);
  for (const hunk of hunks) yield [hunk, linesOf(hunk, unchangedLines(hunk, limit))];
}

function* linesOf(hunk: Hunk, unchanged: Pair[]): Generator<DiffLine> {
  const line = (kind: DiffLine["kind"], side: "before" | "after", index: number): DiffLine => ({
    kind,
    text: hunk[side][index] ?? "",
    ...hunk.firstLine !== undefined && { new: hunk.firstLine + index },
    ...hunk.noNewline === side && index === hunk[side].length - 1 && { noNewline: true },
  });
  let [old, now] = [0, 0];
  for (const [nextOld, nextNow] of [...unchanged, [hunk.before.length, hunk.after.length] as Pair]) {
    while (old < nextOld) yield line("removed", "before", old++);
    while (now < nextNow) yield line("added", "after", now++);
    if (now < hunk.after.length) yield line("context", "after", now++);
    old++;
  }
}

function searchLimit(hunks: Hunk[]): number {
  const lines = hunks.reduce((sum, { before, after }) => sum + before.length + after.length, 0);
  return Math.max(SEARCHED_CHANGES.min, Math.min(SEARCHED_CHANGES.max, Math.floor(MAX_STEPS / lines)));
}

/** If the search passes `limit`, all lines between the first and the last change count as changed. */
function unchangedLines({ before, after, changesLastBreak }: Hunk, limit: number): Pair[] {
  if (changesLastBreak) [before, after] = [before.slice(0, -1), after.slice(0, -1)];
  const shorter = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shorter && before[head] === after[head]) head++;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const middle = (lines: string[]) => lines.slice(head, lines.length - tail);
  return [
    ...Array.from({ length: head }, (_, i): Pair => [i, i]),
    ...commonLines(middle(before), middle(after), limit).map(([old, now]): Pair => [head + old, head + now]),
    ...Array.from({ length: tail }, (_, i): Pair => [before.length - tail + i, after.length - tail + i]),
  ];
}

/** A line that only one side has is certainly a change. Leaving those out keeps even a rewrite within the limit. */
function commonLines(before: string[], after: string[], limit: number): Pair[] {
  if (before.length === 0 || after.length === 0) return [];
  const alsoIn = (other: Set<string>, lines: string[]) => [...lines.keys()].filter((i) => other.has(lines[i] ?? ""));
  const [olds, nows] = [alsoIn(new Set(after), before), alsoIn(new Set(before), after)];
  const parts = diffArrays(olds.map((i) => before[i]), nows.map((i) => after[i]), { maxEditLength: limit }) ?? [];
  const pairs: Pair[] = [];
  let [old, now] = [0, 0];
  for (const { added, removed, count } of parts) {
    if (added) now += count;
    else if (removed) old += count;
    else for (let i = 0; i < count; i++) pairs.push([olds[old++] ?? 0, nows[now++] ?? 0]);
  }
  return pairs;
}
