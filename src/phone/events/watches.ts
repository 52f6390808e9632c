// Which sessions each connection gets the events of. A connection watches a session while it has it open, while the
// session is on its list of interest, and for a short time after it has resumed a connection that watched it.
import type { LiveEvent, Message } from "../../protocol/objects.ts";
import { type Cancel, type Clock, SECOND } from "../../runtime/clock.ts";
import type { Sessions } from "../../sessions/sessions.ts";
import { ProtocolError } from "../errors.ts";
import { eventsSoFar } from "./delta_events.ts";
import type { EventLog } from "./event_log.ts";
import type { Replay } from "./replay.ts";
import type { Subscriber } from "./subscriber.ts";

const MAX_OPEN = 256;
/** A resumed connection goes on getting the events of its sessions for this long, while the app opens them again. */
const REOPEN_MS = 30 * SECOND;

interface WatchesOptions {
  sessions: Pick<Sessions, "setOpen" | "replySoFar">;
  /** The event hub's own set, which the hub keeps up to date. */
  subscribers: ReadonlySet<Subscriber>;
  eventLog: Pick<EventLog, "cursor">;
  replay: Replay;
  sendDeltaEvent(sessionId: string, live: LiveEvent, only: Subscriber): void;
  clock: Clock;
}

export class Watches {
  readonly #options: WatchesOptions;
  readonly #reopenTimers = new Map<Subscriber, Cancel>();

  constructor(options: WatchesOptions) {
    this.#options = options;
  }

  /**
   * Whether any device, connected or able to resume, wants a session's events. The events of other sessions are not
   * numbered or buffered, so that they cannot evict wanted frames from the replay buffer.
   */
  isWatched(sessionId: string): boolean {
    const { subscribers, replay, eventLog } = this.#options;
    for (const { watches } of subscribers) if (watches.has(sessionId)) return true;
    return replay.shouldBuffer(sessionId, eventLog.cursor);
  }

  /** The same for its delta events, which are not made while only connections that read streams watch it. */
  wantsDeltaEvents(sessionId: string): boolean {
    const { subscribers, replay } = this.#options;
    for (const { watches, streams } of subscribers) if (!streams && watches.has(sessionId)) return true;
    return replay.shouldBufferDeltaEvents(sessionId);
  }

  /** Replaces the sessions whose events a connection gets without having them open. */
  setInterest(subscriber: Subscriber, sessionIds: string[]): void {
    const { sessions, eventLog } = this.#options;
    subscriber.interest = new Set(sessionIds);
    for (const [id, { viewing }] of subscriber.watches) {
      if (!viewing && !subscriber.interest.has(id)) this.close(subscriber, id);
    }
    for (const id of subscriber.interest) {
      const watch = subscriber.watches.getOrInsert(id, {
        since: eventLog.cursor,
        viewing: false,
        lacksReplyStart: true,
      });
      watch.lacksReplyStart &&= !!subscriber.streams || eventsSoFar(sessions.replySoFar(id)).length > 0;
    }
  }

  /** Opens a session. Its events wait until `sendTail` has sent the tail and returned its rows. */
  async open(subscriber: Subscriber, sessionId: string, sendTail: () => Promise<Message[]>): Promise<void> {
    const { sessions, eventLog, sendDeltaEvent } = this.#options;
    const { watches, pendingTails, streams } = subscriber;
    const isOpen = watches.get(sessionId)?.viewing;
    if (!isOpen && watches.values().filter(({ viewing }) => viewing).toArray().length >= MAX_OPEN) {
      throw new ProtocolError("E_PROTOCOL", `At most ${MAX_OPEN} sessions can be open; close one first`);
    }
    const watch = watches.getOrInsert(sessionId, { since: eventLog.cursor, viewing: true, lacksReplyStart: true });
    const replySoFar = watch.lacksReplyStart ? sessions.replySoFar(sessionId) : [];
    Object.assign(watch, { viewing: true, lacksReplyStart: !!streams });
    // Tails of one session are read one after the other, so that an older one never arrives last.
    const tail = Promise.resolve(pendingTails.get(sessionId)).then(sendTail, sendTail);
    pendingTails.set(sessionId, tail);
    const isNewest = () => pendingTails.get(sessionId) === tail;
    if (streams) streams.open(sessionId, replySoFar);
    else for (const live of eventsSoFar(replySoFar)) sendDeltaEvent(sessionId, live, subscriber);
    try {
      watch.tailSeqs = new Set((await tail).map(({ seq }) => seq));
    } catch (error) {
      if (isNewest() && !watch.tailSeqs) stopViewing(subscriber, sessionId);
      throw error;
    } finally {
      if (isNewest()) pendingTails.delete(sessionId);
      this.#changed(subscriber);
    }
  }

  close(subscriber: Subscriber, sessionId: string): void {
    stopViewing(subscriber, sessionId);
    this.#options.replay.forgetWatch(subscriber.sink.deviceId, sessionId);
    this.#changed(subscriber);
  }

  /** For a new connection: the watches that it has taken over end unless the app soon opens their sessions. */
  expireUnlessReopened(subscriber: Subscriber): void {
    const { replay, eventLog, clock } = this.#options;
    if (subscriber.watches.size === 0) return;
    const expire = () =>
      replay.saveWatches(subscriber, eventLog.cursor, ({ viewing }, id) => !viewing && !subscriber.interest.has(id));
    this.#reopenTimers.set(subscriber, clock.after(REOPEN_MS, expire));
  }

  /** Ends the watches of a connection that has closed, and keeps them for the device's next one. */
  disconnect(subscriber: Subscriber): void {
    this.#reopenTimers.get(subscriber)?.();
    this.#reopenTimers.delete(subscriber);
    this.#options.replay.saveWatches(subscriber, this.#options.eventLog.cursor, () => true);
    this.#changed(subscriber);
  }

  /** For each loss and return of DSH, after which nothing is known of what phones have on their screens. */
  reset(): void {
    for (const watch of this.#options.subscribers.values().flatMap(({ watches }) => watches.values())) {
      // A DSH that was killed can use a seq again for another row.
      watch.tailSeqs?.clear();
      // On a resync a phone may drop the reply that is streaming.
      watch.lacksReplyStart = true;
    }
  }

  #changed(subscriber: Subscriber): void {
    const { sessions, subscribers } = this.#options;
    subscriber.release();
    const viewed = subscribers.values().flatMap(({ watches }) => watches).filter(([, { viewing }]) => viewing);
    sessions.setOpen(new Set(viewed.map(([sessionId]) => sessionId)));
  }
}

function stopViewing({ watches, interest }: Subscriber, sessionId: string): void {
  const watch = watches.get(sessionId);
  // An app may ignore the events of a session that is not on its screen, and so lack the start of a reply later.
  if (watch && interest.has(sessionId)) Object.assign(watch, { viewing: false, lacksReplyStart: true });
  else watches.delete(sessionId);
}
