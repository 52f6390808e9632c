/// <reference no-default-lib="true" />
/// <reference lib="esnext" />
/// <reference lib="webworker" />
// Shows one computer's push notifications. It is a part of the app's service worker, and the whole of the worker that
// each added computer has.
import { get, keys } from "idb-keyval";
import type { Notice } from "../../protocol/objects.ts";
import { SECOND, systemClock, within } from "../../runtime/clock.ts";
import { setWaiting, WAITING } from "../state/badge.ts";
import { IDENTITY, idOfPushScope, idsWith, storedKey } from "../state/computer_ids.ts";
import { COLOURS, nameAmong, readLabels } from "../state/labels.ts";
import { type Language, translatedNotice } from "../text/notices.ts";

declare const self: ServiceWorkerGlobalScope;

/** iOS stops a worker after about ten seconds and then shows nothing, so no step before showing may hang. */
const PREPARE_MS = 2 * SECOND;
/** It comes from the scope, and not from a message, so that no computer can pass itself off as another. */
const computerId = idOfPushScope(self.registration.scope);

// Every push must be shown, or Safari ends the subscription.
self.addEventListener("push", (event) => event.waitUntil(show(event)));

self.addEventListener("notificationclick", (event) => {
  const { data } = event.notification;
  event.notification.close();
  // In a notification that an earlier release of the app showed, `data` is the address itself.
  event.waitUntil(open(new URL(data.navigate ?? data).hash));
});

type Details = Pick<Notice, "category" | "notificationId"> & { hasOpenAsks?: true; waiting?: number };

interface PushedNotification {
  title: string;
  body: string;
  navigate: string;
  tag?: string;
  silent?: boolean;
  data?: Details;
}

/** Safari 18.4 and later read the message themselves. The event then has the notification in it, and no `data`. */
async function show(event: PushEvent & { notification?: PushedNotification | null }): Promise<void> {
  const message = event.data?.json();
  const notification: PushedNotification = event.notification ?? message.notification;
  // An earlier release of the bridge sent no tag, and had the details only beside the notification.
  const { category, notificationId, hasOpenAsks, waiting }: Details = notification.data ?? message;
  const { navigate, tag = notificationId, silent = false } = notification;
  const isAsk = category === "approval.required" || category === "question.asked";
  const attempt = <T>(work: Promise<T>) => within(systemClock, PREPARE_MS, work.catch(() => undefined));
  // A closed app is not told when an ask is answered, so the end of a turn closes the notifications of the session's
  // asks. A subagent's ask can outlast the turn, and then `hasOpenAsks` is set.
  for (const shown of isAsk || hasOpenAsks ? [] : await attempt(self.registration.getNotifications()) ?? []) {
    if (shown.data?.isAsk && shown.data.navigate === navigate) shown.close();
  }
  const [language = "en", computer] = await Promise.all([
    attempt(get<Language>("language")),
    attempt(computerLabel()),
    attempt(updateBadge(waiting)),
  ]);
  const { title: heading, body } = translatedNotice(
    { title: notification.title, body: notification.body, category },
    language,
  );
  const title = computer ? `${computer} · ${heading}` : heading;
  const options = {
    body,
    icon: "/icon-192.png",
    tag,
    silent,
    renotify: true,
    data: { navigate, notificationId, isAsk },
  };
  if (!event.notification) return await self.registration.showNotification(title, options);
  // Safari takes this in place of its own notification only if it has `navigate`. It shows it once the event is over,
  // and may never settle the promise, so that must not be waited for.
  const replacement = { ...options, navigate };
  self.registration.showNotification(title, replacement).catch(() => {});
}

/** Undefined while there is only one computer. */
async function computerLabel(): Promise<string | undefined> {
  const labels = await readLabels(idsWith(IDENTITY, await keys()));
  const own = labels.length > 1 && labels.find(({ id }) => id === computerId);
  return own ? `${COLOURS[own.place % COLOURS.length]} ${nameAmong(own, labels)}` : undefined;
}

async function updateBadge(waiting: number | undefined): Promise<void> {
  const mayAnswer = await get(storedKey(computerId, WAITING)) !== undefined;
  if (mayAnswer && waiting !== undefined) await setWaiting(computerId, waiting);
}

async function open(hash: string): Promise<void> {
  const [page] = await self.clients.matchAll({ type: "window", includeUncontrolled: true });
  page?.postMessage(hash);
  await (page ? page.focus() : self.clients.openWindow(`/${hash}`));
}
