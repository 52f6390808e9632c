// Our extension: what a phone can fetch of one tool call, beyond its row in the transcript.
import type { Attachment } from "./objects.ts";

/** What a tool's card shows. It is small: all of the output, and a diff, have requests of their own. */
export interface ToolDetail {
  /** The command or code, with its line breaks. */
  command?: string;
  /** The arguments that neither the row nor `command` shows, as plain text. */
  arguments: { name: string; value: string }[];
  /** From the call to its result, less the wait for an approval. Unset while it runs. */
  durationMs?: number;
  /** For a command that has ended by itself. */
  exitCode?: number;
  /** For a command that was killed, such as `SIGTERM`. */
  signal?: string;
  /** The last lines of the output, with their colour codes. Unset if there is none, or if a field below shows it. */
  output?: { text: string; isWhole: boolean };
  /** What a read returned. */
  read?: { firstLine: number; lines: string[]; totalLines: number };
  /** What a search found. A search for names has files without matches. `total` includes what DSH left out. */
  search?: { files: { path: string; matches: { line: number; text: string }[] }[]; total: number };
  /** They are fetched with `session.attachment`. */
  images?: Attachment[];
  /** The detail was too large, and its longest texts and lists have been truncated. */
  truncated?: boolean;
}

/**
 * A part of a call's whole output. The pages, joined in order, are that output with its colour codes. `offset` counts
 * bytes. DSH's file with the output can go between two pages, so start again if `total` changes.
 */
export interface ToolOutputPage {
  text: string;
  /** The `offset` of the next page. Unset on the last. */
  nextOffset?: number;
  /**
   * On every page, for a command that has ended by itself, but not for `run_code` or a background job. It is read from
   * the end of DSH's result, so a command that succeeds can print a false one.
   */
  exitCode?: number;
  /** The size of all pages together, in the units of `offset`. */
  total: number;
  /**
   * On every page, if the pages are not all that the call printed. `expired`: DSH shortened the output, and its file
   * with the rest is gone or cannot be trusted. `tooLarge`: DSH kept no whole copy.
   */
  incomplete?: "expired" | "tooLarge";
}
