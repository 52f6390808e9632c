// This browser's pairing with a bridge: loading it at the start, pairing from a link, and erasing it.
import { effect, signal } from "@preact/signals";
import { delMany, get, keys, set } from "idb-keyval";
import type { Identity } from "../../client/identity.ts";
import { type Invitation, parseInvitation } from "../../client/invitation.ts";
import { canLogIn, identityFor, PairError, type PairFailure, redeem } from "../../client/pairing.ts";
import { Computer } from "./computer.ts";
import { deviceName } from "./device_name.ts";
import { forgetDrafts } from "./drafts.ts";
import { orOffline } from "./network.ts";
import { loadChoices, watchChoices } from "./notification_choices.ts";
import { goHome } from "./route.ts";
import { localKeys, writeLocal } from "./storage.ts";

/**
 * The bridge may accept a pairing code and its reply be lost. So a new identity is stored under this key before the
 * code is sent, and the app can find out later by logging in with it.
 */
const UNCONFIRMED = "unconfirmed identity";

type Failure = PairFailure | "badLink" | "offline" | "noStorage";

/** The paired computer. Null if this browser is not paired, and undefined until that is known. */
export const computer = signal<Computer | null | undefined>(undefined);
/**
 * The state of the pairing screen: an attempt in progress, or why it failed. While this is set, the screen is shown
 * even if there is an earlier pairing.
 */
export const pairing = signal<
  { isBusy?: true; reason?: Failure; text?: string; invitation?: Invitation | undefined } | undefined
>(
  undefined,
);

export async function start(): Promise<void> {
  watchChoices();
  const identity = await storedIdentity("identity");
  const followLink = () => {
    if (!location.hash.startsWith("#pair")) return;
    const link = location.href;
    // The code must not stay in the history.
    goHome();
    // Web Crypto makes keys only in a secure context. Elsewhere the pairing screen asks for an https address.
    if (isSecureContext) pairWith(link, { isOpened: true });
  };
  computer.value = identity ? new Computer(location.origin, identity) : null;
  followLink();
  addEventListener("hashchange", followLink);
  // Whoever holds a revoked phone should find nothing of the work on it.
  effect(() => {
    if (computer.value?.status.value === "revoked") erase(["identity", UNCONFIRMED]);
  });
  const unconfirmed = !identity && !pairing.peek() && await storedIdentity(UNCONFIRMED);
  if (unconfirmed && await canLogIn(location.origin, unconfirmed) && !pairing.peek()?.isBusy && !computer.peek()) {
    await completePairing(unconfirmed);
  }
}

export async function pairWith(text: string, { isOpened = false } = {}): Promise<void> {
  const invitation = parseInvitation(text);
  const earlier = computer.peek();
  const wasOnline = earlier?.status.peek() === "online";
  if (!invitation) return void (pairing.value = { reason: /pair\W/i.test(text) ? "mistyped" : "badLink", text });
  try {
    pairing.value = { isBusy: true, invitation };
    const known = [earlier?.identity, await storedIdentity(UNCONFIRMED)];
    const identity = await identityFor(location.origin, invitation, { deviceName: deviceName(), earlier: known });
    await set(UNCONFIRMED, identity);
    await redeem(location.origin, invitation.code, identity).catch(async (error) => {
      // The key may be paired despite the error: by this code if the reply was lost, or earlier if a used link was
      // opened again. Logging in tells. But a code that is entered while the app is online is reported as failed.
      if ((wasOnline && !isOpened) || !await canLogIn(location.origin, identity)) throw error;
    });
    await completePairing(identity);
  } catch (error) {
    pairing.value = { reason: error instanceof PairError ? orOffline(error.reason) : "noStorage", text, invitation };
  }
}

/** Removes the key and all else that the app has stored. */
export async function forget(): Promise<void> {
  await erase([]);
  writeLocal("language");
  location.replace("/");
}

async function completePairing(identity: Identity): Promise<void> {
  await set("identity", identity);
  await delMany([UNCONFIRMED]);
  // Without this, the browser may delete the key when it is short of space.
  navigator.storage?.persist?.();
  computer.peek()?.stop();
  computer.value = new Computer(location.origin, identity);
  pairing.value = undefined;
}

async function erase(kept: string[]): Promise<void> {
  const isErased = (key: string) => key !== "language" && !kept.includes(key);
  const { notifications } = computer.peek() ?? {};
  computer.peek()?.stop();
  forgetDrafts();
  for (const key of localKeys().filter(isErased)) writeLocal(key);
  loadChoices();
  await delMany((await keys<string>()).filter(isErased));
  await notifications?.close(() => true);
}

/** Also undefined if the browser blocks IndexedDB. */
async function storedIdentity(key: string): Promise<Identity | undefined> {
  try {
    return await get<Identity>(key);
  } catch {
    return undefined;
  }
}
