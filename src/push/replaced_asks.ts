// The push relay chooses the collapse id itself, from the category and the session. So on the phone a session's second
// approval replaces its first, and likewise for questions. This makes up for that as far as a sender can: the title says
// how many wait, and a replaced ask is pushed again once the ask that replaced it is settled. This is
// kept only in memory, so a restart in between loses the repeat. The relay's rule is inferred from the DeepPilot plugin.
import { type Cancel, type Clock, SECOND } from "../runtime/clock.ts";
import { setNewest } from "../runtime/maps.ts";
import { askNotice, isAsk } from "../sessions/notices.ts";
import type { Sessions } from "../sessions/sessions.ts";
import type { Alert } from "./provider.ts";
import type { Recipients } from "./recipients.ts";

const MAX_PUSHED = 512;
/** Stopping a turn settles its asks one after another, which is over after this long. */
const REPEAT_AFTER_MS = 5 * SECOND;

interface ReplacedAsksOptions {
  sessions: Pick<Sessions, "asks" | "isNoticeCurrent">;
  recipients: Pick<Recipients, "isOnline">;
  clock: Clock;
  repeat(deviceId: string, alert: Alert): void;
}

export class ReplacedAsks {
  readonly #options: ReplacedAsksOptions;
  /** The asks that have gone through the push relay, by device and notification id, oldest first. */
  readonly #pushed = new Map<string, { deviceId: string; alert: Alert }>();
  #cancelCheck: Cancel | undefined;

  constructor(options: ReplacedAsksOptions) {
    this.#options = options;
  }

  /** `alert` with the number of open asks that it stands for, if it is not the only one. */
  withCount(alert: Alert): Alert {
    const count = this.#options.sessions.asks.cards()
      .filter((card) => card.sessionId === alert.sessionId && askNotice(card, 0).category === alert.category).length;
    return count > 1 ? { ...alert, title: `${alert.title} (${count} waiting)` } : alert;
  }

  /** Call it when the push relay has accepted an alert. */
  noteSent(deviceId: string, alert: Alert): void {
    if (isAsk(alert)) setNewest(this.#pushed, keyOf(deviceId, alert), { deviceId, alert }, MAX_PUSHED);
  }

  /** Call it when an ask is settled. */
  checkSoon(): void {
    this.stop();
    if (this.#pushed.size > 0) this.#cancelCheck = this.#options.clock.after(REPEAT_AFTER_MS, () => this.#check());
  }

  stop(): void {
    this.#cancelCheck?.();
  }

  #check(): void {
    const { sessions, recipients, repeat } = this.#options;
    const isOpen = ({ alert }: { alert: Alert }) => sessions.isNoticeCurrent(alert);
    const groups = Map.groupBy(
      this.#pushed.values(),
      (it) => `${it.deviceId} ${it.alert.category} ${it.alert.sessionId}`,
    );
    for (const group of groups.values()) {
      const newestOpen = group.findLast(isOpen);
      const hidden = newestOpen !== group.at(-1) ? newestOpen : undefined;
      // A phone that is connected gets no push, so this waits until it has left.
      if (hidden && recipients.isOnline(hidden.deviceId)) {
        this.checkSoon();
        continue;
      }
      if (hidden) repeat(hidden.deviceId, hidden.alert);
      for (const pushed of group) if (!isOpen(pushed)) this.#pushed.delete(keyOf(pushed.deviceId, pushed.alert));
    }
  }
}

function keyOf(deviceId: string, { notificationId }: Alert): string {
  return `${deviceId} ${notificationId}`;
}
