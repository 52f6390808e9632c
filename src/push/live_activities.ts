// Keeps the iOS app's Live Activities, the progress cards on the lock screen, up to date. A device has at most one. Its
// token is stored with the device, like any push token, and what it follows and how it ended is stored from here.
import { type Cancel, type Clock, every, HOUR, MINUTE, SECOND } from "../runtime/clock.ts";
import type { Sessions } from "../sessions/sessions.ts";
import type { ActivityToken, Stored } from "../store/records.ts";
import { type ActivityEvent, activityEventOf, withoutPreview } from "./live_activity_state.ts";
import type { Outbox, Outcome } from "./outbox.ts";
import { activityToken, type Recipients } from "./recipients.ts";

/** iOS ends an activity after this long. */
const LIFETIME_MS = 8 * HOUR;
/** The least time between two pushes to one activity. */
const MIN_GAP_MS = 15 * SECOND;
/** An unchanged state is sent again this often, so that the card turns stale only when three pushes in a row fail. */
const HEARTBEAT_MS = 4 * MINUTE;
const STALE_AFTER_MS = 3 * HEARTBEAT_MS;
/** The wait after a refusal that is likely to come again. Apple closes a connection that draws many of them. */
const AFTER_REFUSAL_MS = 15 * MINUTE;
/**
 * A turn that died with DSH is listed as idle until `Sessions` has read its log. So a new connection's list is not
 * trusted for this long, unless it has the session running. The activity would otherwise end as if all had gone well.
 */
const AFTER_CONNECT_MS = 5 * SECOND;
/** How often the activities are looked at while there are any. All changes within this time share a push. */
const TICK_MS = SECOND;

type Activity = Stored<"liveActivity">;

interface LiveActivitiesOptions {
  sessions: Pick<Sessions, "isConnected" | "catalog">;
  recipients: Recipients;
  outbox: Outbox;
  preview: boolean;
  clock: Clock;
  /** By device id. */
  stored: Map<string, Activity>;
  save(deviceId: string, activity: Activity | undefined): void;
}

/** A stretch of time in which something is not done. */
interface Wait {
  since: number;
  ms: number;
}

/** An activity, and how far its pushes have come. */
interface Tracked {
  activity: Activity;
  isSending?: boolean;
  /** Nothing is sent during it. */
  gap?: Wait;
  /** The session's state is not used during it. */
  afterConnect?: Wait | undefined;
  /** The last push that was accepted, which is not repeated during `heartbeat`. */
  sent?: { token: string; json: string; heartbeat: Wait };
  /** The pushes that have failed since then. `wait` holds back neither an end after updates, nor a new token. */
  failed?: { token: string; event: ActivityEvent["event"]; count: number; wait: Wait } | undefined;
}

export class LiveActivities {
  readonly #options: LiveActivitiesOptions;
  /** By device id. Only a paired device stays in here. */
  readonly #tracked = new Map<string, Tracked>();
  #cancelTicks: Cancel | undefined;
  #stopped = false;

  constructor(options: LiveActivitiesOptions) {
    this.#options = options;
    // The last push before a restart may have been a moment ago.
    const gap = { since: options.clock.now(), ms: MIN_GAP_MS };
    for (const [deviceId, activity] of options.stored) this.#track(deviceId, { activity, gap });
  }

  /** The device's activity, if it has this id and has not expired. */
  find(deviceId: string, activityId: string): Activity | undefined {
    this.#dropGone();
    const activity = this.#tracked.get(deviceId)?.activity;
    return activity?.activityId === activityId ? activity : undefined;
  }

