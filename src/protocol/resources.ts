// A session's resources: the files that the agent has presented as the result of its work ("deliverables"), and the
// files that each turn has changed.
import type { DiffPage } from "./diffs.ts";

export interface ResourcePlace {
  /** The seq of the event in DSH's log. With an index, it names a file. */
  sourceSeq: number;
  turn: number;
  /** The row that it is shown after: the last prompt, reply or error of its turn. */
  anchorSeq: number;
}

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

/** DSH keeps the list only while it has the session loaded. Of several for one turn, the newest counts. */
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
