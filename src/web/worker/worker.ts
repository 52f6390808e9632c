/// <reference no-default-lib="true" />
/// <reference lib="esnext" />
/// <reference lib="webworker" />
// The service worker: it opens the app while the bridge is out of reach, and shows pushes.
import { get } from "idb-keyval";
import { type Language, noticeTitle } from "../text/notices.ts";

declare const self: ServiceWorkerGlobalScope;
/** A digest of the app's files, which the build puts in front of this script. */
declare const BUILD: string;

const SHELL = ["/", "/app.js", "/app.css", "/icon.svg"];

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
self.addEventListener("push", (event) => {
  const { notification: { title, body, navigate }, category, sessionId } = event.data?.json();
  const options = { body, icon: "/icon-192.png", tag: `${category} ${sessionId}`, renotify: true, data: navigate };
  const shown = get<Language>("language").catch(() => undefined)
    .then((language = "en") => self.registration.showNotification(noticeTitle({ title, category }, language), options));
  event.waitUntil(shown);
});

self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(open(new URL(event.notification.data).hash));
});

async function open(hash: string): Promise<void> {
  const [page] = await self.clients.matchAll({ type: "window", includeUncontrolled: true });
  page?.postMessage(hash);
  await (page ? page.focus() : self.clients.openWindow(`/${hash}`));
}
