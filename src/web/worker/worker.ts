/// <reference no-default-lib="true" />
/// <reference lib="esnext" />
/// <reference lib="webworker" />
// The service worker. It caches the app's files, so that the app opens while the bridge is unreachable, and it shows
// push notifications.
import { get } from "idb-keyval";
import type { Notice } from "../../protocol/objects.ts";
import { type Language, translatedNotice } from "../text/notices.ts";

declare const self: ServiceWorkerGlobalScope;
/** The build puts these in front of this script: a digest of the app's files, and the paths of its own scripts. */
declare const BUILD: string;
declare const SCRIPTS: string[];

const SHELL = ["/", ...SCRIPTS, "/app.css", "/icon.svg"];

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
self.addEventListener("push", (event) => event.waitUntil(show(event.data?.json())));

self.addEventListener("notificationclick", (event) => {
  const { data } = event.notification;
  event.notification.close();
  // In a notification that an earlier release of the app showed, `data` is the address itself.
  event.waitUntil(open(new URL(data.navigate ?? data).hash));
});

type Payload = Pick<Notice, "category" | "sessionId" | "notificationId"> & {
  notification: { title: string; body: string; navigate: string };
  hasOpenAsks?: true;
};

async function show({ notification, category, sessionId, notificationId, hasOpenAsks }: Payload): Promise<void> {
  const { navigate } = notification;
  const isAsk = category === "approval.required" || category === "question.asked";
  // A closed app is not told when an ask is answered, so the end of a turn closes the notifications of the session's
  // asks. A subagent's ask can outlast the turn, and then `hasOpenAsks` is set.
  for (const shown of isAsk || hasOpenAsks ? [] : await self.registration.getNotifications().catch(() => [])) {
    if (shown.data?.isAsk && shown.data.navigate === navigate) shown.close();
  }
  const language = await get<Language>("language").catch(() => undefined);
  const { title, body } = translatedNotice({ ...notification, category }, language ?? "en");
  const data = { navigate, notificationId, isAsk };
  const options = { body, icon: "/icon-192.png", tag: `${category} ${sessionId}`, renotify: true, data };
  await self.registration.showNotification(title, options);
}

async function open(hash: string): Promise<void> {
  const [page] = await self.clients.matchAll({ type: "window", includeUncontrolled: true });
  page?.postMessage(hash);
  await (page ? page.focus() : self.clients.openWindow(`/${hash}`));
}
