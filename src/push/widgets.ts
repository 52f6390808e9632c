import { sha256 } from "../runtime/bytes.ts";
import { type Cancel, type Clock, HOUR, SECOND } from "../runtime/clock.ts";
import type { Sessions } from "../sessions/sessions.ts";
import type { Outbox } from "./outbox.ts";
import { type Recipients, widgetToken } from "./recipients.ts";

/** The start of a turn is several changes. One push covers them. */
const GATHER_MS = SECOND;
const SPACING_MS = 30 * SECOND;

interface WidgetsOptions {
  sessions: Pick<Sessions, "isConnected" | "catalog" | "asks">;
  recipients: Recipients;
  outbox: Outbox;
  clock: Clock;
  fingerprint: string | undefined;
  saveFingerprint(fingerprint: string): void;
}

/** Tells widgets when the overview has changed, whether or not their phone is online. */
export class Widgets {
  readonly #options: WidgetsOptions;
  /** The devices with a push under way or just behind them. `owed` if the overview has changed since it left. */
  readonly #busy = new Map<string, { owed: boolean; cancelSpacing?: Cancel }>();
  #fingerprint: string | undefined;
  #cancelGather: Cancel | undefined;

  constructor(options: WidgetsOptions) {
    this.#options = options;
    this.#fingerprint = options.fingerprint;
  }

  /** Cheap: it is called for anything that could be a change. */
  touch(): void {
    this.#cancelGather ??= this.#options.clock.after(GATHER_MS, () => {
      this.#cancelGather = undefined;
      const deviceIds = this.#deviceIds();
      if (deviceIds.length > 0 && this.#hasChanged()) { for (const deviceId of deviceIds) this.#refresh(deviceId); }
    });
  }

  /** Call it before a token is stored. Nothing is compared while there is no widget, and a new one is up to date. */
  registering(): void {
    if (this.#deviceIds().length === 0 && this.#hasChanged()) this.#save();
  }

  stop(): void {
    this.#cancelGather?.();
    for (const { cancelSpacing } of this.#busy.values()) cancelSpacing?.();
    this.#busy.clear();
  }

  #deviceIds(): string[] {
    const { recipients, clock } = this.#options;
    return recipients.ids().filter((deviceId) => widgetToken(recipients.get(deviceId), clock.now()));
  }

  /** While DSH is down a widget could fetch nothing, so the comparison waits until it is back. */
  #hasChanged(): boolean {
    const { isConnected, catalog, asks } = this.#options.sessions;
    if (!isConnected) return false;
    // Usage figures change with every step of a turn, and would spend iOS's ration before the turn ends.
    const summaries = catalog.list().map((summary) => JSON.stringify({ ...summary, stats: null }));
    const fingerprint = sha256([...summaries, ...asks.cards().map(({ requestId }) => requestId)].sort().join("\n"));
    if (fingerprint === this.#fingerprint) return false;
    this.#fingerprint = fingerprint;
    return true;
  }

  /** Only once every widget has been told, so that a restart cannot swallow the last push. */
  #save(): void {
    const allTold = this.#busy.values().every(({ owed, cancelSpacing }) => !owed && cancelSpacing);
    if (allTold && this.#fingerprint) this.#options.saveFingerprint(this.#fingerprint);
  }

  async #refresh(deviceId: string): Promise<void> {
    const { recipients, outbox, clock } = this.#options;
    const state = this.#busy.get(deviceId) ?? { owed: false };
    if (this.#busy.has(deviceId)) return void (state.owed = true);
    this.#busy.set(deviceId, state);
    await outbox.deliver({
      key: `widget ${deviceId}`,
      deviceId,
      urgency: "widget",
      message: { kind: "widget", id: crypto.randomUUID(), expiresAt: clock.now() + HOUR },
      token: () => widgetToken(recipients.get(deviceId), clock.now()),
    });
    if (!this.#busy.has(deviceId)) return;
    state.cancelSpacing = clock.after(SPACING_MS, () => {
      this.#busy.delete(deviceId);
      if (state.owed) this.#refresh(deviceId);
    });
    this.#save();
  }
}
