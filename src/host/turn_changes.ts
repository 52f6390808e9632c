// From 0.1.7 DSH records the files that each turn changes. Its log has only a `workspace/changes` event. The list and
// the diffs are fetched by that event's seq, for as long as DSH has the session loaded.
import * as z from "zod";
import type { Rpc } from "./rpc.ts";

const count = z.int().min(0);
/** `path` is absolute or from the session's folder, as that was when the turn began. `display` is for people. */
const names = { path: z.string(), display: z.string() };

const Summary = z.object({
  files: z.array(
    z.object({
      ...names,
      added: count,
      deleted: count,
      binary: z.boolean().optional(),
      oversized: z.boolean().optional(),
    }),
  ),
  total: count,
  added: count,
  deleted: count,
});
type ChangesSummary = z.infer<typeof Summary>;

const Hunk = z.object({
  oldStart: count,
  oldLines: count,
  newStart: count,
  newLines: count,
  lines: z.array(z.string()),
});
const FileDiff = z.object({
  ...names,
  kind: z.enum(["text", "binary", "oversized"]),
  hunks: z.array(Hunk).default([]),
  coarse: z.boolean().default(false),
});
export type FileDiff = z.infer<typeof FileDiff>;

/** Both reads give undefined for what DSH no longer has. */
export class HostTurnChanges {
  readonly #rpc: Rpc;

  constructor(rpc: Rpc) {
    this.#rpc = rpc;
  }

  summary(sessionId: string, seq: number): Promise<ChangesSummary | undefined> {
    return this.#rpc.get("changes.summary", { sessionId, seq }, { returns: Summary });
  }

  diff(sessionId: string, seq: number, index: number): Promise<FileDiff | undefined> {
    return this.#rpc.get("changes.diff", { sessionId, seq, index }, { returns: FileDiff });
  }
}
