// The part of localStorage and of IndexedDB that belongs to one computer. Two computers can have sessions with the same
// id, and one must be erased without the others.
import { del, delMany, get, getMany, keys, set } from "idb-keyval";
import { splitKey, storedKey } from "./computer_ids.ts";
import { dropAllCopies, NO_COPIES } from "./copies.ts";
import { localKeys, readLocal, writeLocal } from "./storage.ts";

/** These belong to the app. Having no prefix, they would otherwise go with the computer that serves it. */
const APP_KEYS = ["language", NO_COPIES];

export class ComputerStorage {
  readonly #id: string;

  constructor(computerId: string) {
    this.#id = computerId;
  }

  readLocal(key: string): string | undefined {
    return readLocal(storedKey(this.#id, key));
  }

  /** Without `value`, removes the key. */
  writeLocal(key: string, value?: string): void {
    writeLocal(storedKey(this.#id, key), value);
  }

  localKeys(prefix: string): string[] {
    return this.#own(localKeys()).filter((key) => key.startsWith(prefix));
  }

  /** Calls `listener` when another tab has changed that key of localStorage. */
  onLocalChange(key: string, listener: () => void): void {
    addEventListener("storage", (event) => event.key === storedKey(this.#id, key) && listener());
  }

  async get<T>(key: string): Promise<T | undefined> {
    return await get(storedKey(this.#id, key));
  }

  async getAll<T>(prefix: string): Promise<T[]> {
    const wanted = this.#own(await keys()).filter((key) => key.startsWith(prefix));
    return (await getMany<T>(wanted.map((key) => storedKey(this.#id, key)))).filter((value) => value !== undefined);
  }

  /** If the storage is full, the copies of lists and conversations make room. They can be fetched again. */
  async set(key: string, value: unknown): Promise<void> {
    const write = () => set(storedKey(this.#id, key), value);
    await write().catch(() => dropAllCopies().then(write));
  }

  async delete(key: string): Promise<void> {
    await del(storedKey(this.#id, key));
  }

  async erase(kept: string[]): Promise<void> {
    const isErased = (key: string) => !APP_KEYS.includes(key) && !kept.includes(key);
    for (const key of this.localKeys("").filter(isErased)) this.writeLocal(key);
    await delMany(this.#own(await keys()).filter(isErased).map((key) => storedKey(this.#id, key)));
  }

  #own(storedKeys: string[]): string[] {
    return storedKeys.map(splitKey).filter(({ id }) => id === this.#id).map(({ key }) => key);
  }
}
