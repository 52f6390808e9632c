// Manages this browser's Web Push subscription for one computer, and the notifications that it shows.
import { signal } from "@preact/signals";
import type { BridgeClient } from "../../client/client.ts";
import { RequestError } from "../../client/errors.ts";
import { base64url, fromBase64url } from "../../protocol/base64url.ts";
import type { Card } from "../../protocol/objects.ts";
import type { ComputerStorage } from "./computer_storage.ts";
import { NotificationChoices, timeZone } from "./notification_choices.ts";
import { startPushWorker, worker } from "./workers.ts";

/** In localStorage from when a computer is added beside one with notifications, until it has them too. */
const WANTED = "notifications wanted";

export class Notifications {
  readonly isOn = signal(false);
  /** The bridge does not know this browser's time zone, so quiet hours are not in force. */
  readonly isZoneRefused = signal(false);
  readonly choices: NotificationChoices;
  /** The worker that gets this computer's pushes, once it is active. */
  readonly worker: typeof worker;
  readonly #client: BridgeClient;
  readonly #computerId: string;
  readonly #storage: ComputerStorage;

  constructor(client: BridgeClient, computerId: string, storage: ComputerStorage) {
    this.#client = client;
    this.#computerId = computerId;
    this.#storage = storage;
    this.choices = new NotificationChoices(storage);
    this.worker = computerId ? signal(undefined) : worker;
  }

  async startWorker(): Promise<void> {
    // Called in an effect, this runs again once the app's own worker is active, which shows that workers are allowed.
    if (this.#computerId && worker.value) this.worker.value = await startPushWorker(this.#computerId);
  }

  /** Someone who has notifications from `other` counts on them from a new computer too, with the same choices. */
  follow(other: Notifications): void {
    this.choices.choose(other.choices.chosen.peek());
    this.#storage.writeLocal(WANTED, "1");
  }

  async remove(): Promise<void> {
    await this.unsubscribe();
    if (this.#computerId) await this.worker.peek()?.unregister();
  }

  /** Safari asks for permission only if this is called straight from a tap. */
  async turnOn(key: string): Promise<void> {
    const options = { userVisibleOnly: true, applicationServerKey: fromBase64url(key) };
    const subscription = await this.worker.peek()?.pushManager.subscribe(options);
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
    for (const shown of await this.worker.peek()?.getNotifications?.() ?? []) if (isClosed(shown)) shown.close();
  }

  /**
   * Registers the subscription again, or ends it if it was made for another key. Call it on each connection, since a
   * browser can change a subscription, and the bridge has none for a new pairing. Call it inside an effect, which then
   * also runs when a choice or the time zone changes.
   */
  async renew(key: string): Promise<void> {
    void (this.choices.chosen.value.quietHours.enabled && timeZone.value);
    const subscription = await this.#subscription();
    const itsKey = subscription?.options.applicationServerKey;
    if (subscription && itsKey && base64url(new Uint8Array(itsKey)) === key) return await this.#register(subscription);
    await this.unsubscribe();
    if (this.#storage.readLocal(WANTED)) await this.turnOn(key);
  }

  async #subscription(): Promise<PushSubscription | null | undefined> {
    return await this.worker.peek()?.pushManager?.getSubscription();
  }

  async #register(subscription: PushSubscription): Promise<void> {
    const { endpoint = "", keys: { p256dh = "", auth = "" } = {} } = subscription.toJSON();
    const chosen = this.choices.chosen.peek();
    const { soundEnabled, quietHours } = chosen;
    // The bridge takes a missing switch for goals to be that for turns.
    const categories = { "goal.completed": true, ...chosen.categories };
    const app = { appUrl: location.origin, computerId: this.#computerId || undefined };
    const registration = { endpoint, keys: { p256dh, auth }, ...app, categories };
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
      if (chosen === this.choices.chosen.peek()) await send();
      this.isZoneRefused.value = true;
    }
    this.choices.markSent(chosen);
    this.#storage.writeLocal(WANTED);
    this.isOn.value = true;
  }
}
