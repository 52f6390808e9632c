// Loads the page again when it is out of date: after the bridge that serves it has been upgraded, or if its content
// security policy lacks a computer.
import { effect, signal } from "@preact/signals";
import { computerOf, computers } from "./account.ts";
import { pageBuild } from "./build.ts";
import { adding, pairing } from "./pairing.ts";
import { route } from "./route.ts";
import { hasLostWrite } from "./storage.ts";

/** How often a page that waits to reload looks whether the person is between two things. */
const IDLE_CHECK_MS = 1000;

/** The build that a reload would give, while that is not this page's. */
export const newBuild = signal<string | undefined>(undefined);

export function watchUpdates(): void {
  navigator.serviceWorker?.addEventListener("controllerchange", check);
  // An upgrade restarts the bridge, and no connection resumes across a restart.
  effect(() => {
    const own = computerOf("");
    if (own?.status.value !== "online" || own.welcome.value?.resumed) return;
    navigator.serviceWorker?.getRegistrations().then((all) => Promise.all(all.map((it) => it.update()))).catch(
      () => {},
    );
    check();
  });
  effect(() => {
    const build = newBuild.value;
    if (!build) return;
    const timer = setInterval(() => isBetweenThings() && reloadOnce(build), IDLE_CHECK_MS);
    return () => clearInterval(timer);
  });
}

/**
 * Only a page from the service worker may connect to the computers that were added. After a forced reload, or if the
 * worker could not read them in time, this loads one.
 */
export function watchPolicy(): void {
  addEventListener("securitypolicyviolation", async ({ blockedURI }) => {
    const blocked = blockedURI.replace(/^ws/, "http");
    if (!computers.peek().some(({ id, origin }) => id && blocked.startsWith(origin))) return;
    await navigator.serviceWorker?.ready;
    reloadOnce("policy");
  });
  effect(() => {
    const hasPolicy = computers.value.some(({ id, status }) => id && status.value === "online");
    if (hasPolicy && history.state?.reloadedFor === "policy") markReload(undefined);
  });
}

/** The service worker answers this from its own files. Without one, the bridge does. */
async function check(): Promise<void> {
  const build = await fetch("/build.txt").then((response) => response.text()).catch(() => "");
  const own = pageBuild();
  // A proxy may answer with a page of its own.
  if (/^[\w-]+$/.test(build) && build.length === own.length) newBuild.value = build === own ? undefined : build;
}

/** Whether a reload would cost the person nothing: no place in a conversation, no sheet, and nothing typed. */
function isBetweenThings(): boolean {
  const { page, sheet } = route.peek();
  const hasTyped = [...document.querySelectorAll("input")].some(({ value }) => value);
  const isBusy = pairing.peek() || adding.peek()?.isBusy || computers.peek().some(({ client }) => client.isBusy);
  return page === "home" && !sheet && !hasTyped && !isBusy && !hasLostWrite;
}

/** If the reload does not help, as behind a proxy that keeps old files, it is not tried for ever. */
function reloadOnce(reason: string): void {
  if (history.state?.reloadedFor === reason) return;
  markReload(reason);
  location.reload();
}

function markReload(reloadedFor: string | undefined): void {
  history.replaceState({ ...history.state, reloadedFor }, "");
}
