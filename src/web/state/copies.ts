// Keeps a copy of a computer's list and of its recently read conversations on the phone, so that the app opens with
// them at once and without a network. All of it can be fetched again, so no failure here is an error. The copies have a
// database of their own, and can be dropped without touching a key or a draft.
import { signal } from "@preact/signals";
import { clear, createStore, get, promisifyRequest } from "idb-keyval";
import type { Welcome } from "../../protocol/login.ts";
import type { Card, Message, SessionSummary } from "../../protocol/objects.ts";
import { SECOND, systemClock, within } from "../../runtime/clock.ts";
import { readLocal, writeLocal } from "./storage.ts";

/** In localStorage while the person has switched copies off. */
export const NO_COPIES = "no copies";
const MAX_CONVERSATIONS = 20;
/** As many as a conversation opens with. More would slow the first screen. */
const MAX_ROWS = 50;
/** In characters of JSON. */
const MAX_LENGTH = { sessions: 750_000, cards: 250_000, rows: 250_000 };
/** A change is written soon, but a stream of them no more often than this. */
const WRITE_MS = { soon: 100, apart: 2 * SECOND };
/** Nothing waits longer for a database that is blocked. */
const BLOCKED_MS = 2 * SECOND;

/** The copies are stored as JSON, so fields may be added but not changed. */
interface Copy {
  /** When it was last known to be up to date, by the phone's clock. */
  asOf: number;
}

export interface ListCopy extends Copy {
  welcome: Welcome;
  sessions: SessionSummary[];
  archivedActive: SessionSummary[];
  cards: Card[];
  /** The events after it bring the copy up to date. Unset if the copy lacks anything. */
  cursor: number | undefined;
}

export interface ConversationCopy extends Copy {
  rows: Message[];
  hasMore: boolean;
  sinceSeq: number | undefined;
}

const database = createStore("copies", "copies");

export const keepsCopies = signal(readLocal(NO_COPIES) === undefined);
addEventListener("storage", ({ key, newValue }) => key === NO_COPIES && (keepsCopies.value = newValue === null));

export async function setKeepsCopies(isOn: boolean): Promise<void> {
  writeLocal(NO_COPIES, isOn ? undefined : "");
  keepsCopies.value = isOn;
  if (!isOn) await dropAllCopies();
}

export function dropAllCopies(): Promise<void> {
  return attempt(() => clear(database));
}

export class Copies {
  /** The start of each key. With the device's id in it, no copy is shown under another pairing. */
  readonly #owner: [computerId: string, deviceId: string];
  #unwritten: { list?: ListCopy; conversations: Map<string, ConversationCopy | undefined> } = {
    conversations: new Map(),
  };
  #timer: ReturnType<typeof setTimeout> | undefined;
  #writtenAt = -Infinity;

  constructor(computerId: string, deviceId: string) {
    this.#owner = [computerId, deviceId];
  }

  readList(): Promise<ListCopy | undefined> {
    return this.#read("list");
  }

  async readConversation(sessionId: string): Promise<ConversationCopy | undefined> {
    const { conversations } = this.#unwritten;
    return conversations.has(sessionId) ? conversations.get(sessionId) : await this.#read("conversation", sessionId);
  }

  saveList(copy: ListCopy): void {
    this.#unwritten.list = copy;
    this.#writeLater();
  }

  /** Without `copy`, deletes it. */
  saveConversation(sessionId: string, copy?: ConversationCopy): void {
    this.#unwritten.conversations.set(sessionId, copy);
    this.#writeLater();
  }

  /** Writes what waits, in one transaction, so that an erasure comes wholly before it or after it. */
  flush(): void {
    const { list, conversations } = this.#take();
    if (!keepsCopies.peek() || (!list && conversations.size === 0)) return;
    this.#writtenAt = performance.now();
    const write = (store: IDBObjectStore) => {
      if (list) store.put(JSON.stringify(boundedList(list)), this.#key("list"));
      const earlier = store.get(this.#key("recent"));
      earlier.onsuccess = () => {
        const recent = [...new Set([...[...conversations.keys()].reverse(), ...earlier.result ?? []])];
        for (const sessionId of recent.splice(MAX_CONVERSATIONS)) conversations.set(sessionId, undefined);
        store.put(recent, this.#key("recent"));
        for (const [sessionId, copy] of conversations) {
          const key = this.#key("conversation", sessionId);
          if (copy) store.put(JSON.stringify(boundedConversation(copy)), key);
          else store.delete(key);
        }
      };
      return promisifyRequest(store.transaction);
    };
    // A storage that is full needs its room for drafts and prompts.
    attempt(() => database("readwrite", write).catch(dropAllCopies));
  }

  /** Deletes the computer's copies, those of an earlier pairing too. */
  erase(): Promise<void> {
    this.#take();
    const [computerId] = this.#owner;
    return attempt(() =>
      database("readwrite", (store) => {
        // In a key, an array sorts after every string.
        store.delete(IDBKeyRange.bound([computerId], [computerId, []]));
        return promisifyRequest(store.transaction);
      })
    );
  }

  #key(...parts: string[]): string[] {
    return [...this.#owner, ...parts];
  }

  async #read<T>(...parts: string[]): Promise<T | undefined> {
    try {
      return keepsCopies.peek() ? JSON.parse(await get(this.#key(...parts), database) ?? "") : undefined;
    } catch {
      return undefined;
    }
  }

  #writeLater(): void {
    const waitMs = Math.max(WRITE_MS.soon, this.#writtenAt + WRITE_MS.apart - performance.now());
    this.#timer ??= setTimeout(() => this.flush(), waitMs);
  }

  #take() {
    const taken = this.#unwritten;
    this.#unwritten = { conversations: new Map() };
    clearTimeout(this.#timer);
    this.#timer = undefined;
    return taken;
  }
}

function attempt(work: () => Promise<unknown>): Promise<void> {
  return within(systemClock, BLOCKED_MS, Promise.resolve().then(work)).then(() => {}, () => {});
}

function boundedList(copy: ListCopy): ListCopy {
  const newestFirst = copy.sessions.toSorted((a, b) => b.lastActivityTs - a.lastActivityTs);
  const sessions = firstThatFit(newestFirst, MAX_LENGTH.sessions);
  const cards = firstThatFit(copy.cards, MAX_LENGTH.cards);
  const isWhole = sessions.length === copy.sessions.length && cards.length === copy.cards.length;
  return { ...copy, sessions, cards, cursor: isWhole ? copy.cursor : undefined };
}

function boundedConversation(copy: ConversationCopy): ConversationCopy {
  const rows = firstThatFit(copy.rows.slice(-MAX_ROWS).reverse(), MAX_LENGTH.rows).reverse();
  // An increment is added to the rows up to `sinceSeq`, so it is of no use without one of them.
  const sinceSeq = Number(rows[0]?.seq) <= Number(copy.sinceSeq) ? copy.sinceSeq : undefined;
  return { ...copy, rows, sinceSeq, hasMore: copy.hasMore || rows.length < copy.rows.length };
}

function firstThatFit<T>(items: T[], length: number): T[] {
  const end = items.findIndex((item) => (length -= JSON.stringify(item).length) < 0);
  return end < 0 ? items : items.slice(0, end);
}
