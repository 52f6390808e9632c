/// <reference no-default-lib="true" />
/// <reference lib="esnext" />
/// <reference lib="webworker" />
// The service worker. It caches the app's files, so that the app opens while the bridge is unreachable, and it shows
// push notifications.
import { get } from "idb-keyval";
import type { Notice } from "../../protocol/objects.ts";
import { SECOND, systemClock, within } from "../../runtime/clock.ts";
import { type Language, translatedNotice } from "../text/notices.ts";

declare const self: ServiceWorkerGlobalScope;
/** The build puts these in front of this script: a digest of the app's files, and the paths of its own scripts. */
declare const BUILD: string;
declare const SCRIPTS: string[];

const SHELL = ["/", ...SCRIPTS, "/app.css", "/icon.svg"];
/** iOS stops a worker after about ten seconds and then shows nothing, so no step before showing may hang. */
const PREPARE_MS = 2 * SECOND;

self.addEventListener("install", (event) => {
  event.waitUntil(caches.open(BUILD).then((cache) => cache.addAll(SHELL)).then(() => self.skipWaiting()));
});

self.addEventListener("activate", (event) => {
  const older = caches.keys().then((names) => names.filter((name) => name !== BUILD));
  event.waitUntil(older.then((names) => Promise.all(names.map((name) => caches.delete(name)))));
});

self.addEventListener("fetch", (event) => {
  const { origin, pathname } = new URL(event.request.url);
  if (origin !== location.origin || !SHELL.includes(pathname)) return;
  const cached = caches.match(pathname, { cacheName: BUILD, ignoreVary: true });
  event.respondWith(cached.then((response) => response ?? fetch(event.request)));
});

// Every push must be shown, or Safari ends the subscription.
self.addEventListener("push", (event) => event.waitUntil(show(event)));

self.addEventListener("notificationclick", (event) => {
  const { data } = event.notification;
  event.notification.close();
  // In a notification that an earlier release of the app showed, `data` is the address itself.
  event.waitUntil(open(new URL(data.navigate ?? data).hash));
});

type Details = Pick<Notice, "category" | "notificationId"> & { hasOpenAsks?: true };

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
  const { category, notificationId, hasOpenAsks }: Details = notification.data ?? message;
  const { navigate, tag = notificationId, silent = false } = notification;
  const isAsk = category === "approval.required" || category === "question.asked";
  const attempt = <T>(work: Promise<T>) => within(systemClock, PREPARE_MS, work.catch(() => undefined));
  // A closed app is not told when an ask is answered, so the end of a turn closes the notifications of the session's
  // asks. A subagent's ask can outlast the turn, and then `hasOpenAsks` is set.
  for (const shown of isAsk || hasOpenAsks ? [] : await attempt(self.registration.getNotifications()) ?? []) {
    if (shown.data?.isAsk && shown.data.navigate === navigate) shown.close();
  }
  const language = await attempt(get<Language>("language")) ?? "en";
  const { title, body } = translatedNotice({ title: notification.title, body: notification.body, category }, language);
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

async function open(hash: string): Promise<void> {
  const [page] = await self.clients.matchAll({ type: "window", includeUncontrolled: true });
  page?.postMessage(hash);
  await (page ? page.focus() : self.clients.openWindow(`/${hash}`));
}
