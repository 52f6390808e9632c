// Keeps what a person has typed for one computer and not yet sent, across reloads: prompts with their attachments, and
// answers to questions.
import { type Signal, signal } from "@preact/signals";
import type { ComputerStorage } from "./computer_storage.ts";
import type { Attached } from "./files.ts";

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

export class Drafts {
  readonly #storage: ComputerStorage;
  readonly #drafts = new Map<string, Draft>();
  readonly #answers = new Map<string, DraftAnswers>();

  constructor(storage: ComputerStorage) {
    this.#storage = storage;
  }

  of(sessionId: string): Draft {
    const draft = this.#drafts.get(sessionId) ?? new Draft(`draft:${sessionId}`, this.#storage);
    this.#drafts.set(sessionId, draft);
    return draft;
  }

  has(sessionId: string): boolean {
    return [`draft:${sessionId}`, `files of draft:${sessionId}`].some((key) => this.#storage.readLocal(key)) ||
      Boolean(this.#drafts.get(sessionId)?.text.peek());
  }

  answersOf(requestId: string): DraftAnswers | undefined {
    return this.#answers.get(requestId) ??
      JSON.parse(this.#storage.readLocal(ANSWERS_PREFIX + requestId) ?? "null") ?? undefined;
  }

  /** Without `draft`, deletes the stored answers. */
  setAnswers(requestId: string, draft?: DraftAnswers): void {
    if (draft) this.#answers.set(requestId, draft);
    else this.#answers.delete(requestId);
    this.#storage.writeLocal(ANSWERS_PREFIX + requestId, draft && JSON.stringify(draft));
  }

  /** The questions that have answers here. */
  get requestIds(): Set<string> {
    const stored = this.#storage.localKeys(ANSWERS_PREFIX).map((key) => key.slice(ANSWERS_PREFIX.length));
    return new Set([...this.#answers.keys(), ...stored]);
  }
}

/**
 * What has been typed and attached in one session. The text goes to localStorage, which is synchronous, so that no
 * reload can lose it. The files go to IndexedDB.
 */
class Draft {
  readonly text: Signal<string>;
  readonly files = signal<Attached[]>([]);
  readonly #key: string;
  readonly #storage: ComputerStorage;

  constructor(key: string, storage: ComputerStorage) {
    this.#key = key;
    this.#storage = storage;
    this.text = signal(storage.readLocal(key) ?? "");
    storage.get<Attached[]>(key).then((stored = []) => this.files.value = [...stored, ...this.files.peek()]);
    // Follows changes in other tabs. Otherwise a prompt that was sent there would stay here, and could be sent again.
    storage.onLocalChange(key, () => this.text.value = storage.readLocal(key) ?? "");
    storage.onLocalChange(`files of ${key}`, async () => this.files.value = await storage.get(key) ?? []);
  }

  setText(text: string): void {
    this.text.value = text;
    this.#storage.writeLocal(this.#key, text || undefined);
  }

  prepend(text: string): void {
    this.setText([text, this.text.peek()].filter(Boolean).join("\n\n"));
  }

  async setFiles(files: Attached[]): Promise<void> {
    this.files.value = files;
    await (files.length > 0 ? this.#storage.set(this.#key, files) : this.#storage.delete(this.#key));
    this.#storage.writeLocal(`files of ${this.#key}`, files.length > 0 ? crypto.randomUUID() : undefined);
  }
}
