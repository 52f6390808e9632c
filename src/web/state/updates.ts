// Moves the page to a new version of the app after the bridge that serves it has been upgraded.
import { effect, signal } from "@preact/signals";
import { computerOf, computers } from "./account.ts";
import { pageBuild } from "./build.ts";
import { adding, pairing } from "./pairing.ts";
import { route } from "./route.ts";
import { hasLostWrite } from "./storage.ts";
import { isFromWorker } from "./workers.ts";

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
  const lacksPolicy = !isFromWorker && computers.peek().some(({ id }) => id);
  if (lacksPolicy) navigator.serviceWorker?.ready.then(() => reloadOnce("policy"));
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
  const isBusy = pairing.peek() || adding.peek() || computers.peek().some(({ client }) => client.isBusy);
  return page === "home" && !sheet && !hasTyped && !isBusy && !hasLostWrite;
}

/** If the reload does not help, as behind a proxy that keeps old files, it is not tried for ever. */
function reloadOnce(reason: string): void {
  if (history.state?.reloadedFor === reason) return;
  history.replaceState({ ...history.state, reloadedFor: reason }, "");
  location.reload();
}
