/// <reference no-default-lib="true" />
/// <reference lib="esnext" />
/// <reference lib="webworker" />
// The app's service worker. It caches the app's files, so that the app opens at once, and while the bridge is out of
// reach. It also takes what other apps share, and shows the notifications of the computer that serves the app.
import { keys, set } from "idb-keyval";
import { isTrustworthyOrigin } from "../../protocol/origins.ts";
import { SECOND, systemClock, within } from "../../runtime/clock.ts";
import { IDENTITY, idsWith, originOf, UNCONFIRMED } from "../state/computer_ids.ts";
import { SHARED, sharedIn, TOO_LARGE } from "../state/shared.ts";
import "./notifications.ts";

declare const self: ServiceWorkerGlobalScope;
/** The build puts these in front of this script: a digest of the app's files, and the paths of its scripts. */
declare const BUILD: string;
declare const SCRIPTS: string[];

const FILES = ["/", ...SCRIPTS, "/app.css", "/icon.svg", "/icon-192.png", "/build.txt"];
/** A page that was open before an upgrade still loads parts of its own version. */
const KEPT_OLDER_BUILDS = 2;
const POLICY = "content-security-policy";
/** The page does not wait longer for a database that is blocked. */
const BLOCKED_MS = 2 * SECOND;

self.addEventListener("install", (event) => {
  // A redirect leads to a proxy's login page, which must not be kept as the app.
  const requests = FILES.map((path) => new Request(path, { redirect: "error" }));
  event.waitUntil(caches.open(BUILD).then((cache) => cache.addAll(requests)).then(() => self.skipWaiting()));
});

self.addEventListener("activate", (event) => {
  const unused = caches.keys().then((names) => names.filter((name) => name !== BUILD).slice(0, -KEPT_OLDER_BUILDS));
  const deleted = unused.then((names) => Promise.all(names.map((name) => caches.delete(name))));
  event.waitUntil(deleted.then(() => self.clients.claim()));
});

self.addEventListener("fetch", (event) => {
  const { request } = event;
  const { origin, pathname } = new URL(request.url);
  if (origin !== location.origin) return;
  if (request.method === "POST" && pathname === "/share") return event.respondWith(receiveShare(request));
  if (request.method !== "GET") return;
  if (pathname === "/") event.respondWith(page(request));
  else if (FILES.includes(pathname) || pathname.endsWith(".js")) event.respondWith(file(request));
});

/** A script's fragment names the build that is wanted. Other scripts of an older build have a digest in their names. */
async function file(request: Request): Promise<Response> {
  const { pathname, hash } = new URL(request.url);
  const cacheName = pathname.endsWith(".js") && hash.slice(1) || BUILD;
  return await caches.match(pathname, { cacheName, ignoreVary: true }) ??
    await caches.match(pathname, { cacheName: BUILD, ignoreVary: true }) ??
    await caches.match(pathname, { ignoreVary: true }) ?? await fetch(request);
}

/**
 * The bridge's content security policy lets the page connect to no other origin. This adds those of the computers that
 * the person has added, and no others. A page keeps the policy that it was loaded with, so adding one reloads it.
 */
async function page(request: Request): Promise<Response> {
  // A proxy with a login of its own must be able to show it. The app asks for that with a query, and such proxies come
  // back with one.
  const loading = new URL(request.url).search ? fetch(request).catch(() => file(request)) : file(request);
  const [response, origins] = await Promise.all([loading, within(systemClock, BLOCKED_MS, addedOrigins())]);
  const policy = response.headers.get(POLICY);
  if (!policy || !origins?.length || !response.ok) return response;
  const sources = origins.flatMap((origin) => [origin, origin.replace("http", "ws")]).join(" ");
  const headers = new Headers(response.headers);
  headers.set(POLICY, policy.replace("connect-src 'self'", `$& ${sources}`));
  return new Response(response.body, { headers });
}

async function addedOrigins(): Promise<string[]> {
  try {
    const stored = await keys<string>();
    const ids = new Set([...idsWith(IDENTITY, stored), ...idsWith(UNCONFIRMED, stored)]);
    return [...ids].filter(Boolean).map(originOf).filter(isTrustworthyOrigin);
  } catch {
    return [];
  }
}

async function receiveShare(request: Request): Promise<Response> {
  await request.formData().then((form) => set(SHARED, sharedIn(form)).catch(() => set(SHARED, TOO_LARGE)))
    .catch(() => {});
  return Response.redirect("/", 303);
}
