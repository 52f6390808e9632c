// Turns each change in DSH into a numbered event frame, and sends it to the connections that may and want to see it. A
// phone that reconnects is sent the frames that it missed, or is told to resync.
import type { EventPayloads } from "../../protocol/frames.ts";
import type { Notice, PendingQuestion, SessionSummary } from "../../protocol/objects.ts";
import { pairedDeviceIn } from "../../protocol/pairing_notice.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Change } from "../../sessions/changes.ts";
import type { Sessions } from "../../sessions/sessions.ts";
import { pages } from "../../sessions/truncate.ts";
import { withDetailsInQuestions } from "../connection/known_apps.ts";
import { encodeEvent, type EventFrame } from "./event_frame.ts";
import type { EventLog } from "./event_log.ts";
import { Replay } from "./replay.ts";
import type { ReplayBuffer } from "./replay_buffer.ts";
import { type EventSink, Subscriber } from "./subscriber.ts";
import { TurnEvents } from "./turn_events.ts";
import { Watches } from "./watches.ts";

interface EventHubOptions {
  sessions: Pick<Sessions, "subscribe" | "setOpen" | "replySoFar" | "isNoticeCurrent" | "catalog">;
  eventLog: EventLog;
  buffer: ReplayBuffer;
  audience: string;
  clock: Clock;
}

export class EventHub {
  readonly watches: Watches;
  readonly #options: EventHubOptions;
  readonly #replay: Replay;
  readonly #turnEvents: TurnEvents;
  readonly #subscribers = new Set<Subscriber>();

