import { signal } from "@preact/signals";
import type { BridgeClient } from "../../client/client.ts";
import { base64url, fromBase64url } from "../../protocol/base64url.ts";
import type { Card } from "../../protocol/objects.ts";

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
  readonly #client: BridgeClient;

  constructor(client: BridgeClient) {
    this.#client = client;
  }

  /** Safari asks for permission only if this is called straight from a tap. */
  async turnOn(key: string): Promise<void> {
    const options = { userVisibleOnly: true, applicationServerKey: fromBase64url(key) };
    const subscription = await worker.peek()?.pushManager.subscribe(options);
    if (!subscription) return;
    await this.#register(subscription).catch((error) => this.unsubscribe().then(() => Promise.reject(error)));
  }

  async turnOff(): Promise<void> {
    await this.#client.request("c2s.webPush.unregister", {});
    await this.unsubscribe();
  }

  async unsubscribe(): Promise<void> {
    this.isOn.value = false;
    await (await this.#subscription())?.unsubscribe();
  }

  /** Before the bridge has been reached, the browser's own subscription tells whether they are on. */
  async load(): Promise<void> {
    if (await this.#subscription()) this.isOn.value = true;
  }

  /** Takes those away that are about an approval or a question which no longer waits. */
  closeSettled(cards: Card[]): Promise<void> {
    return this.close(({ data }) =>
      data?.isAsk && !cards.some(({ requestId }) => data.notificationId.endsWith(requestId))
    );
  }

  async close(isClosed: (notification: Notification) => boolean): Promise<void> {
    for (const shown of await worker.peek()?.getNotifications?.() ?? []) if (isClosed(shown)) shown.close();
  }

  /** On each connection, since a browser can change a subscription, and a new pairing starts without one. */
  async renew(key: string): Promise<void> {
    const subscription = await this.#subscription();
    const itsKey = subscription?.options.applicationServerKey;
    if (subscription && itsKey && base64url(new Uint8Array(itsKey)) === key) return await this.#register(subscription);
    await this.unsubscribe();
  }

  async #subscription(): Promise<PushSubscription | null | undefined> {
    return await worker.peek()?.pushManager?.getSubscription();
  }

  async #register(subscription: PushSubscription): Promise<void> {
    const { endpoint = "", keys: { p256dh = "", auth = "" } = {} } = subscription.toJSON();
    await this.#client.request("c2s.webPush.register", { endpoint, keys: { p256dh, auth }, appUrl: location.origin });
    this.isOn.value = true;
  }
}
