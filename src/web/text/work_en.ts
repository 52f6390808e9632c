// The English texts of the screens that show an agent's work: tool cards, output, changes, files and comments.
import type { ProjectRefusal } from "../../protocol/project.ts";

const counted = (count: number, one: string, many = `${one}s`) => `${count} ${count === 1 ? one : many}`;

export const WORK_EN = {
  loadsWhenOnline: "Not connected. This loads when the connection is back.",
  /** The bridge's own sentences are in English already. */
  projectRefusals: undefined as Record<ProjectRefusal, string> | undefined,

  tools: {
    /** The name of a call that has not been carried out, and of one that has. */
    kinds: {
      command: ["Running", "Ran"],
      read: ["Read", "Read"],
      image: ["View", "Viewed"],
      search: ["Search", "Searched"],
      edit: ["Edit", "Edited"],
      write: ["Write", "Wrote"],
      web: ["Look up", "Looked up"],
      job: ["Background job", "Background job"],
      agent: ["Subagent", "Subagent"],
      goal: ["Goal", "Goal"],
      question: ["Ask", "Asked"],
      plan: ["Plan", "Planned"],
      todos: ["To-do list", "To-do list"],
      skill: ["Use skill", "Used skill"],
    },
    /** No verb fits, since the command may have run or been denied. */
    failedCommand: "Command",
    run: {
      read: (count: number) => `read ${counted(count, "file")}`,
      command: (count: number) => `ran ${counted(count, "command")}`,
      search: (count: number) => count === 1 ? "searched once" : `searched ${count} times`,
      other: (count: number) => `used ${counted(count, "tool")}`,
      separator: ", ",
    },
    exitCode: (code: number) => `Exit code ${code}`,
    killed: (signal: string) => `Killed by ${signal}`,
    duration: (ms: number) =>
      ms < 59_950
        ? `${(ms / 1000).toFixed(1)} s`
        : `${Math.floor((ms + 50) / 60_000)} min ${Math.floor((ms + 50) / 1000) % 60} s`,
    output: "Output",
    allOutput: "All output",
    noOutput: "No output",
    incomplete: {
      expired: "DSH shortened this output, and its file with the rest is gone or cannot be used.",
      tooLarge: "This output was too large for DSH to keep all of it.",
    },
    linesRead: (first: number, last: number, total: number) => `Lines ${first} to ${last} of ${total}`,
    matches: (listed: number, total: number) =>
      listed < total ? `The first ${listed} of ${total} matches` : counted(total, "match", "matches"),
    wholeDiff: "Show the whole diff",
  },

  viewer: {
    find: "Find",
    previous: "Previous match",
    next: "Next match",
    wrap: "Wrap lines",
    toEnd: "Go to the end",
    notCopied: "This could not be copied.",
    lineTruncated: "… (the rest of this line is left out)",
    limit: (lines: string) => `Only the first ${lines} lines are shown. The rest is on the computer.`,
    mixed: "This changed while it was loading, so its lines may not fit together.",
  },

  project: {
    changes: "Changes",
    files: "Files",
    diff: "Diff",
    refresh: "Refresh",
    turnedOff: "Files and changes are turned off on the computer, with `--no-files`.",
    needsScopes: "To see files and changes, a device must be allowed to read sessions and to send prompts.",
    uncommitted: "Uncommitted",
    since: (base: string | undefined) => `Since ${base ?? "the base"}`,
    noChanges: { head: "Nothing differs from the last commit.", base: "Nothing differs from the base." },
    changedFiles: (count: number) => `${counted(count, "file")} changed`,
    status: {
      modified: "Edited",
      added: "Added",
      deleted: "Deleted",
      renamed: "Moved",
      untracked: "New",
      conflicted: "Conflict",
    },
    binaryLabel: "Binary",
    omitted: (count: number) => `Not listed or counted: ${counted(count, "more file")}.`,
    notListed: (count: number) => `Not listed: ${counted(count, "more file")}.`,
    onlyStaged: "Only staged",
    skippedSubmodules: (count: number) => `Not checked for changes: ${counted(count, "submodule")}.`,
    notUtf8: "Some of this text is not UTF-8, and shows as \ufffd. It may be GBK or the like.",
    someUncounted: "Lines are not counted in very large files, nor in very many new ones.",
    subfolder: (path: string) => `Only changes in the session's folder are shown, which is ${path} in the repository.`,
    openFile: "Open the file",
    nextFile: (name: string) => `Next: ${name}`,
    binary: "This is a binary file, so it has no lines to compare.",
    oversized: "This file is too large to compare here.",
    expired: "DSH no longer has this diff. It keeps the changes of a turn only while it has the session loaded.",
    noLinesDiffer: "No lines differ.",
    diffTruncated: "The diff goes on, but is too large to send in full.",
    showHidden: "Show hidden files",
    findFile: "Find a file by name",
    noMatch: "No file matches.",
    emptyFolder: "This folder is empty.",
    onlyFirst: (count: number) => `Only the first ${count} are shown. Search by name for the others.`,
    searchIncomplete: "The project is too large to search all of it, so there may be more.",
    sameName: "Files with a name like it",
    emptyFile: "This file is empty.",
    noPreview: (size: string) => `It has ${size}. The button at the top saves or shares it.`,
    preview: "Show as a document",
    source: "Show the source",
    saveOrShare: "Save or share",
    share: "Share",
  },

  review: {
    hint: "Tap a line to comment on it.",
    comment: "Comment",
    placeholder: "What should change here?",
    done: "Done",
    delete: "Delete the comment",
    count: (count: number) => counted(count, "comment"),
    open: (count: number) => `Review ${counted(count, "comment")}`,
    send: "Send to the agent",
    offline: "The comments are kept, and can be sent when the connection is back.",
    /** These are for the agent. */
    prompt: {
      intro: "Please address these review comments. Each has its file and line, and quotes that line as it was.",
      removed: "a removed line, by its old number",
    },
  },
};
