import { type Signal, signal } from "@preact/signals";
import { del, get, set } from "idb-keyval";
import type { Attached } from "./files.ts";

const drafts = new Map<string, Draft>();

export function draftOf(sessionId: string): Draft {
  return drafts.get(sessionId) ?? drafts.set(sessionId, new Draft(`draft:${sessionId}`)).get(sessionId) as Draft;
}

export function hasDraft(sessionId: string): boolean {
  return [`draft:${sessionId}`, `files of draft:${sessionId}`].some((key) => key in localStorage);
}

/** What has been typed and attached in one session. The text is written at once, so that no reload can be too soon. */
export class Draft {
  readonly text: Signal<string>;
  readonly files = signal<Attached[]>([]);
  readonly #key: string;

  constructor(key: string) {
    this.#key = key;
    this.text = signal(localStorage.getItem(key) ?? "");
    get<Attached[]>(key).then((stored = []) => this.files.value = [...stored, ...this.files.peek()]);
    // Or what another tab has sent would still be here, to be sent again.
    addEventListener("storage", async ({ key: changed, newValue }) => {
      if (changed === key) this.text.value = newValue ?? "";
      if (changed === `files of ${key}`) this.files.value = await get(key) ?? [];
    });
  }

  setText(text: string): void {
    this.text.value = text;
    if (text) localStorage.setItem(this.#key, text);
    else localStorage.removeItem(this.#key);
  }

  async setFiles(files: Attached[]): Promise<void> {
    this.files.value = files;
    await (files.length > 0 ? set(this.#key, files) : del(this.#key));
    if (files.length > 0) localStorage.setItem(`files of ${this.#key}`, crypto.randomUUID());
    else localStorage.removeItem(`files of ${this.#key}`);
  }
}
