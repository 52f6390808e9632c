// Turns the patch for one file, as git prints it, into numbered lines.
import type { Diff, DiffLine } from "../../protocol/diffs.ts";
import { sha256 } from "../../runtime/bytes.ts";

/** A longer diff is marked `truncated`. */
const MAX_DIFF_LINES = 100_000;
const HUNK_HEADER = /^@@ -(\d+)(?:,\d+)? \+(\d+)/;

export function diffWithoutLines(kind: Diff["kind"]): Diff {
  return { kind, lines: [], version: sha256(kind) };
}

/** `heading` becomes a header before the first hunk. */
export async function readPatch(patch: AsyncIterable<string[]> | string[][], heading?: string): Promise<Diff> {
  const lines: DiffLine[] = heading ? [{ kind: "header", text: heading }] : [];
  let ids = "";
  const diff = (): Diff => ({ kind: "text", lines, version: sha256(JSON.stringify([heading, ids])) });
  let [oldNumber, newNumber, isInHunk, isBinary] = [0, 0, false, false];

  function parse(line: string): DiffLine | undefined {
    const hunk = HUNK_HEADER.exec(line);
    if (hunk) {
      [oldNumber, newNumber, isInHunk] = [Number(hunk[1]), Number(hunk[2]), true];
      return { kind: "header", text: line };
    }
    if (line.startsWith("diff ")) isInHunk = false;
    if (line.startsWith("Binary files ")) isBinary = true;
    // This line has the ids of both sides, which between them decide all that follows.
    if (line.startsWith("index ")) ids += line;
    if (!isInHunk) return undefined;
    const [sign, text, last] = [line[0], line.slice(1), lines.at(-1)];
    if (sign === "+") return { kind: "added", text, new: newNumber++ };
    if (sign === "-") return { kind: "removed", text, old: oldNumber++ };
    if (sign === " ") return { kind: "context", text, old: oldNumber++, new: newNumber++ };
    if (sign === "\\" && last) last.noNewline = true;
    return undefined;
  }

  for await (const batch of patch) {
    for (const text of batch) {
      const line = parse(text);
      if (line && lines.length === MAX_DIFF_LINES) return { ...diff(), truncated: true };
      if (line) lines.push(line);
    }
  }
  return isBinary ? { ...diff(), kind: "binary", lines: [] } : diff();
}
