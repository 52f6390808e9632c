// Finds which subagent each call in a transcript has started. DSH's log does not always say, so a subagent is taken to
// belong to the first free call that has its label and was made in the step during which it began.
import type { Subagent } from "../../protocol/background.ts";
import type { Message } from "../../protocol/objects.ts";

/** By the seq of the call's row. `subagents` are those of the session that `rows` are from. */
export function subagentsByRow(rows: Message[], subagents: Subagent[]): Map<number, Subagent> {
  const free = new Set(subagents.toSorted((a, b) => a.startedAt - b.startedAt));
  const found = new Map<number, Subagent>();
  for (const [at, { seq, ts, tool }] of free.size > 0 ? rows.entries() : []) {
    if (!tool?.name.startsWith("subagent")) continue;
    const stepEnd = rows.slice(at).find(({ tool, operation }) => !tool && !operation)?.ts ?? Infinity;
    const candidates = [...free].filter(({ startedAt }) => startedAt >= ts && startedAt <= stepEnd);
    const subagent = candidates.find(({ id }) => tool.summary.includes(id)) ??
      candidates.find(({ label }) => label === tool.target?.value);
    if (subagent && free.delete(subagent)) found.set(seq, subagent);
  }
  return found;
}
