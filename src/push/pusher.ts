// The entry point of offline push. It watches the sessions for notices and changes, queues alerts, widget refreshes
// and Live Activity updates for the devices that need them, and remembers the last failure for `bridge status`. Frames
// for connected phones never wait for it.
import type { Notice } from "../protocol/objects.ts";
import { type Clock, SECOND, within } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/text.ts";
import type { Change } from "../sessions/changes.ts";
import { askNotice, isAsk } from "../sessions/notices.ts";
import type { Sessions } from "../sessions/sessions.ts";
import type { PushToken, Stored } from "../store/records.ts";
import type { Store, Write } from "../store/store.ts";
import { Alerts } from "./alerts.ts";
import { alertOf } from "./apns_message.ts";
import { LiveActivities } from "./live_activities.ts";
import { Outbox, type Outcome, type OutgoingPush } from "./outbox.ts";
import type { AlertMessage, AppleProvider, AttemptResult, PushMessage } from "./provider.ts";
import { alertToken, type Recipients } from "./recipients.ts";
import { ReplacedAsks } from "./replaced_asks.ts";
import type { WebPush } from "./web_push.ts";
import { Widgets } from "./widgets.ts";

const STOP_WAIT_MS = 2 * SECOND;
/** How long a test push may wait in the outbox. This plus one attempt is within the time that the CLI waits. */
const TEST_WAIT_MS = 30 * SECOND;

export interface PusherOptions {
  provider: AppleProvider;
  webPush: WebPush;
  preview: boolean;
  sessions: Sessions;
  recipients: Recipients;
  audience: string;
  store: Store;
  clock: Clock;
  log: Log;
}

export interface PushStatus {
  provider: AppleProvider["name"] | "none";
  ready: boolean;
  preview: boolean;
  waiting: number;
  lastSentAt: number | null;
  /** The last failure since the bridge started. `deviceId` is null if it concerns no one device, as with enrolment. */
  lastFailure: { at: number; deviceId: string | null; message: string } | null;
}

export interface Probe {
  service: AppleProvider["name"] | "web";
  /** Set if the probe failed. */
  cause: string | undefined;
}

/** What is stored of earlier pushes, so that a restart neither repeats nor loses them. */
interface StoredPushes {
  deliveredAsks: string[];
  fingerprint: string | undefined;
  activities: Map<string, Stored<"liveActivity">>;
}

export const NO_PUSH: PushStatus = {
  provider: "none",
  ready: false,
  preview: false,
  waiting: 0,
  lastSentAt: null,
  lastFailure: null,
};

export class Pusher {
  readonly alerts: Alerts;
  readonly widgets: Widgets;
  readonly liveActivities: LiveActivities;
  readonly webPush: WebPush;
  readonly #options: PusherOptions;
  readonly #outbox: Outbox;
  /** Set only with the push relay. */
  readonly #replacedAsks: ReplacedAsks | undefined;
  #lastSentAt: PushStatus["lastSentAt"] = null;
  #lastFailure: PushStatus["lastFailure"] = null;
  /** The last failure that was logged for each device id, so that retries do not fill the log with repeats. */
  readonly #logged = new Map<string | null, string>();
  #stopped = false;

