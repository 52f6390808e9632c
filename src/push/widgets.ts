// Tells iOS widgets to refresh when the overview that they show (the session summaries and the open asks) has changed.
// It does so whether or not the phone is online.
import { sha256 } from "../runtime/bytes.ts";
import { type Cancel, type Clock, HOUR, SECOND } from "../runtime/clock.ts";
import type { Sessions } from "../sessions/sessions.ts";
import type { Outbox } from "./outbox.ts";
import { type Recipients, widgetToken } from "./recipients.ts";

/** The start of a turn makes several changes at once. Waiting this long lets one push cover them all. */
const BATCH_MS = SECOND;
const COOLDOWN_MS = 30 * SECOND;

/** These change with every step of a turn, or are in no widget, and would use up the pushes that iOS allows. */
const LEFT_OUT = {
  stats: null,
  context: undefined,
  activity: undefined,
  lastReply: undefined,
  goal: undefined,
  modes: undefined,
  background: undefined,
  compacting: undefined,
};

interface WidgetsOptions {
  sessions: Pick<Sessions, "isConnected" | "catalog" | "asks">;
  recipients: Recipients;
  outbox: Outbox;
  clock: Clock;
  fingerprint: string | undefined;
  saveFingerprint(fingerprint: string): void;
}

export class Widgets {
  readonly #options: WidgetsOptions;
  /**
   * The devices whose push is being sent, or that are in the cooldown after it. `isStale` means that the overview has
   * changed again, so another push follows the cooldown.
   */
  readonly #refreshes = new Map<string, { isStale: boolean; cancelCooldown?: Cancel }>();
  #fingerprint: string | undefined;
  #cancelBatch: Cancel | undefined;

  constructor(options: WidgetsOptions) {
    this.#options = options;
    this.#fingerprint = options.fingerprint;
  }

  /** Schedules a comparison of the overview. This is cheap, so call it for anything that could be a change. */
  checkSoon(): void {
    this.#cancelBatch ??= this.#options.clock.after(BATCH_MS, () => {
      this.#cancelBatch = undefined;
      const deviceIds = this.#deviceIds();
      if (deviceIds.length > 0 && this.#hasChanged()) { for (const deviceId of deviceIds) this.#refresh(deviceId); }
    });
  }

  /**
   * Call this before a widget's token is stored. The fingerprint is not kept up while there is no widget, so it is
   * renewed here. Otherwise the first widget, which is up to date, would get a needless push.
   */
  beforeRegister(): void {
    if (this.#deviceIds().length === 0 && this.#hasChanged()) this.#save();
  }

  stop(): void {
    this.#cancelBatch?.();
    for (const { cancelCooldown } of this.#refreshes.values()) cancelCooldown?.();
    this.#refreshes.clear();
  }

  #deviceIds(): string[] {
    const { recipients, clock } = this.#options;
    return recipients.ids().filter((deviceId) => widgetToken(recipients.get(deviceId), clock.now()));
  }

  /** While DSH is down a widget could fetch nothing, so the comparison waits until it is back. */
  #hasChanged(): boolean {
    const { isConnected, catalog, asks } = this.#options.sessions;
    if (!isConnected) return false;
    const summaries = catalog.list().map((summary) => JSON.stringify({ ...summary, ...LEFT_OUT }));
    const fingerprint = sha256([...summaries, ...asks.cards().map(({ requestId }) => requestId)].sort().join("\n"));
    if (fingerprint === this.#fingerprint) return false;
    this.#fingerprint = fingerprint;
    return true;
  }

  /** Stores the fingerprint only when no widget still needs a push, so that a restart cannot lose the last push. */
  #save(): void {
    const allSent = this.#refreshes.values().every(({ isStale, cancelCooldown }) => !isStale && cancelCooldown);
    if (allSent && this.#fingerprint) this.#options.saveFingerprint(this.#fingerprint);
  }

  async #refresh(deviceId: string): Promise<void> {
    const { recipients, outbox, clock } = this.#options;
    const state = this.#refreshes.get(deviceId) ?? { isStale: false };
    if (this.#refreshes.has(deviceId)) return void (state.isStale = true);
    this.#refreshes.set(deviceId, state);
    await outbox.deliver({
      key: `widget ${deviceId}`,
      deviceId,
      urgency: "widget",
      message: { kind: "widget", id: crypto.randomUUID(), expiresAt: clock.now() + HOUR },
      token: () => widgetToken(recipients.get(deviceId), clock.now()),
    });
    if (!this.#refreshes.has(deviceId)) return;
    state.cancelCooldown = clock.after(COOLDOWN_MS, () => {
      this.#refreshes.delete(deviceId);
      if (state.isStale) this.#refresh(deviceId);
    });
    this.#save();
  }
}
