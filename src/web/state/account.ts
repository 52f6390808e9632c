// Whether this browser is paired, and the steps between the two.
import { signal } from "@preact/signals";
import { clear, get, set } from "idb-keyval";
import type { Identity } from "../client/identity.ts";
import { type Invitation, pair, PairError, type PairFault, parseInvitation } from "../client/pairing.ts";
import { Remote } from "./remote.ts";
import { goHome } from "./route.ts";

/** Null if it is not paired, and undefined until that is known. */
export const remote = signal<Remote | null | undefined>(undefined);
/** Set while the pairing screen is to be shown over an earlier pairing, and while it has something to say. */
export const pairing = signal<
  { isBusy?: true; fault?: PairFault; text?: string; invitation?: Invitation | undefined } | undefined
>(
  undefined,
);

export async function start(): Promise<void> {
  const identity = await get<Identity>("identity").catch(() => undefined);
  const followLink = () => {
    if (!location.hash.startsWith("#pair")) return;
    const link = location.href;
    // The code must not stay in the history.
    goHome();
    pairWith(link, { isOpened: true });
  };
  remote.value = identity ? new Remote(identity) : null;
  followLink();
  addEventListener("hashchange", followLink);
}

export async function pairWith(text: string, { isOpened = false } = {}): Promise<void> {
  const invitation = parseInvitation(text);
  const earlier = remote.peek();
  try {
    if (!invitation) throw new PairError("badLink");
    pairing.value = { isBusy: true, invitation };
    // Before the code is spent on a key that could not be kept.
    await set("probe", true);
    const identity = await pair(invitation, earlier?.identity);
    await set("identity", identity);
    // Or the browser may drop the key when it is short of space.
    navigator.storage?.persist?.();
    earlier?.stop();
    remote.value = new Remote(identity);
    pairing.value = undefined;
  } catch (error) {
    const fault = error instanceof PairError ? error.fault : "noStorage";
    const isOldLink = isOpened && fault === "badCode" && earlier?.identity.audience === invitation?.audience;
    pairing.value = isOldLink ? undefined : { fault, text, invitation };
  }
}

/** Removes the key, the drafts and the prompts that are in doubt. */
export async function forget(): Promise<void> {
  await clear();
  localStorage.clear();
  location.replace("/");
}