  /** Replaces the device's activity. Its token must be stored in the same turn of the event loop. */
  start(deviceId: string, subject: Pick<Activity, "activityId" | "sessionId" | "goalId">): void {
    const activity = { ...subject, expiresAt: this.#options.clock.now() + LIFETIME_MS };
    this.#track(deviceId, { activity });
    this.#options.save(deviceId, activity);
    this.noteEnds();
  }

  /** Call it when a connection to DSH has been made. */
  connected(): void {
    const afterConnect = { since: this.#options.clock.now(), ms: AFTER_CONNECT_MS };
    for (const tracked of this.#tracked.values()) tracked.afterConnect = afterConnect;
    this.noteEnds();
  }

  /**
   * Call it on each change of the session list. An end is stored at once, although its push may have to wait, so that
   * the session's next turn cannot bring the activity back.
   */
  noteEnds(): void {
    for (const [deviceId, tracked] of this.#tracked) {
      const current = !tracked.activity.end && this.#eventOf(tracked);
      if (current && current.event === "end") this.#update(deviceId, tracked, { end: current.state });
    }
  }

  stop(): void {
    this.#stopped = true;
    this.#cancelTicks?.();
  }

  #track(deviceId: string, tracked: Tracked): void {
    this.#tracked.set(deviceId, tracked);
    if (!this.#stopped) this.#cancelTicks ??= every(this.#options.clock, TICK_MS, () => this.#tick());
  }

  #update(deviceId: string, tracked: Tracked, fields: Partial<Activity>): void {
    tracked.activity = { ...tracked.activity, ...fields };
    if (this.#tracked.get(deviceId) === tracked) this.#options.save(deviceId, tracked.activity);
  }

  #tick(): void {
    this.#dropGone();
    this.noteEnds();
    for (const [deviceId, tracked] of this.#tracked) this.#sendIfDue(deviceId, tracked);
    if (this.#tracked.size > 0) return;
    this.#cancelTicks?.();
    this.#cancelTicks = undefined;
  }

  /** Drops the activities that have expired, or whose token was unregistered, found invalid or revoked. */
  #dropGone(): void {
    const { recipients, clock, save } = this.#options;
    for (const [deviceId, { activity }] of this.#tracked) {
      // During `bridge pause` a device's tokens cannot be seen, and its activity is kept.
      const device = recipients.get(deviceId);
      const hasToken = device
        ? device.tokens?.liveActivity?.activityId === activity.activityId
        : recipients.ids().includes(deviceId);
      if (hasToken && clock.now() < activity.expiresAt) continue;
      if (hasToken) recipients.forgetToken(deviceId, "liveActivity");
      this.#tracked.delete(deviceId);
      save(deviceId, undefined);
    }
  }

  /** Undefined while the session's state is not known, as when DSH is down. The card then turns stale by itself. */
  #eventOf(tracked: Tracked): ActivityEvent | undefined {
    const { sessionId, goalId, end } = tracked.activity;
    const { isConnected, catalog } = this.#options.sessions;
    if (end) return { event: "end", state: end };
    if (!isConnected) return undefined;
    const summary = catalog.summaryOf(sessionId);
    if (summary?.status === "running") tracked.afterConnect = undefined;
    return this.#isDuring(tracked.afterConnect) ? undefined : activityEventOf(summary, goalId);
  }

  async #sendIfDue(deviceId: string, tracked: Tracked): Promise<void> {
    const { recipients, preview, clock } = this.#options;
    const held = activityToken(recipients.get(deviceId));
    if (!held || held.token === tracked.activity.endSentTo || tracked.isSending || this.#isDuring(tracked.gap)) return;
    const current = this.#eventOf(tracked);
    if (!current) return;
    const [{ token }, { event }, { sent }] = [held, current, tracked];
    const state = preview ? current.state : withoutPreview(current.state);
    const json = JSON.stringify([event, state]);
    const failed = tracked.failed?.token === token && tracked.failed.event === event ? tracked.failed : undefined;
    // A push that got no answer may have arrived, so after a failure even the state from before it is sent again.
    const isUnchanged = !failed && sent?.token === token && sent.json === json;
    if (this.#isDuring(isUnchanged ? sent.heartbeat : failed?.wait)) return;

    const startedAt = clock.now();
    tracked.isSending = true;
    const outcome = await this.#deliver(deviceId, held, { event, state });
    tracked.isSending = false;
    if (outcome.result === "withdrawn") return;
    const since = clock.now();
    tracked.gap = { since, ms: MIN_GAP_MS };
    if (outcome.result === "failed") {
      const count = (failed?.count ?? 0) + 1;
      // Activities are most of what is sent, so they leave a quota that has run short to the alerts.
      const ms = Math.max(retryWaitMs(count, outcome.retryAfterMs), outcome.isOverQuota ? AFTER_REFUSAL_MS : 0);
      tracked.failed = { token, event, count, wait: { since, ms } };
      return;
    }
    tracked.failed = undefined;
    tracked.sent = { token, json, heartbeat: { since: startedAt, ms: HEARTBEAT_MS } };
    if (event === "end") this.#update(deviceId, tracked, { endSentTo: token });
  }

  #deliver(deviceId: string, token: ActivityToken, current: ActivityEvent): Promise<Outcome> {
    const { outbox, clock } = this.#options;
    const at = clock.now();
    return outbox.deliver({
      key: `activity ${deviceId}`,
      deviceId,
      urgency: "activity",
      message: { kind: "liveActivity", ...current, at, id: crypto.randomUUID(), expiresAt: at + STALE_AFTER_MS },
      // The push relay refuses an old timestamp. So a push that was held up is withdrawn, and a later tick replaces it.
      token: () => this.#isDuring({ since: at, ms: MIN_GAP_MS }) ? this.#ifStillHeld(deviceId, token) : undefined,
    });
  }

  #ifStillHeld(deviceId: string, { token, activityId }: ActivityToken): ActivityToken | undefined {
    const held = activityToken(this.#options.recipients.get(deviceId));
    return held?.token === token && held.activityId === activityId ? held : undefined;
  }

  /** A clock that has been set back ends the wait, which would otherwise last until it had caught up. */
  #isDuring(wait: Wait | undefined): boolean {
    const now = this.#options.clock.now();
    return wait !== undefined && now >= wait.since && now < wait.since + wait.ms;
  }
}

/** The wait doubles with each failure up to that of the heartbeat, unless the provider needs a longer one. */
function retryWaitMs(failures: number, providerMs = AFTER_REFUSAL_MS): number {
  return Math.max(providerMs, Math.min(HEARTBEAT_MS, MIN_GAP_MS * 2 ** (failures - 1)));
}
