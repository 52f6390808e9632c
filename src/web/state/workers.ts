// Registers the service workers: the app's own, and one more for the notifications of each computer that was added.
// Each computer needs its own, since a worker has one push subscription, and that takes only one bridge's key.
import { signal } from "@preact/signals";
import { pushScopeOf } from "./computer_ids.ts";

/** Undefined until the app's service worker is active, and for good if the browser refuses it. */
export const worker = signal<ServiceWorkerRegistration | undefined>(undefined);
/** Whether the browser distrusts the bridge's certificate. A page can tell only by its service worker being refused. */
export const isUntrusted = signal(false);
/**
 * Whether this page came through the worker. Only then does its content security policy name the computers that were
 * added. The first visit does not, nor does a forced reload.
 */
export const isFromWorker = Boolean(navigator.serviceWorker?.controller);

export async function startWorker(): Promise<void> {
  if (!("serviceWorker" in navigator)) return;
  // Registering can wait on a computer that is off, while the worker from an earlier visit is already there.
  navigator.serviceWorker.ready.then((registration) => worker.value = registration);
  try {
    await navigator.serviceWorker.register("/sw.js");
  } catch (error) {
    isUntrusted.value = error instanceof Error && /certificate|SSL/i.test(error.message);
  }
}

/** The first call for a computer needs the one that serves the app, and fails while that is out of reach. */
export async function startPushWorker(computerId: string): Promise<ServiceWorkerRegistration> {
  const registration = await navigator.serviceWorker.register("/push.js", { scope: pushScopeOf(computerId) });
  // `ready` is only about the worker that controls the page.
  const starting = registration.installing ?? registration.waiting;
  while (starting && !registration.active) {
    if (starting.state === "redundant") throw new Error("The worker did not start");
    await new Promise((resolve) => starting.addEventListener("statechange", resolve, { once: true }));
  }
  return registration;
}
