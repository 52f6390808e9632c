// Pairs this browser from a link: with the computer that serves the app, or with another that the person adds.
import { signal } from "@preact/signals";
import type { Identity } from "../../client/identity.ts";
import { type Invitation, isSelfSigned, parseInvitation } from "../../client/invitation.ts";
import {
  canLogIn,
  identityFor,
  PairError,
  type PairFailure,
  redeem,
  redeemElsewhere,
  uncheckedIdentity,
} from "../../client/pairing.ts";
import { isTrustworthyOrigin } from "../../protocol/origins.ts";
import { DAY, SECOND, systemClock, within } from "../../runtime/clock.ts";
import { addComputer, computerOf, computers, notifyingId } from "./account.ts";
import { idOf, originOf, UNCONFIRMED } from "./computer_ids.ts";
import { ComputerStorage } from "./computer_storage.ts";
import { deviceName } from "./device_name.ts";
import { orOffline } from "./network.ts";
import { goBack, goHome, route } from "./route.ts";
import { isFromWorker, isUntrusted } from "./workers.ts";

const MAX_COMPUTERS = 16;
/** A first visit may still be downloading the app for its service worker. */
const WORKER_WAIT_MS = 30 * SECOND;
/** How long the app keeps asking a computer that is out of reach whether it was added. */
const UNCONFIRMED_MS = DAY;

type Unconfirmed = Identity & { madeAt?: number };

/** What the page hands to itself over the reload that adding a computer takes. */
interface Prepared {
  link: string;
  followedId: string | undefined;
}

type Failure =
  | PairFailure
  | "badLink"
  | "offline"
  | "noStorage"
  | "untrusted"
  | "noWorker"
  | "alreadyAdded"
  | "tooManyComputers";

/** An attempt in progress, or why it failed. */
export interface Attempt {
  isBusy?: true;
  reason?: Failure;
  text?: string;
  invitation?: Invitation | undefined;
}

/** With the computer that serves the app. While this is set, the pairing screen is shown even if it is paired. */
export const pairing = signal<Attempt | undefined>(undefined);
/** On the page "Add a computer". */
export const adding = signal<Attempt | undefined>(undefined);

/** Follows a link that the app was opened with, and finishes what a reload or a lost reply has left open. */
export function startPairing(unconfirmedIds: string[]): void {
  const followLink = () => {
    if (!location.hash.startsWith("#pair")) return;
    const link = location.href;
    // The code must not stay in the history.
    goHome();
    // Web Crypto makes keys only in a secure context. Elsewhere the pairing screen asks for an https address.
    if (isSecureContext) pairWith(link, { isOpened: true });
  };
  followLink();
  addEventListener("hashchange", followLink);
  const { prepared, ...state }: { prepared?: Prepared } = history.state ?? {};
  if (prepared) {
    history.replaceState(state, "");
    addWith(prepared.link, prepared);
  } else if (!pairing.peek()) {
    for (const id of unconfirmedIds) confirm(id);
  }
}

export function pairWith(text: string, { isOpened = false } = {}): Promise<void> {
  return attempt(pairing, text, (invitation) => pairOwn(invitation, { isOpened }));
}

export function addWith(text: string, prepared?: Prepared): Promise<void> {
  return attempt(adding, text, async (invitation) => {
    const origin = originIn(invitation);
    const isOwn = origin === location.origin || invitation.audience === computerOf("")?.identity.audience;
    if (isOwn) await pairOwn(invitation, { isOpened: false });
    else if (prepared) await pairOther(origin, invitation, prepared);
    else return await prepareOther(origin, invitation, text);
    if (route.peek().page === "add") goBack();
  });
}

function originIn({ origin }: Invitation): string {
  try {
    return new URL(origin).origin;
  } catch {
    throw new PairError<Failure>("mistyped");
  }
}

async function attempt(state: typeof pairing, text: string, work: (invitation: Invitation) => Promise<void>) {
  if (state.peek()?.isBusy) return;
  const invitation = parseInvitation(text);
  if (!invitation) return void (state.value = { reason: /pair\W/i.test(text) ? "mistyped" : "badLink", text });
  state.value = { isBusy: true, invitation };
  try {
    await work(invitation);
    state.value = undefined;
  } catch (error) {
    const reason = error instanceof PairError ? orOffline(error.reason) : "noStorage";
    state.value = { reason, text, invitation };
  }
}

