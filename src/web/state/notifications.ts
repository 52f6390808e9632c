import { signal } from "@preact/signals";
import { base64url, fromBase64url } from "../client/base64.ts";
import type { Link } from "../client/link.ts";

/** Undefined until it is active, and for good where the browser refuses it. */
export const worker = signal<ServiceWorkerRegistration | undefined>(undefined);
/** A browser refuses a worker behind a certificate warning, which is the only way in which a page can tell. */
export const isUntrusted = signal(false);

export async function startWorker(): Promise<void> {
  if (!("serviceWorker" in navigator)) return;
  try {
    await navigator.serviceWorker.register("/sw.js");
    worker.value = await navigator.serviceWorker.ready;
  } catch (error) {
    isUntrusted.value = error instanceof Error && /certificate|SSL/i.test(error.message);
  }
}

/** This browser's subscription to Web Push. */
export class Notifications {
  readonly isOn = signal(false);
  readonly #link: Link;

  constructor(link: Link) {
    this.#link = link;
  }

  /** Safari asks for permission only if this is called straight from a tap. */
  async turnOn(key: string): Promise<void> {
    const options = { userVisibleOnly: true, applicationServerKey: fromBase64url(key) };
    const subscription = await worker.peek()?.pushManager.subscribe(options);
    if (subscription) await this.#register(subscription);
  }

  async turnOff(): Promise<void> {
    await this.#link.request("webPush.unregister");
    await this.unsubscribe();
  }

  async unsubscribe(): Promise<void> {
    this.isOn.value = false;
    await (await worker.peek()?.pushManager?.getSubscription())?.unsubscribe();
  }

  /** On each connection, since a browser can change a subscription, and a new pairing starts without one. */
  async renew(key: string): Promise<void> {
    const subscription = await worker.peek()?.pushManager?.getSubscription();
    const itsKey = subscription?.options.applicationServerKey;
    if (subscription && itsKey && base64url(new Uint8Array(itsKey)) === key) return await this.#register(subscription);
    await this.unsubscribe();
  }

  async #register(subscription: PushSubscription): Promise<void> {
    await this.#link.request("webPush.register", { ...subscription.toJSON(), appUrl: location.origin });
    this.isOn.value = true;
  }
}
