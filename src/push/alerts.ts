import type { Notice } from "../protocol/objects.ts";
import { sha256 } from "../runtime/bytes.ts";
import { type Clock, HOUR } from "../runtime/clock.ts";
import { isAsk } from "../sessions/notices.ts";
import type { Sessions } from "../sessions/sessions.ts";
import type { Outbox } from "./outbox.ts";
import type { Alert } from "./provider.ts";
import { alertToken, type Recipients } from "./recipients.ts";

const MAX_TOLD = 512;

interface AlertsOptions {
  sessions: Pick<Sessions, "isNoticeCurrent">;
  recipients: Recipients;
  outbox: Outbox;
  clock: Clock;
  told: string[];
  saveTold(told: string[]): void;
}

/** A notice that a device is not yet known to have. */
interface Debt {
  deviceId: string;
  /** Set when a socket that connected later has confirmed its replay. */
  heard: boolean;
}

/** Pushes each notice to the devices that no socket brought it to. */
export class Alerts {
  readonly #options: AlertsOptions;
  /** By a digest of device and subject. */
  readonly #debts = new Map<string, Debt>();
  /** The same digests, oldest first. An open ask is announced again after each restart, and should ring only once. */
  #told: Set<string>;

  constructor(options: AlertsOptions) {
    this.#options = options;
    this.#told = new Set(options.told);
  }

  announce(notice: Notice, alert: Alert): void {
    // News replaces older news of its kind. An ask does not: the newer one may be settled before it can be sent.
    const subject = isAsk(notice) ? notice.notificationId : `${notice.category} ${notice.sessionId}`;
    for (const deviceId of this.#options.recipients.ids()) {
      const key = sha256(`${deviceId} ${subject}`);
      const isRepeat = isAsk(notice) && (this.#told.has(key) || this.#debts.has(key));
      if (!isRepeat && alertToken(this.#options.recipients.get(deviceId), notice)) {
        this.#tell(key, { deviceId, heard: false }, { notice, alert });
      }
    }
  }

  /** A phone that connects is given what it missed, but its link may die before it has read that. */
  async connected(deviceId: string): Promise<void> {
    const debts = [...this.#debts.values()].filter((debt) => debt.deviceId === deviceId);
    if (debts.length === 0 || !await this.#options.recipients.confirm(deviceId)) return;
    for (const debt of debts) debt.heard = true;
    this.#options.outbox.sweep();
  }

  async #tell(key: string, debt: Debt, { notice, alert }: { notice: Notice; alert: Alert }): Promise<void> {
    const { sessions, recipients, outbox, clock, saveTold } = this.#options;
    const { deviceId } = debt;
    const isOwed = () => this.#debts.get(key) === debt && !debt.heard && sessions.isNoticeCurrent(notice);
    const parcel = {
      key,
      deviceId,
      urgency: isAsk(notice) ? "ask" : "news",
      message: { kind: "alert", alert, id: crypto.randomUUID(), expiresAt: clock.now() + HOUR },
      token: () =>
        isOwed() && !recipients.isOnline(deviceId) ? alertToken(recipients.get(deviceId), notice) : undefined,
    } as const;
    this.#debts.set(key, debt);
    // A device that looks online again when its turn comes has to prove it again.
    do {
      if (await recipients.confirm(deviceId)) debt.heard = true;
      if (!isOwed()) break;
      const { result } = await outbox.deliver(parcel);
      if (result === "sent") debt.heard = true;
      if (result !== "withdrawn") break;
    } while (isOwed() && recipients.isOnline(deviceId));
    if (this.#debts.get(key) === debt) this.#debts.delete(key);
    if (!debt.heard || !isAsk(notice)) return;
    this.#told = new Set([...this.#told, key].slice(-MAX_TOLD));
    saveTold([...this.#told]);
  }
}
