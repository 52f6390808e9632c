// Groups a transcript's routine tool calls into runs, each of which is shown as one line.
import type { Message, ToolKind } from "../../protocol/objects.ts";
import type { ResourceRow } from "./resources.ts";

/** Calls that people pick up the phone to see. They are never folded away, and nor is one that runs or has failed. */
const NOTABLE = new Set<ToolKind | undefined>(["edit", "write", "image", "agent", "question", "plan"]);

/** A row by itself, or a run of rows. */
export type Item = Message | ResourceRow | Message[];

/**
 * A run has two or more routine calls, with whatever the model only thought between them. A new run starts at each seq
 * in `breaks`.
 */
export function withRuns(rows: Message[], breaks: ReadonlySet<number>): Item[] {
  const items: Item[] = [];
  let run: Message[] = [];
  function endRun() {
    const length = run.findLastIndex(({ tool }) => tool) + 1;
    items.push(...length > 1 ? [run.slice(0, length), ...run.slice(length)] : run);
    run = [];
  }
  for (const row of rows) {
    const { tool, role, text, streaming, interrupted } = row;
    if (breaks.has(row.seq) && run.length > 0) endRun();
    const isThought = role === "assistant" && !text && !streaming && !interrupted;
    if (tool ? tool.state === "ok" && !NOTABLE.has(tool.kind) : isThought && run.length > 0) run.push(row);
    else {
      if (run.length > 0) endRun();
      items.push(row);
    }
  }
  endRun();
  return items;
}

/** How many calls of each kind a run has, in the order of their first. A file that is read twice counts once. */
export function countCalls(run: Message[]): ["read" | "command" | "search" | "other", number][] {
  const calls = run.flatMap(({ tool, seq }) => {
    if (!tool) return [];
    const kind = (["read", "command", "search"] as const).find((kind) => kind === tool.kind) ?? "other" as const;
    return { kind, id: kind === "read" ? tool.target?.value ?? seq : seq };
  });
  return [...new Set(calls.map(({ kind }) => kind))].map((kind) => [
    kind,
    new Set(calls.filter((call) => call.kind === kind).map(({ id }) => id)).size,
  ]);
}
