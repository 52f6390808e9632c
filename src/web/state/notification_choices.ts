// What the person has chosen for notifications: which kinds, the sound, and quiet hours. The choices are kept in this
// browser, so that they can be changed while the bridge is out of reach, and go to the bridge with each registration.
import { signal } from "@preact/signals";
import type { Notice } from "../../protocol/objects.ts";
import { MINUTE } from "../../runtime/clock.ts";
import { readLocal, writeLocal } from "./storage.ts";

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

export const choices = signal(DEFAULTS);
export const areChoicesUnsent = signal(false);
/** The zone that quiet hours are in. */
export const timeZone = signal("UTC");

export function choose(change: Partial<Choices>): void {
  const chosen = { ...choices.peek(), ...change };
  writeLocal(KEY, JSON.stringify(chosen));
  writeLocal(UNSENT_KEY, "1");
  areChoicesUnsent.value = true;
  choices.value = chosen;
}

/** Call it when the bridge has confirmed `sent`. */
export function markSent(sent: Choices): void {
  if (sent !== choices.peek()) return;
  writeLocal(UNSENT_KEY);
  areChoicesUnsent.value = false;
}

/** Reads the choices, and keeps them and the time zone current for as long as the page lives. */
export function watchChoices(): void {
  loadChoices();
  // Another tab has changed them. This one would otherwise undo that with its next registration.
  addEventListener("storage", ({ key }) => key === KEY && loadChoices());
  // No event says that the zone has changed.
  const readZone = () => timeZone.value = new Intl.DateTimeFormat().resolvedOptions().timeZone;
  readZone();
  document.addEventListener("visibilitychange", readZone);
  setInterval(readZone, MINUTE);
}

export function loadChoices(): void {
  areChoicesUnsent.value = readLocal(UNSENT_KEY) !== undefined;
  try {
    choices.value = { ...DEFAULTS, ...JSON.parse(readLocal(KEY) ?? "{}") };
  } catch {
    choices.value = DEFAULTS;
  }
}
