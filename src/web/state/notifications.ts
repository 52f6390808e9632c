// Registers the service worker, and manages this browser's Web Push subscription and the notifications that it shows.
import { signal } from "@preact/signals";
import type { BridgeClient } from "../../client/client.ts";
import { RequestError } from "../../client/errors.ts";
import { base64url, fromBase64url } from "../../protocol/base64url.ts";
import type { Card } from "../../protocol/objects.ts";
import { choices, markSent, timeZone } from "./notification_choices.ts";

/** Undefined until the service worker is active, and for good if the browser refuses it. */
export const worker = signal<ServiceWorkerRegistration | undefined>(undefined);
/** Whether the browser distrusts the bridge's certificate. A page can tell only by its service worker being refused. */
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

export class Notifications {
  readonly isOn = signal(false);
  /** The bridge does not know this browser's time zone, so quiet hours are not in force. */
  readonly isZoneRefused = signal(false);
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

  /** Until the bridge is reached, notifications count as on if the browser has a subscription. */
  async load(): Promise<void> {
    if (await this.#subscription()) this.isOn.value = true;
  }

  /** Closes the notifications about approvals and questions that are no longer open. */
  closeSettled(cards: Card[]): Promise<void> {
    return this.close(({ data }) =>
      data?.isAsk && !cards.some(({ requestId }) => data.notificationId.endsWith(requestId))
    );
  }

  async close(isClosed: (notification: Notification) => boolean): Promise<void> {
    for (const shown of await worker.peek()?.getNotifications?.() ?? []) if (isClosed(shown)) shown.close();
  }

  /**
   * Registers the subscription again, or ends it if it was made for another key. Call it on each connection, since a
   * browser can change a subscription, and the bridge has none for a new pairing. Call it inside an effect, which then
   * also runs when a choice or the time zone changes.
   */
  async renew(key: string): Promise<void> {
    void [choices.value, timeZone.value];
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
    const chosen = choices.peek();
    const { soundEnabled, quietHours } = chosen;
    // The bridge takes a missing switch for goals to be that for turns.
    const categories = { "goal.completed": true, ...chosen.categories };
    const registration = { endpoint, keys: { p256dh, auth }, appUrl: location.origin, categories };
    const send = (quiet?: typeof quietHours) =>
      this.#client.request("c2s.webPush.register", {
        ...registration,
        preferences: { soundEnabled, quietHours: quiet && { ...quiet, timeZone: timeZone.peek() } },
      });
    try {
      await send(quietHours.enabled ? quietHours : undefined);
      this.isZoneRefused.value = false;
    } catch (error) {
      if (!quietHours.enabled || !(error instanceof RequestError && error.code === "E_PROTOCOL")) throw error;
      // A zone that the bridge does not know must not cost the person their notifications.
      if (chosen === choices.peek()) await send();
      this.isZoneRefused.value = true;
    }
    markSent(chosen);
    this.isOn.value = true;
  }
}
