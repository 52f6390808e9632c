// Keeps what a person has typed and not yet sent, across reloads: prompts with their attachments, and answers to
// questions.
import { type Signal, signal } from "@preact/signals";
import { del, get, set } from "idb-keyval";
import type { Attached } from "./files.ts";
import { localKeys, readLocal, writeLocal } from "./storage.ts";

const ANSWERS_PREFIX = "draft answers:";

export interface DraftAnswer {
  selected: string[];
  custom: string;
}

interface DraftAnswers {
  sessionId: string;
  /** In the order of the questions. */
  answers: DraftAnswer[];
}

const drafts = new Map<string, Draft>();
const answers = new Map<string, DraftAnswers>();

export function draftOf(sessionId: string): Draft {
  return drafts.get(sessionId) ?? drafts.set(sessionId, new Draft(`draft:${sessionId}`)).get(sessionId) as Draft;
}

export function hasDraft(sessionId: string): boolean {
  return [`draft:${sessionId}`, `files of draft:${sessionId}`].some(readLocal) ||
    Boolean(drafts.get(sessionId)?.text.peek());
}

export function draftAnswersOf(requestId: string): DraftAnswers | undefined {
  return answers.get(requestId) ?? JSON.parse(readLocal(ANSWERS_PREFIX + requestId) ?? "null") ?? undefined;
}

/** Without `draft`, deletes the stored answers. */
export function setDraftAnswers(requestId: string, draft?: DraftAnswers): void {
  if (draft) answers.set(requestId, draft);
  else answers.delete(requestId);
  writeLocal(ANSWERS_PREFIX + requestId, draft && JSON.stringify(draft));
}

export function requestIdsWithDrafts(): Set<string> {
  return new Set([...answers.keys(), ...localKeys(ANSWERS_PREFIX).map((key) => key.slice(ANSWERS_PREFIX.length))]);
}

/** Clears only the drafts in memory. The stored ones are erased with the rest of the app's data. */
export function forgetDrafts(): void {
  drafts.clear();
  answers.clear();
}

/**
 * What has been typed and attached in one session. The text goes to localStorage, which is synchronous, so that no
 * reload can lose it. The files go to IndexedDB.
 */
class Draft {
  readonly text: Signal<string>;
  readonly files = signal<Attached[]>([]);
  readonly #key: string;

  constructor(key: string) {
    this.#key = key;
    this.text = signal(readLocal(key) ?? "");
    get<Attached[]>(key).then((stored = []) => this.files.value = [...stored, ...this.files.peek()]);
    // Follows changes in other tabs. Otherwise a prompt that was sent there would stay here, and could be sent again.
    addEventListener("storage", async ({ key: changed, newValue }) => {
      if (changed === key) this.text.value = newValue ?? "";
      if (changed === `files of ${key}`) this.files.value = await get(key) ?? [];
    });
  }

  setText(text: string): void {
    this.text.value = text;
    writeLocal(this.#key, text || undefined);
  }

  prepend(text: string): void {
    this.setText([text, this.text.peek()].filter(Boolean).join("\n\n"));
  }

  async setFiles(files: Attached[]): Promise<void> {
    this.files.value = files;
    await (files.length > 0 ? set(this.#key, files) : del(this.#key));
    writeLocal(`files of ${this.#key}`, files.length > 0 ? crypto.randomUUID() : undefined);
  }
}