async function pairOwn(invitation: Invitation, { isOpened }: { isOpened: boolean }): Promise<void> {
  const [storage, earlier] = [new ComputerStorage(""), computerOf("")];
  const wasOnline = earlier?.status.peek() === "online";
  const known = [earlier?.identity, await storage.get<Identity>(UNCONFIRMED)];
  const identity = await identityFor(location.origin, invitation, { deviceName: deviceName(), earlier: known });
  await storage.set(UNCONFIRMED, identity);
  await redeem(location.origin, invitation.code, identity).catch(async (error) => {
    // The key may be paired despite the error: by this code if the reply was lost, or earlier if a used link was
    // opened again. Logging in tells. But a code that is entered while the app is online is reported as failed.
    if ((wasOnline && !isOpened) || !await canLogIn(location.origin, identity)) throw error;
  });
  await addComputer("", identity);
}

/**
 * A page may connect only to the origins that its content security policy names, and the service worker writes that
 * from the stored identities. So this stores one, and loads the page again.
 */
async function prepareOther(origin: string, invitation: Invitation, link: string): Promise<void> {
  if (!isTrustworthyOrigin(origin)) throw new PairError<Failure>("mistyped");
  if (invitation.isWebLink && isSelfSigned(origin, invitation)) throw new PairError<Failure>("untrusted");
  const id = idOf(origin);
  const others = computers.peek().filter((computer) => computer.id !== id);
  if (others.length >= MAX_COMPUTERS) throw new PairError<Failure>("tooManyComputers");
  if (others.some(({ identity, status }) => identity.audience === invitation.audience && status.peek() === "online")) {
    throw new PairError<Failure>("alreadyAdded");
  }
  const hasWorker = !isUntrusted.peek() && navigator.serviceWorker &&
    await within(systemClock, WORKER_WAIT_MS, navigator.serviceWorker.ready);
  if (!hasWorker) throw new PairError<Failure>("noWorker");
  if (route.peek().page !== "add") return;
  const storage = new ComputerStorage(id);
  const earlier = [computerOf(id)?.identity, await storage.get<Identity>(UNCONFIRMED)];
  const identity = await uncheckedIdentity(invitation, { deviceName: deviceName(), earlier });
  await storage.set(UNCONFIRMED, { ...identity, madeAt: Date.now() } satisfies Unconfirmed);
  // Unlike the URL, this cannot be set by a link from outside. Only the person can add a computer.
  history.replaceState({ ...history.state, prepared: { link, followedId: notifyingId() } satisfies Prepared }, "");
  location.reload();
  return new Promise(() => {});
}

async function pairOther(origin: string, invitation: Invitation, { followedId }: Prepared): Promise<void> {
  const id = idOf(origin);
  const storage = new ComputerStorage(id);
  const identity = await storage.get<Identity>(UNCONFIRMED);
  if (!isFromWorker || !identity) throw new PairError<Failure>("noWorker");
  const audience = await redeemElsewhere(origin, invitation.code, identity).catch(async (error: PairError) => {
    const isUncertain = error.reason === "unreachable" || error.reason === "refused";
    if (isUncertain && !computerOf(id) && await canLogIn(origin, identity, location.origin)) return identity.audience;
    // If the reply was lost with the link, the next start finds out.
    if (error.reason !== "unreachable") await storage.delete(UNCONFIRMED);
    throw error.reason === "unreachable" && isSelfSigned(origin, invitation)
      ? new PairError<Failure>("untrusted")
      : error;
  });
  // Only the code is a secret. A slip elsewhere in the link must not waste it.
  await addComputer(id, { ...identity, audience }, followedId);
}

async function confirm(id: string): Promise<void> {
  const storage = new ComputerStorage(id);
  const identity = await storage.get<Unconfirmed>(UNCONFIRMED);
  if (!identity) return;
  const isPaired = await canLogIn(originOf(id), identity, location.origin);
  if (pairing.peek()?.isBusy || adding.peek()?.isBusy || computerOf(id)) return;
  if (isPaired) await addComputer(id, identity);
  // The page must not stay free to connect to an origin that was never added.
  else if (id && Date.now() - (identity.madeAt ?? 0) > UNCONFIRMED_MS) await storage.delete(UNCONFIRMED);
}
