// A diff as phones are sent it, a page at a time. The shape is that of DeepPilot's `session.changes.diff`, and serves
// for git and for a tool's edit too.

export interface DiffLine {
  /** A `header` starts a hunk. In a tool's diff it can also name a file. */
  kind: "header" | "added" | "removed" | "context";
  /** Without the sign and the line break. */
  text: string;
  /** Line numbers, where they are known. In a tool's diff DSH logs them only for a new file and an insertion. */
  old?: number;
  new?: number;
  /** The line was longer than 8,192 characters, and `text` is its start. */
  truncated?: true;
  /** Our extension: the line is the last of its file, and has no line break. */
  noNewline?: true;
}

export interface DiffPage {
  /** Only `text` has lines. Only the diff of a turn can have `expired`. */
  kind: "text" | "binary" | "oversized" | "expired";
  lines: DiffLine[];
  /** The `offset` of the next page, which counts lines from 0. Unset on the last page. */
  nextOffset?: number;
  /** Our extension: the number of lines on all pages together. */
  totalLines: number;
  /** Our extension: a digest of the whole diff. Pages with different versions do not belong together. */
  version: string;
  /** Our extension: the diff goes on past the last page, but is too large to send. */
  truncated?: true;
}

/** A whole diff, before it is split into pages and its long lines are truncated. */
export type Diff = Omit<DiffPage, "nextOffset" | "totalLines">;
