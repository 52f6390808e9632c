// Whether this browser is paired, and the steps between the two.
import { effect, signal } from "@preact/signals";
import { delMany, get, keys, set } from "idb-keyval";
import type { Identity } from "../../client/identity.ts";
import { type Invitation, parseInvitation } from "../../client/invitation.ts";
import { canLogIn, identityFor, PairError, type PairFault, redeem } from "../../client/pairing.ts";
import { Computer } from "./computer.ts";
import { deviceName } from "./device_name.ts";
import { forgetDrafts } from "./drafts.ts";
import { orOffline } from "./network.ts";
import { goHome } from "./route.ts";
import { localKeys, writeLocal } from "./storage.ts";

/** An identity is stored here before its code is spent, since the bridge may pair it and its reply be lost. */
const UNCONFIRMED = "unconfirmed identity";

type Fault = PairFault | "badLink" | "offline" | "noStorage";

/** Null if it is not paired, and undefined until that is known. */
export const computer = signal<Computer | null | undefined>(undefined);
/** Set while the pairing screen is to be shown over an earlier pairing, and while it has something to say. */
export const pairing = signal<
  { isBusy?: true; fault?: Fault; text?: string; invitation?: Invitation | undefined } | undefined
>(
  undefined,
);

export async function start(): Promise<void> {
  const identity = await stored("identity");
  const followLink = () => {
    if (!location.hash.startsWith("#pair")) return;
    const link = location.href;
    // The code must not stay in the history.
    goHome();
    // Without a secure context there are no keys, and the pairing screen says so.
    if (isSecureContext) pairWith(link, { isOpened: true });
  };
  computer.value = identity ? new Computer(location.origin, identity) : null;
  followLink();
  addEventListener("hashchange", followLink);
  // Whoever holds a revoked phone should find nothing of the work on it.
  effect(() => {
    if (computer.value?.status.value === "revoked") erase(["identity", UNCONFIRMED]);
  });
  const unconfirmed = !identity && !pairing.peek() && await stored(UNCONFIRMED);
  if (unconfirmed && await canLogIn(location.origin, unconfirmed) && !pairing.peek()?.isBusy && !computer.peek()) {
    await adopt(unconfirmed);
  }
}

export async function pairWith(text: string, { isOpened = false } = {}): Promise<void> {
  const invitation = parseInvitation(text);
  const earlier = computer.peek();
  const wasOnline = earlier?.status.peek() === "online";
  if (!invitation) return void (pairing.value = { fault: /pair\W/i.test(text) ? "mistyped" : "badLink", text });
  try {
    pairing.value = { isBusy: true, invitation };
    const known = [earlier?.identity, await stored(UNCONFIRMED)];
    const identity = await identityFor(location.origin, invitation, { deviceName: deviceName(), earlier: known });
    await set(UNCONFIRMED, identity);
    await redeem(location.origin, invitation.code, identity).catch(async (error) => {
      // The key may be paired all the same: by this very code if a reply was lost, or long ago if an old link is opened.
      if ((wasOnline && !isOpened) || !await canLogIn(location.origin, identity)) throw error;
    });
    await adopt(identity);
  } catch (error) {
    pairing.value = { fault: error instanceof PairError ? orOffline(error.fault) : "noStorage", text, invitation };
  }
}

/** Removes the key and all else that the app has stored. */
export async function forget(): Promise<void> {
  await erase([]);
  writeLocal("language");
  location.replace("/");
}

async function adopt(identity: Identity): Promise<void> {
  await set("identity", identity);
  await delMany([UNCONFIRMED]);
  // Or the browser may drop the key when it is short of space.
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
  await delMany((await keys<string>()).filter(isErased));
  await notifications?.close(() => true);
}

/** Undefined too where the browser blocks the store. */
async function stored(key: string): Promise<Identity | undefined> {
  try {
    return await get<Identity>(key);
  } catch {
    return undefined;
  }
}
