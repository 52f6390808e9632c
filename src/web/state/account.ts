// The computers that this browser is paired with: loading them at the start, adding one, and erasing one.
import { computed, effect, signal } from "@preact/signals";
import { getMany, keys } from "idb-keyval";
import type { Identity } from "../../client/identity.ts";
import { showBadge } from "./badge.ts";
import { Computer } from "./computer.ts";
import { IDENTITY, idsWith, storedKey, UNCONFIRMED } from "./computer_ids.ts";
import { ComputerStorage } from "./computer_storage.ts";
import { LABEL, nameAmong, newLabel, readLabels } from "./labels.ts";
import { writeLocal } from "./storage.ts";

/** In the order of their labels. Empty if this browser is not paired. */
export const computers = signal<Computer[]>([]);
/** Names and colours are shown only then. */
export const hasSeveral = computed(() => computers.value.length > 1);
/** The id of the computer that the list and the inbox are narrowed to. */
export const filter = signal<string | undefined>(undefined);
export const shownComputers = computed(() => computers.value.filter(({ id }) => id === (filter.value ?? id)));

/** Tells the app's other tabs that a computer has come or gone. */
const otherTabs = new BroadcastChannel("computers");

export function computerOf(id: string | undefined): Computer | undefined {
  return computers.value.find((computer) => computer.id === id);
}

/** How many approvals and questions wait on these computers. */
export function waitingOn(some: Computer[]): number {
  return some.reduce((sum, { cards }) => sum + cards.value.length, 0);
}

export function nameOf({ label }: Computer): string {
  return nameAmong(label.value, computers.value.map((other) => other.label.value));
}

/** Resolves to the ids of the computers whose pairing may or may not have gone through. */
export async function loadComputers(): Promise<string[]> {
  const { paired, unconfirmed } = await readStored().catch(() => ({ paired: [], unconfirmed: [] }));
  for (const { label, identity } of paired) put(new Computer(label, identity));
  otherTabs.onmessage = async ({ data: { removed } }) => {
    // This tab has a copy of its own in memory, which it would otherwise store again.
    const computer = computerOf(removed);
    if (computer) await erase(computer, []);
    location.reload();
  };
  await Promise.all(computers.peek().map(({ restored }) => restored));
  return unconfirmed;
}

/** The id of a computer that has notifications on. Just after the start that is not known yet. */
export function notifyingId(): string | undefined {
  return computers.peek().find(({ notifications }) => notifications.isOn.peek())?.id;
}

/**
 * Stores a pairing, in place of any earlier one with that computer, and connects. A new computer gets notifications as
 * the one with `followedId` does.
 */
export async function addComputer(id: string, identity: Identity, followedId = notifyingId()): Promise<void> {
  const [storage, earlier] = [new ComputerStorage(id), computerOf(id)];
  const label = earlier?.label.peek() ?? newLabel(id, computers.peek().map((other) => other.label.peek()));
  await storage.set(LABEL, label);
  await storage.set(IDENTITY, identity);
  await storage.delete(UNCONFIRMED);
  // Without this, the browser may delete the key when it is short of space.
  navigator.storage?.persist?.();
  earlier?.stop();
  if (earlier?.identity.deviceId !== identity.deviceId) await earlier?.copies.erase();
  const computer = new Computer(label, identity);
  const followed = !earlier && computerOf(followedId);
  if (followed) computer.notifications.follow(followed.notifications);
  put(computer);
  filter.value = undefined;
  if (id) otherTabs.postMessage({ added: id });
}

/** Removes the computer's key, and all else that the app has stored of it. */
export async function forget(computer: Computer): Promise<void> {
  await computer.notifications.remove().catch(() => {});
  await erase(computer, []);
  if (!hasSeveral.peek()) writeLocal("language");
  otherTabs.postMessage({ removed: computer.id });
  // The page that loads now may no longer connect to that computer.
  location.replace("/");
}

function put(computer: Computer): void {
  const others = computers.peek().filter(({ id }) => id !== computer.id);
  computers.value = [...others, computer].sort((a, b) => a.label.peek().place - b.label.peek().place);
  // Whoever holds a revoked phone should find nothing of the work on it.
  effect(() => void (computer.status.value === "revoked" && erase(computer, [IDENTITY, UNCONFIRMED, LABEL])));
}

/** Stops the computer, and deletes all that the phone keeps of it, but for the keys in `kept`. */
async function erase(computer: Computer, kept: string[]): Promise<void> {
  computer.stop();
  const { storage, copies, notifications, identity } = computer;
  // A tab that was suspended can get here long after another has paired anew.
  const stored = await storage.get<Identity>(IDENTITY);
  if (stored && stored.deviceId !== identity.deviceId) return;
  await Promise.all([copies.erase(), storage.erase(kept), notifications.close(() => true)]);
  await showBadge().catch(() => {});
}

/** Fails if the browser blocks IndexedDB. */
async function readStored() {
  const storedKeys = await keys<string>();
  const ids = idsWith(IDENTITY, storedKeys);
  const [labels, identities] = await Promise.all([
    readLabels(ids),
    getMany<Identity>(ids.map((id) => storedKey(id, IDENTITY))),
  ]);
  const paired = labels.map((label, at) => ({ label, identity: identities[at] as Identity }));
  return { paired, unconfirmed: idsWith(UNCONFIRMED, storedKeys).filter((id) => !ids.includes(id)) };
}