  constructor(options: EventHubOptions) {
    this.#options = options;
    this.#replay = new Replay(options.buffer);
    this.watches = new Watches({
      ...options,
      replay: this.#replay,
      subscribers: this.#subscribers,
      sendDeltaEvent: (sessionId, live, only) => this.#turnEvents.sendDeltaEvent(sessionId, live, only),
    });
    this.#turnEvents = new TurnEvents({ ...options, subscribers: this.#subscribers, watches: this.watches });
    options.sessions.subscribe((change) => this.#accept(change));
  }

  get cursor(): number {
    return this.#options.eventLog.cursor;
  }

  /**
   * Welcomes a connection, and sends the frames that it missed since `cursor`. If those cannot all be sent, it gets
   * only the notices that still hold, and a resync.
   */
  join(sink: EventSink, cursor: number | undefined, interest?: string[]): Subscriber {
    const subscriber = new Subscriber(sink, this.#options);
    const others = this.#subscribers.values().filter((other) => other.sink.deviceId === sink.deviceId).toArray();
    const isKnown = cursor !== undefined && cursor <= this.cursor;
    const missed = isKnown ? this.#replay.resume(subscriber, { cursor, interest, others }) : undefined;
    const grantedSince = this.#replay.grantedSince(sink, () => this.#options.eventLog.nextSeq());
    const hasGap = cursor === undefined || !missed || cursor < grantedSince;
    if (hasGap) this.#replay.noteGap(sink.deviceId, [subscriber, ...others]);
    if (interest) this.watches.setInterest(subscriber, interest);
    sink.welcome(missed !== undefined);
    if (cursor !== undefined) {
      // A notice is not sent to a device that has its session open. The replay leaves it out as well, but only if the
      // device got the frame just before it, and so saw the event itself.
      const saw = ({ viewers, seq }: EventFrame) => viewers?.includes(sink.deviceId) && cursor >= seq - 1;
      for (const event of missed ?? this.#noticesAfter(cursor, sink.deviceId)) if (!saw(event)) subscriber.offer(event);
      if (missed) sink.resumeDone();
      if (hasGap) subscriber.resync();
    }
    this.#subscribers.add(subscriber);
    this.watches.expireUnlessReopened(subscriber);
    return subscriber;
  }

  leave(subscriber: Subscriber): void {
    this.#subscribers.delete(subscriber);
    this.watches.disconnect(subscriber);
  }

  forget(deviceId: string): void {
    this.#replay.forgetDevice(deviceId);
  }

  /** Sends a notice to the connected devices, and keeps it for those that are away. */
  notify(notice: Notice): void {
    // Decided for each connection and not each device, since a dead socket can go on "viewing" a session that the phone
    // has left.
    const isViewing = ({ watches }: Subscriber) => watches.get(notice.sessionId)?.viewing;
    // The protocol has the end of a goal go to those who view its session as well.
    const notified = [...this.#subscribers].filter((it) => notice.category === "goal.completed" || !isViewing(it));
    const devicesOf = (subscribers: Subscriber[]) => new Set(subscribers.map(({ sink }) => sink.deviceId));
    const viewers = [...devicesOf([...this.#subscribers]).difference(devicesOf(notified))];
    const event = { ...this.#encode("s2c.notify", { ...notice, hostAudience: this.#options.audience }), viewers };
    this.#options.eventLog.storeNotice({ seq: event.seq, payload: notice, viewers });
    this.#publish(event, notified);
  }

  /** Sends the sessions that did not fit a snapshot, as pages of `s2c.sessions.delta`, each when the link has room. */
  async sendRestOfList(subscriber: Subscriber, sessionIds: string[]): Promise<void> {
    const { sessions: { catalog }, buffer } = this.#options;
    let rest = sessionIds;
    const read = () => rest.values().flatMap((id) => [catalog.summaryOf(id) ?? []].flat());
    const send = (upserted: SessionSummary[]) => {
      const last = upserted.at(-1);
      rest = last ? rest.slice(rest.indexOf(last.id) + 1) : [];
      const event = this.#encode("s2c.sessions.delta", { upserted, removedIds: [] });
      event.deviceId = subscriber.sink.deviceId;
      // Keep only a placeholder, since a long list would evict everybody's frames from the replay buffer.
      buffer.add({ ...event, frame: undefined });
      subscriber.offer(event);
    };
    subscriber.listsInProgress++;
    // At least one page is made, even if the connection has ended. Its placeholder keeps the phone from resuming its
    // cursor with half a list.
    do {
      await subscriber.drained();
      await subscriber.sink.sender.sendPage(read, send);
    } while (rest.length > 0 && this.#subscribers.has(subscriber));
    subscriber.listsInProgress--;
  }

  #accept(change: Change): void {
    switch (change.type) {
      case "event":
        return this.#turnEvents.send(change.sessionId, change.event);
      case "queue":
        return this.#sendToWatchers("s2c.session.queue", { sessionId: change.sessionId, items: change.items });
      case "resources": {
        const { sessionId, sourceSeq } = change;
        return this.#sendToWatchers("s2c.session.resources.changed", { sessionId, sourceSeq });
      }
      case "command-list": {
        const { list, sessionId } = change;
        // Not kept for a replay: the apps read their lists of skills and commands anew on each connection.
        const readers = this.#subscribers.values().filter(({ hasReadCommandLists }) => hasReadCommandLists).toArray();
        if (readers.length === 0) return;
        const event = this.#encode(`s2c.${list}.changed`, { sessionId });
        return readers.forEach((subscriber) => subscriber.offer(event));
      }
      case "list":
        for (const upserted of pages(change.upserted)) {
          this.#broadcast("s2c.sessions.delta", { upserted, removedIds: [] });
        }
        for (const removedIds of pages(change.removedIds)) {
          this.#broadcast("s2c.sessions.delta", { upserted: [], removedIds });
        }
        return;
      case "archived-active":
        return this.#broadcast("s2c.sessions.delta", { upserted: [], removedIds: [], archivedActive: change.sessions });
      case "schedules":
        return this.#broadcast("s2c.schedule.changed", {});
      case "ask":
        return "questions" in change.card
          ? this.#ask(change.card)
          : this.#broadcast("s2c.pending.approval", change.card);
      case "settled":
        return this.#broadcast("s2c.pending.cleared", { requestId: change.requestId });
      case "notice":
        return this.notify(change.notice);
      case "link":
        return this.#onHostLink(change.up);
    }
  }

  /**
   * Called when the connection to DSH is lost or is back. The bridge sees no changes in between, so no cursor from
   * before or during that time can be resumed.
   */
  #onHostLink(up: boolean): void {
    if (!up) this.#broadcast("s2c.sessions.delta", { upserted: [], removedIds: [], dataPlane: false });
    this.#options.buffer.restart(up ? this.#options.eventLog.nextSeq() : Infinity);
    this.watches.reset();
    if (up) this.#subscribers.forEach((subscriber) => subscriber.resync());
  }

  #ask(card: PendingQuestion): void {
    const event = this.#encode("s2c.pending.question", card);
    event.frameForApps = this.#encode("s2c.pending.question", withDetailsInQuestions(card), event.seq).frame;
    this.#publish(event, this.#subscribers);
  }

  #sendToWatchers<T extends keyof EventPayloads>(type: T, payload: EventPayloads[T] & { sessionId: string }): void {
    const { sessionId } = payload;
    if (this.watches.isWatched(sessionId)) {
      this.#publish({ ...this.#encode(type, payload), sessionId }, this.#subscribers);
    }
  }

  #broadcast<T extends keyof EventPayloads>(type: T, payload: EventPayloads[T]): void {
    this.#publish(this.#encode(type, payload), this.#subscribers);
  }

  #publish(event: EventFrame, subscribers: Iterable<Subscriber>): void {
    this.#options.buffer.add(event);
    for (const subscriber of subscribers) subscriber.offer(event);
  }

  /** `seq` is given for another form of a frame that has its number already. */
  #encode<T extends keyof EventPayloads>(
    type: T,
    payload: EventPayloads[T],
    seq = this.#options.eventLog.nextSeq(),
  ): EventFrame {
    return encodeEvent(type, payload, { seq, ts: this.#options.clock.now() });
  }

  #noticesAfter(cursor: number, deviceId: string): EventFrame[] {
    const { eventLog, sessions, audience: hostAudience } = this.#options;
    const isNews = (notice: Notice) => sessions.isNoticeCurrent(notice) && pairedDeviceIn(notice) !== deviceId;
    return eventLog.noticesAfter(cursor, deviceId).filter(({ payload }) => isNews(payload)).map(
      ({ seq, payload, viewers }) => ({
        ...encodeEvent("s2c.notify", { ...payload, hostAudience }, { seq, ts: payload.ts }),
        viewers,
      }),
    );
  }
}
