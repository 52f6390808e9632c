// Whether this browser is paired, and the steps between the two.
import { effect, signal } from "@preact/signals";
import { delMany, get, keys, set } from "idb-keyval";
import type { Identity } from "../../client/identity.ts";
import {
  canLogIn,
  identityFor,
  type Invitation,
  PairError,
  type PairFault,
  parseInvitation,
  redeem,
} from "../../client/pairing.ts";
import { Remote } from "./computer.ts";
import { forgetDrafts } from "./drafts.ts";
import { goHome } from "./route.ts";
import { localKeys, writeLocal } from "./storage.ts";

/** An identity is stored here before its code is spent, since the bridge may pair it and its reply be lost. */
const UNCONFIRMED = "unconfirmed identity";

/** Null if it is not paired, and undefined until that is known. */
export const remote = signal<Remote | null | undefined>(undefined);
/** Set while the pairing screen is to be shown over an earlier pairing, and while it has something to say. */
export const pairing = signal<
  { isBusy?: true; fault?: PairFault; text?: string; invitation?: Invitation | undefined } | undefined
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
  remote.value = identity ? new Remote(identity) : null;
  followLink();
  addEventListener("hashchange", followLink);
  // Whoever holds a revoked phone should find nothing of the work on it.
  effect(() => {
    if (remote.value?.link.status.value === "revoked") erase(["identity", UNCONFIRMED]);
  });
  const unconfirmed = !identity && !pairing.peek() && await stored(UNCONFIRMED);
  if (unconfirmed && await canLogIn(unconfirmed) && !pairing.peek()?.isBusy && !remote.peek()) await adopt(unconfirmed);
}

export async function pairWith(text: string, { isOpened = false } = {}): Promise<void> {
  const invitation = parseInvitation(text);
  const earlier = remote.peek();
  const wasOnline = earlier?.link.status.peek() === "online";
  try {
    if (!invitation) throw new PairError(/pair\W/i.test(text) ? "mistyped" : "badLink");
    pairing.value = { isBusy: true, invitation };
    const identity = await identityFor(invitation, [earlier?.identity, await stored(UNCONFIRMED)]);
    await set(UNCONFIRMED, identity);
    await redeem(invitation.code, identity).catch(async (error) => {
      // The key may be paired all the same: by this very code if a reply was lost, or long ago if an old link is opened.
      if ((wasOnline && !isOpened) || !await canLogIn(identity)) throw error;
    });
    await adopt(identity);
  } catch (error) {
    pairing.value = { fault: error instanceof PairError ? error.fault : "noStorage", text, invitation };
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
  remote.peek()?.stop();
  remote.value = new Remote(identity);
  pairing.value = undefined;
}

async function erase(kept: string[]): Promise<void> {
  const isErased = (key: string) => key !== "language" && !kept.includes(key);
  const { notifications } = remote.peek() ?? {};
  remote.peek()?.stop();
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
