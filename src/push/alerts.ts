// Decides which devices need a push notification for a notice. A device gets one unless a socket of its own is
// confirmed to have delivered the notice.
import { pairedDeviceIn } from "../protocol/pairing_notice.ts";
import { sha256 } from "../runtime/bytes.ts";
import { type Clock, HOUR } from "../runtime/clock.ts";
import { isAsk } from "../sessions/notices.ts";
import type { Sessions } from "../sessions/sessions.ts";
import type { Outbox } from "./outbox.ts";
import { isGoodNews, isQuietAt } from "./preferences.ts";
import type { Alert } from "./provider.ts";
import { alertToken, type Recipients } from "./recipients.ts";
import { subjectOf } from "./subject.ts";

const MAX_DELIVERED_ASKS = 512;

interface AlertsOptions {
  sessions: Pick<Sessions, "isNoticeCurrent">;
  recipients: Recipients;
  outbox: Outbox;
  clock: Clock;
  deliveredAsks: string[];
  saveDeliveredAsks(deliveredAsks: string[]): void;
}

/** A notice that a device is not yet known to have. */
interface PendingAlert {
  deviceId: string;
  /** Set once a socket has confirmed the notice, live or in a replay, or the provider has accepted the push. */
  isDelivered: boolean;
}

export class Alerts {
  readonly #options: AlertsOptions;
  /** Keyed by a digest of the device and the notice's subject. */
  readonly #pending = new Map<string, PendingAlert>();
  /**
   * An open ask is announced again after each restart, and should ring only once. So the keys of delivered asks are
   * stored, oldest first.
   */
  #deliveredAsks: Set<string>;

  constructor(options: AlertsOptions) {
    this.#options = options;
    this.#deliveredAsks = new Set(options.deliveredAsks);
  }

  announce(alert: Alert): void {
    for (const deviceId of this.#options.recipients.ids()) {
      const key = keyOf(deviceId, alert);
      const isRepeat = isAsk(alert) && (this.#deliveredAsks.has(key) || this.#pending.has(key));
      if (!isRepeat && deviceId !== pairedDeviceIn(alert)) this.deliver(deviceId, alert);
    }
  }

  /**
   * A phone that connects is replayed the notices that it missed, but the connection may die before they arrive. So its
   * waiting pushes are withdrawn only once the socket confirms.
   */
  async connected(deviceId: string): Promise<void> {
    const missed = [...this.#pending.values()].filter((pending) => pending.deviceId === deviceId);
    if (missed.length === 0 || !await this.#options.recipients.confirm(deviceId)) return;
    for (const pending of missed) pending.isDelivered = true;
    this.#options.outbox.withdrawUnneeded();
  }

  /** Unlike `announce`, this also pushes an ask that the device has had before. */
  async deliver(deviceId: string, alert: Alert): Promise<void> {
    const { sessions, recipients, outbox, clock, saveDeliveredAsks } = this.#options;
    if (!alertToken(recipients.get(deviceId), alert)) return;
    const [key, pending] = [keyOf(deviceId, alert), { deviceId, isDelivered: false }];
    const isNeeded = () =>
      this.#pending.get(key) === pending && !pending.isDelivered && sessions.isNoticeCurrent(alert);
    const preferences = () => isGoodNews(alert) ? recipients.get(deviceId)?.pushPreferences : undefined;
    const isDue = () => isNeeded() && !recipients.isOnline(deviceId) && !isQuietAt(clock.now(), preferences());
    const sound = preferences()?.soundEnabled === false && { soundEnabled: false as const };
    const push = {
      key,
      deviceId,
      urgency: isAsk(alert) ? "ask" : "info",
      message: { kind: "alert", alert: { ...alert, ...sound }, id: crypto.randomUUID(), expiresAt: clock.now() + HOUR },
      token: () => isDue() ? alertToken(recipients.get(deviceId), alert) : undefined,
    } as const;
    this.#pending.set(key, pending);
    // The outbox withdraws the push if the device is online when its turn comes. The new socket may be dead too, so it
    // must confirm the notice, or the push is queued again.
    do {
      if (await recipients.confirm(deviceId)) pending.isDelivered = true;
      if (!isNeeded()) break;
      const { result } = await outbox.deliver(push);
      if (result === "sent") pending.isDelivered = true;
      if (result !== "withdrawn") break;
    } while (isNeeded() && recipients.isOnline(deviceId));
    if (this.#pending.get(key) === pending) this.#pending.delete(key);
    if (!pending.isDelivered || !isAsk(alert)) return;
    this.#deliveredAsks = new Set([...this.#deliveredAsks, key].slice(-MAX_DELIVERED_ASKS));
    saveDeliveredAsks([...this.#deliveredAsks]);
  }
}

function keyOf(deviceId: string, alert: Alert): string {
  return sha256(`${deviceId} ${subjectOf(alert)}`);
}
