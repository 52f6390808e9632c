// A session's resources: the files that the agent has presented as the result of its work ("deliverables"), and the
// files that each turn has changed.
import type { DiffPage } from "./diffs.ts";

export interface ResourcePlace {
  /** The seq of the event in DSH's log. With an index, it names a file. */
  sourceSeq: number;
  turn: number;
  /**
   * The row that it is shown after: the last prompt, reply or error of its turn. It is looked for within the page, so a
   * turn that spans two pages can have an earlier one, and its older changes are then listed too.
   */
  anchorSeq: number;
}

/** A file is read as it is now. One outside the session's folder is held to its own folder in the same way. */
export interface Deliverables extends ResourcePlace {
  kind: "deliverables";
  files: { index: number; name: string; description?: string }[];
  truncated: boolean;
}

interface TurnChange {
  index: number;
  path: string;
  added: number;
  deleted: number;
  binary?: boolean | undefined;
  oversized?: boolean | undefined;
}

/**
 * DSH keeps the list only while it has the session loaded. Of several for one turn, the newest counts. A changed file
 * in the bridge's data directory is counted and not listed.
 */
export type TurnChanges =
  & ResourcePlace
  & { kind: "changes" }
  & (
    | { available: false }
    | { available: true; total: number; added: number; deleted: number; changes: TurnChange[]; truncated: boolean }
  );

export type Resource = Deliverables | TurnChanges;

export interface ResourcePage {
  /** Oldest first. */
  items: Resource[];
  hasMore: boolean;
  nextBeforeSeq?: number;
}

export interface TurnDiffPage extends DiffPage {
  sourceSeq: number;
  fileIndex: number;
  /** Empty if the diff has expired. */
  path: string;
  /** DSH gave up comparing, and shows every line as replaced. */
  coarse?: true;
}
