// What phones are told of a session's folder: its changes in git, which are our extension, and its files, in
// DeepPilot's shapes. All paths are relative to the session's folder, with forward slashes.

export interface ChangedFile {
  path: string;
  status: "modified" | "added" | "deleted" | "renamed" | "untracked" | "conflicted";
  /** Numbers of lines. Both are 0 for a file that is `binary` or `uncounted`. */
  added: number;
  deleted: number;
  /** For a renamed file. */
  oldPath?: string;
  binary?: true;
  /** The lines were not counted, because the file or the list is too large, or the change is `onlyStaged`. */
  uncounted?: true;
  /** The change is staged, and was then undone in the file. Its diff is of what is staged. */
  onlyStaged?: true;
}

export interface GitStatus {
  /** With a detached HEAD, the start of the commit's id. */
  branch: string;
  /** In the order of their paths. */
  files: ChangedFile[];
  /** How many more files have changed than the list holds. */
  omitted?: number;
  /** How many submodules were not looked into, because there are too many or git cannot read them. */
  skippedSubmodules?: number;
  /** The branch that this one started from, if there is one and HEAD has commits that it lacks. */
  base?: string;
  /** Set if the session's folder is this far below the top of the repository. Only its own changes are listed. */
  subfolder?: string;
}

/** The messages of refusals that people meet in ordinary use. They are fixed, so that a client can translate them. */
export const PROJECT_REFUSALS = {
  noFolder: "The session's folder no longer exists.",
  noGit: "git is not installed on the computer, or is not on the bridge's PATH.",
  oldGit: "The computer's git is too old.",
  noRepository: "The session's folder is not in a git repository.",
  ignoredFolder: "The git repository around the session's folder ignores it.",
  otherFolder: "This folder's .git belongs to another folder, as in a copied worktree.",
  badName: "This file's name is not UTF-8.",
  otherOwner: "git does not trust this repository, because it belongs to another user.",
  noBase: "This branch has no base to compare with.",
  gitTooSlow: "git took too long.",
  gitBusy: "Too many requests are waiting for git.",
  badRepository: "git cannot read this repository. Run git status on the computer to see why.",
  badIndex: "The repository's index is unreadable, or larger than 256 MiB.",
  notDownloaded: "The earlier version of this file has not been downloaded to the computer.",
  noFile: "There is no such file.",
  outside: "This is outside the session's folder.",
  unreadable: "The bridge may not read this.",
  notRegular: "This is not a regular file.",
  notFolder: "This is not a folder.",
  longLine: "This file has a line that is longer than 256 KiB.",
  tooFar: "Only the first 256 MiB of a file can be read as text.",
  notText: "This file is not UTF-8 text.",
  tooLarge: "This file is larger than 32 MiB.",
  changed: "The file or its folder has changed meanwhile.",
} as const;

export type ProjectRefusal = typeof PROJECT_REFUSALS[keyof typeof PROJECT_REFUSALS];

export interface FileEntry {
  name: string;
  path: string;
  kind: "file" | "directory";
  bytes?: number;
}

/** One folder's entries, or the results of a search. */
export interface FileListing {
  /** Names the session's folder in later requests. It is void after a restart of the bridge. */
  rootRef: string;
  /** The folder's absolute path. */
  rootLabel: string;
  path: string;
  entries: FileEntry[];
  /** There are more entries or matches. */
  truncated: boolean;
  /** The search gave up before it had seen every file. */
  incomplete?: boolean;
  query?: string;
}

export interface FileInfo {
  name: string;
  /** Changes when the file does. */
  version: string;
  /** By the file's extension. Source code, Markdown, HTML and SVG are all `text/plain`. */
  mediaType: string;
  bytes?: number;
}

export interface FileText extends FileInfo {
  /** The number of the first line, from 1. */
  offset: number;
  text: string;
  /** How many lines `text` has. */
  lines: number;
  eof: boolean;
}

export interface FileManifest extends FileInfo {
  transferId: string;
  bytes: number;
  /** In hex. */
  sha256: string;
}
