// The comments that a person has made on lines of a session's files, until they go to the agent as one prompt. They are
// stored as they are typed, so that they outlive a reload.
import { signal } from "@preact/signals";
import type { DiffLine } from "../../protocol/diffs.ts";
import { truncateText } from "../../runtime/text.ts";
import type { ComputerStorage } from "./computer_storage.ts";

const MAX_QUOTE_LENGTH = 300;

/** The line that a comment is about. It is stored as it is, so fields may be added but not changed. */
export interface Anchor {
  path: string;
  /** For a removed line, its number in the old file. */
  line: number;
  isRemoved: boolean;
  /** The line's text when the comment was made. The file may have changed since. */
  quote: string;
}

type Comment = Anchor & { text: string };

export class Review {
  readonly comments = signal<Comment[]>([]);
  readonly #key: string;
  readonly #storage: ComputerStorage;

  constructor(sessionId: string, storage: ComputerStorage) {
    this.#storage = storage;
    this.#key = `review:${sessionId}`;
    this.load();
  }

  /** Call it when another tab has written to the storage. Comments that were sent there must not be sent again here. */
  load(): void {
    this.comments.value = JSON.parse(this.#storage.readLocal(this.#key) ?? "[]");
  }

  textAt(anchor: Anchor): string | undefined {
    return this.comments.value.find((comment) => isSame(comment, anchor))?.text;
  }

  /** An empty text deletes the comment. */
  set(anchor: Anchor, text: string): void {
    const others = this.comments.peek().filter((comment) => !isSame(comment, anchor));
    const all = text ? [...others, { ...anchor, text }] : others;
    this.comments.value = all.sort((a, b) => a.path.localeCompare(b.path) || a.line - b.line);
    this.#storage.writeLocal(this.#key, all.length > 0 ? JSON.stringify(all) : undefined);
  }
}

/** Undefined for a line that has no number, such as a hunk's header. */
export function anchorOf(path: string, { kind, text, old, new: number }: DiffLine): Anchor | undefined {
  const line = kind === "removed" ? old : number;
  if (line === undefined || kind === "header") return undefined;
  return { path, line, isRemoved: kind === "removed", quote: truncateText(text.trimEnd(), MAX_QUOTE_LENGTH) };
}

/** The prompt for the agent: each comment under its file, its line number and the line's text. */
export function reviewPrompt(comments: Comment[], words: { intro: string; removed: string }): string {
  const parts = comments.map(({ path, line, isRemoved, quote, text }) =>
    `${path}:${line}${isRemoved ? ` (${words.removed})` : ""}\n> ${quote}\n\n${text.trim()}`
  );
  return [words.intro, ...parts].join("\n\n");
}

function isSame(a: Anchor, b: Anchor): boolean {
  return a.path === b.path && a.line === b.line && a.isRemoved === b.isRemoved && a.quote === b.quote;
}
