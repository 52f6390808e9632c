// Remembers which sessions' latest activity the person has seen on this device. All its times are sessions' own
// `lastActivityTs`, so the phone's clock does not matter.
import { signal } from "@preact/signals";
import type { SessionSummary } from "../../protocol/objects.ts";
import type { ComputerStorage } from "./computer_storage.ts";

const KEY = "seen";
const MAX_SESSIONS = 500;

type Session = Pick<SessionSummary, "id" | "lastActivityTs">;

/** As it is stored. A later release may add fields, and must keep the meaning of these. */
interface Marks {
  /** The bridge that they are for. */
  audience: string;
  /** All activity up to this time counts as seen. */
  upTo: number;
  /** The same for single sessions, newest first. */
  sessions: [id: string, upTo: number][];
}

export class Seen {
  readonly #audience: string;
  readonly #storage: ComputerStorage;
  readonly #marks = signal<Marks | undefined>(undefined);

  constructor(audience: string, storage: ComputerStorage) {
    this.#audience = audience;
    this.#storage = storage;
    this.#load();
    storage.onLocalChange(KEY, () => this.#load());
  }

  #load(): void {
    try {
      const marks: Marks = JSON.parse(this.#storage.readLocal(KEY) ?? "");
      if (marks.audience === this.#audience && marks.sessions.every(Array.isArray)) this.#marks.value = marks;
    } catch {
      // With nothing readable stored, this device starts as a new one does.
    }
  }

  /** Gives a newly paired device a clean start: what has happened so far is not news. */
  start(all: Session[]): void {
    if (!this.#marks.peek()) this.markAll(all);
  }

  has({ id, lastActivityTs }: Session): boolean {
    const marks = this.#marks.value;
    return !marks || lastActivityTs <= marks.upTo ||
      marks.sessions.some(([seenId, upTo]) => seenId === id && lastActivityTs <= upTo);
  }

  mark(session: Session): void {
    const marks = this.#marks.value;
    if (!marks || this.has(session)) return;
    const sessions = marks.sessions.filter(([id]) => id !== session.id);
    sessions.push([session.id, session.lastActivityTs]);
    sessions.sort((a, b) => b[1] - a[1]);
    // The session that no longer fits must not turn unseen again, so all that is as old counts as seen.
    this.#save(sessions[MAX_SESSIONS]?.[1] ?? marks.upTo, sessions.slice(0, MAX_SESSIONS));
  }

  markAll(all: Session[]): void {
    this.#save(all.reduce((newest, { lastActivityTs }) => Math.max(newest, lastActivityTs), 0), []);
  }

  #save(upTo: number, sessions: Marks["sessions"]): void {
    this.#storage.writeLocal(KEY, JSON.stringify(this.#marks.value = { audience: this.#audience, upTo, sessions }));
  }
}
