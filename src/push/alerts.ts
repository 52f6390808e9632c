import { sha256 } from "../runtime/bytes.ts";
import { type Clock, HOUR } from "../runtime/clock.ts";
import { isAsk } from "../sessions/notices.ts";
import type { Sessions } from "../sessions/sessions.ts";
import type { Notice } from "../sessions/views.ts";
import type { Outbox, Parcel } from "./outbox.ts";
import type { Alert } from "./provider.ts";
import { alertToken, type Recipients } from "./recipients.ts";

const MAX_TOLD = 512;

export interface AlertsOptions {
  sessions: Pick<Sessions, "stillHolds">;
  recipients: Recipients;
  outbox: Outbox;
  clock: Clock;
  told: string[];
  saveTold(told: string[]): void;
}

/** Pushes each notice to the devices that no socket brought it to. */
export class Alerts {
  readonly #options: AlertsOptions;
  /** Digests of device and ask. An open ask is announced again after each restart, and should ring only once. */
  #told: string[];

  constructor(options: AlertsOptions) {
    this.#options = options;
    this.#told = options.told;
  }

  announce(notice: Notice, alert: Alert): void {
    for (const deviceId of this.#options.recipients.ids()) this.#tell(deviceId, notice, alert);
  }

  /** A phone that connects is given what it missed. */
  connected(deviceId: string): void {
    const isNotice = ({ urgency }: Parcel) => urgency === "ask" || urgency === "news";
    this.#options.outbox.withdraw((parcel) => parcel.deviceId === deviceId && isNotice(parcel));
  }

  async #tell(deviceId: string, notice: Notice, alert: Alert): Promise<void> {
    const { sessions, recipients, outbox, clock } = this.#options;
    const urgency = isAsk(notice) ? "ask" : "news";
    // News replaces older news of its kind, as it does on the phone. Every ask needs its own answer.
    const subject = urgency === "ask" ? notice.notificationId : `${notice.category} ${notice.sessionId}`;
    const key = sha256(`${deviceId} ${subject}`);
    const due = () => this.#told.includes(key) ? undefined : alertToken(recipients.get(deviceId), notice);
    if (!due()) return;
    if (!await recipients.confirm(deviceId)) {
      if (urgency === "ask" && outbox.has(key)) return;
      const { result } = await outbox.deliver({
        key,
        deviceId,
        urgency,
        message: { kind: "alert", alert, id: crypto.randomUUID(), expiresAt: clock.now() + HOUR },
        token: () => sessions.stillHolds(notice) && !recipients.isOnline(deviceId) ? due() : undefined,
      });
      if (result !== "sent") return;
    }
    if (urgency === "ask") this.#options.saveTold(this.#told = [...this.#told, key].slice(-MAX_TOLD));
  }
}
