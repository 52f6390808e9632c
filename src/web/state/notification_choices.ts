// What the person has chosen for one computer's notifications: which kinds, the sound, and quiet hours. The choices are
// kept in this browser, so that they can be changed while the bridge is out of reach, and go to the bridge with each
// registration.
import { computed, signal } from "@preact/signals";
import type { Notice } from "../../protocol/objects.ts";
import { MINUTE } from "../../runtime/clock.ts";
import type { ComputerStorage } from "./computer_storage.ts";

const KEY = "notification choices";
/** Present from a change until the bridge has confirmed it. */
const UNSENT_KEY = "notification choices unsent";

interface Choices {
  /** A kind that is not in here is on. */
  categories: Partial<Record<Notice["category"], boolean>>;
  soundEnabled: boolean;
  /** The times are minutes since midnight. They are kept while quiet hours are off. */
  quietHours: { enabled: boolean; startMinutes: number; endMinutes: number };
}

const DEFAULTS: Choices = {
  categories: {},
  soundEnabled: true,
  quietHours: { enabled: false, startMinutes: 22 * 60, endMinutes: 7 * 60 },
};

/** No event says that the zone has changed, so it is read again whenever this rises. */
const zoneChecks = signal(0);
/** The zone that quiet hours are in. The first read is slow, so an app without them never makes it. */
export const timeZone = computed(() => (zoneChecks.value, new Intl.DateTimeFormat().resolvedOptions().timeZone));

/** Keeps `timeZone` current for as long as the page lives. */
export function watchTimeZone(): void {
  const check = () => zoneChecks.value++;
  document.addEventListener("visibilitychange", check);
  setInterval(check, MINUTE);
}

export class NotificationChoices {
  readonly chosen = signal(DEFAULTS);
  readonly areUnsent = signal(false);
  readonly #storage: ComputerStorage;

  constructor(storage: ComputerStorage) {
    this.#storage = storage;
    this.#load();
    // Another tab has changed them. This one would otherwise undo that with its next registration.
    storage.onLocalChange(KEY, () => this.#load());
  }

  choose(change: Partial<Choices>): void {
    const chosen = { ...this.chosen.peek(), ...change };
    this.#storage.writeLocal(KEY, JSON.stringify(chosen));
    this.#storage.writeLocal(UNSENT_KEY, "1");
    this.areUnsent.value = true;
    this.chosen.value = chosen;
  }

  /** Call it when the bridge has confirmed `sent`. */
  markSent(sent: Choices): void {
    if (sent !== this.chosen.peek()) return;
    this.#storage.writeLocal(UNSENT_KEY);
    this.areUnsent.value = false;
  }

  #load(): void {
    this.areUnsent.value = this.#storage.readLocal(UNSENT_KEY) !== undefined;
    try {
      this.chosen.value = { ...DEFAULTS, ...JSON.parse(this.#storage.readLocal(KEY) ?? "{}") };
    } catch {
      this.chosen.value = DEFAULTS;
    }
  }
}