  private constructor(options: PusherOptions, { deliveredAsks, fingerprint, activities }: StoredPushes) {
    const { provider, webPush, sessions, clock } = options;
    const send = (token: PushToken, message: PushMessage) => this.#send(token, message);
    const outbox = new Outbox({ send, clock, onAttempt: (...attempt) => this.#record(...attempt) });
    this.#options = options;
    this.#outbox = outbox;
    this.webPush = webPush;
    this.alerts = new Alerts({
      ...options,
      outbox,
      deliveredAsks,
      saveDeliveredAsks: (value) => this.#save({ kind: "told", value }),
    });
    const saveFingerprint = (value: string) => this.#save({ kind: "overview", value });
    this.widgets = new Widgets({ ...options, outbox, fingerprint, saveFingerprint });
    this.liveActivities = new LiveActivities({
      ...options,
      outbox,
      stored: activities,
      save: (id, value) => this.#save({ kind: "liveActivity", id, value }),
    });
    this.#replacedAsks = provider.name === "relay"
      ? new ReplacedAsks({ ...options, repeat: (deviceId, alert) => this.alerts.deliver(deviceId, alert) })
      : undefined;
    sessions.subscribe((change) => this.#accept(change));
  }

  static async load(options: PusherOptions): Promise<Pusher> {
    const { provider, recipients: all, store } = options;
    // Only browsers can be reached until the iOS app's provider has what it needs.
    const get = (deviceId: string) => {
      const device = all.get(deviceId);
      return provider.configured || device?.tokens?.alert?.environment === "web" ? device : undefined;
    };
    const recipients = { ...all, get };
    return new Pusher({ ...options, recipients }, {
      deliveredAsks: await store.get("told") ?? [],
      fingerprint: await store.get("overview"),
      activities: await store.list("liveActivity"),
    });
  }

  get ready(): boolean {
    return this.#options.provider.ready;
  }

  status(): PushStatus {
    const { provider: { name, ready }, preview } = this.#options;
    const history = { lastSentAt: this.#lastSentAt, lastFailure: this.#lastFailure };
    return { provider: name, ready, preview, waiting: this.#outbox.size, ...history };
  }

  /** Passes on an app's enrolment key. APNs has a key of its own, and ignores it. */
  async enroll(enrollKey: string): Promise<void> {
    const cause = await this.#options.provider.enroll?.(enrollKey);
    if (cause) this.#fail(null, cause);
  }

  /** Pushes a notice to the devices that no socket delivers it to. */
  announce(notice: Notice): void {
    const alert = alertOf(notice, this.#options.audience, this.#options);
    if (alert) this.alerts.announce(alert);
    else this.#fail(null, "A notice's ids are too long for a notification.");
  }

  /** Sends one alert, even if the device is online or has muted the category. */
  test(deviceId: string): Promise<Outcome> {
    const { recipients, audience: hostAudience, clock } = this.#options;
    const id = crypto.randomUUID();
    const alert = {
      notificationId: `n-${id}`,
      category: "turn.completed",
      sessionId: "push-test",
      title: "Test notification",
      body: "The bridge can reach this phone.",
      hostAudience,
    } as const;
    return this.#outbox.deliver({
      key: id,
      deviceId,
      urgency: "test",
      message: { kind: "alert", alert, id, expiresAt: clock.now() + TEST_WAIT_MS },
      token: () => alertToken(recipients.get(deviceId)),
    });
  }

  /** Tries each service that a push could go to now. */
  probe(): Promise<Probe[]> {
    const { provider, recipients } = this.#options;
    const origins = recipients.ids().map((id) => alertToken(recipients.get(id)))
      .flatMap((it) => it?.environment === "web" && this.webPush.allows(it.token) ? new URL(it.token).origin : []);
    return Promise.all([
      ...provider.configured ? [provider.probe().then((cause) => ({ service: provider.name, cause }))] : [],
      ...[...new Set(origins)].map(async (it) => ({ service: "web" as const, cause: await this.webPush.probe(it) })),
    ]);
  }

  /** Nothing is pushed during `bridge pause`. Call this when it ends, to push the asks that are still open. */
  catchUp(): void {
    const { sessions, clock } = this.#options;
    for (const card of sessions.asks.cards()) this.#accept({ type: "notice", notice: askNotice(card, clock.now()) });
    this.widgets.checkSoon();
  }

  /** Waits briefly for the pushes that are being sent, and drops the rest. */
  async stop(): Promise<void> {
    this.#stopped = true;
    this.widgets.stop();
    this.liveActivities.stop();
    this.#replacedAsks?.stop();
    await within(this.#options.clock, STOP_WAIT_MS, this.#outbox.idle());
    this.#outbox.stop();
    this.#options.provider.close();
    this.webPush.close();
  }

  #accept(change: Change): void {
    if (change.type === "event" || this.#stopped) return;
    if (change.type === "settled") {
      this.#outbox.withdrawUnneeded();
      this.#replacedAsks?.checkSoon();
    }
    if (change.type === "link" && change.up) this.liveActivities.connected();
    if (change.type === "list") this.liveActivities.noteEnds();
    if (change.type === "notice") this.announce(change.notice);
    else if (this.#options.provider.configured) this.widgets.checkSoon();
  }

  /** Adds to an alert what depends on the asks that are open at the time of the attempt. */
  #send(token: PushToken, message: PushMessage): Promise<AttemptResult> {
    const { provider, webPush, sessions } = this.#options;
    if (token.environment !== "web") {
      const alert = message.kind === "alert" && this.#replacedAsks?.withCount(message.alert);
      return provider.send(token, { ...message, ...alert && { alert } });
    }
    const { alert } = message as AlertMessage;
    const cards = sessions.asks.cards();
    const hasOpenAsks = !isAsk(alert) && cards.some(({ sessionId }) => sessionId === alert.sessionId);
    return webPush.send(token, message as AlertMessage, { hasOpenAsks, waiting: cards.length });
  }

  #record({ deviceId, message }: OutgoingPush, result: AttemptResult, token?: PushToken): void {
    const { recipients, clock } = this.#options;
    const { kind } = message;
    if (result.action === "sent") {
      if (kind === "alert" && token?.environment !== "web") this.#replacedAsks?.noteSent(deviceId, message.alert);
      this.#lastSentAt = clock.now();
      this.#logged.delete(deviceId);
    } else if (result.action !== "retryNow") this.#fail(deviceId, result.cause);
    if (result.action !== "forgetToken" || !token) return;
    // The app may have been reinstalled, or have registered again during the request. Such a newer token is kept.
    const current = recipients.get(deviceId)?.tokens?.[kind];
    if (current?.token === token.token && current.registeredAt <= (result.since ?? token.registeredAt)) {
      recipients.forgetToken(deviceId, kind);
    }
  }

  #fail(deviceId: string | null, message: string): void {
    this.#lastFailure = { at: this.#options.clock.now(), deviceId, message };
    if (this.#logged.get(deviceId) === message) return;
    this.#logged.set(deviceId, message);
    this.#options.log.warn(`Push${deviceId ? ` to ${deviceId.slice(0, 8)}` : ""} failed. ${message}`);
  }

  #save(write: Write): void {
    const { store, log } = this.#options;
    store.commit(write).catch((error) => log.warn(`Cannot store what was pushed: ${messageOf(error)}`));
  }
}
