import { type Cancel, type Clock, SECOND } from "../runtime/clock.ts";
import { firstPage, pages } from "../sessions/fit.ts";
import type { Sessions } from "../sessions/sessions.ts";
import type { Change, LiveEvent, Message, Notice } from "../sessions/views.ts";
import { ProtocolError } from "./errors.ts";
import { Feed, type Outlet } from "./feed.ts";
import type { PushLog } from "./push_log.ts";
import { encodePush, type Push } from "./pushes.ts";
import type { Ring } from "./ring.ts";
import type { Pushes } from "./wire.ts";

const MAX_WATCHES = 256;
/** A resumed connection goes on getting the events of its sessions for this long, while the app opens them again. */
const REOPEN_MS = 30 * SECOND;

export interface HubOptions {
  sessions: Pick<Sessions, "subscribe" | "catchUp" | "stillHolds" | "catalog">;
  pushLog: PushLog;
  ring: Ring;
  audience: string;
  clock: Clock;
}

/** Numbers the changes of DSH, sends them to the phones that may and want to see them, and replays them. */
export class Hub {
  readonly #options: HubOptions;
  readonly #feeds = new Map<Feed, Cancel | undefined>();
  /** By device, then session: the `since` of watches whose connection ended without closing them. */
  readonly #parked = new Map<string, Map<string, number>>();

  constructor(options: HubOptions) {
    this.#options = options;
    options.sessions.subscribe((change) => this.#accept(change));
  }

  get cursor(): number {
    return this.#options.pushLog.cursor;
  }

  /**
   * Starts a connection's feed. `welcome` is called first, then the phone gets what it missed: everything,
   * if `resumed`, or else the notices that still hold.
   */
  join(outlet: Outlet, cursor: number | undefined, welcome: (resumed: boolean) => void): Feed {
    const feed = new Feed(outlet);
    const missed = cursor === undefined ? undefined : this.#replayFor(feed, cursor);
    welcome(missed !== undefined);
    if (cursor !== undefined) {
      // A device that had the session open saw the news itself if it got the frame before the notice.
      const saw = ({ viewers, seq }: Push) => viewers?.includes(outlet.deviceId) && cursor >= seq - 1;
      for (const push of missed ?? this.#noticesAfter(cursor)) if (!saw(push)) feed.offer(push);
    }
    const dropUnopened = () => {
      for (const [sessionId, { viewing }] of feed.watches) if (!viewing) feed.watches.delete(sessionId);
    };
    this.#feeds.set(feed, feed.watches.size > 0 ? this.#options.clock.after(REOPEN_MS, dropUnopened) : undefined);
    return feed;
  }

  leave(feed: Feed): void {
    this.#feeds.get(feed)?.();
    this.#feeds.delete(feed);
    const parked = this.#parked.getOrInsert(feed.outlet.deviceId, new Map());
    for (const [sessionId, { since, viewing }] of feed.watches) {
      if (viewing) parked.delete(sessionId);
      parked.set(sessionId, since);
    }
    for (const sessionId of [...parked.keys()].slice(0, -MAX_WATCHES)) parked.delete(sessionId);
    feed.watches.clear();
    feed.release();
  }

  forget(deviceId: string): void {
    this.#parked.delete(deviceId);
  }

  /** Watches a session. Its events wait until `sendTail` has sent the tail and returned its rows. */
  async open(feed: Feed, sessionId: string, sendTail: () => Promise<Message[]>): Promise<void> {
    const before = feed.watches.get(sessionId);
    if (!before?.viewing && feed.watches.values().filter(({ viewing }) => viewing).toArray().length >= MAX_WATCHES) {
      throw new ProtocolError("E_PROTOCOL", `At most ${MAX_WATCHES} sessions can be open; close one first`);
    }
    const watch = before ?? { since: this.cursor, viewing: true, opening: 0 };
    feed.watches.set(sessionId, watch);
    watch.viewing = true;
    watch.opening++;
    // A watch that was already there has had the reply from its start.
    for (const event of before ? [] : this.#options.sessions.catchUp(sessionId)) {
      this.#sendEvent(sessionId, event, feed);
    }
    try {
      watch.shown = new Set((await sendTail()).map(({ seq }) => seq));
    } catch (error) {
      const isUnused = !before && watch.opening === 1;
      if (isUnused && feed.watches.get(sessionId) === watch) feed.watches.delete(sessionId);
      throw error;
    } finally {
      watch.opening--;
      feed.release();
    }
  }

  close(feed: Feed, sessionId: string): void {
    feed.watches.delete(sessionId);
    this.#parked.get(feed.outlet.deviceId)?.delete(sessionId);
    feed.release();
  }

  /** Sends the sessions that did not fit a snapshot, each page once the last has left, so that no link is too slow. */
  async sendRestOfList(feed: Feed, sessionIds: string[]): Promise<void> {
    const { sessions: { catalog }, ring } = this.#options;
    for (let rest = sessionIds; rest.length > 0;) {
      const current = rest.flatMap((id) => catalog.summaryOf(id) ?? []);
      const upserted = firstPage(current);
      rest = current.slice(upserted.length).map(({ id }) => id);
      const push = {
        ...this.#encode("s2c.sessions.delta", { upserted, removedIds: [] }),
        deviceId: feed.outlet.deviceId,
      };
      // Kept whole, a long list would push everybody's frames out of the ring.
      ring.add({ ...push, frame: undefined });
      if (!this.#feeds.has(feed)) return;
      await new Promise<void>((resolve) => feed.offer(push, () => resolve()));
    }
  }

  #accept(change: Change): void {
    switch (change.type) {
      case "event":
        return this.#isWatched(change.sessionId) ? this.#sendEvent(change.sessionId, change.event) : undefined;
      case "list":
        for (const upserted of pages(change.upserted)) {
          this.#broadcast("s2c.sessions.delta", { upserted, removedIds: [] });
        }
        for (const removedIds of pages(change.removedIds)) {
          this.#broadcast("s2c.sessions.delta", { upserted: [], removedIds });
        }
        return;
      case "ask":
        return this.#broadcast(
          "questions" in change.card ? "s2c.pending.question" : "s2c.pending.approval",
          change.card,
        );
      case "settled":
        return this.#broadcast("s2c.pending.cleared", { requestId: change.requestId });
      case "notice":
        return this.#notify(change.notice);
      case "link":
        return this.#relink(change.up);
    }
  }

  /** No cursor from before or during a stretch in which the bridge was not watching DSH can be resumed. */
  #relink(up: boolean): void {
    this.#options.ring.restart(up ? this.#options.pushLog.nextSeq() : Infinity);
    for (const feed of this.#feeds.keys()) {
      // A DSH that was killed can use a seq again for another row.
      for (const watch of feed.watches.values()) watch.shown = undefined;
      if (up) feed.outlet.resync();
    }
  }

  #notify(notice: Notice): void {
    const viewing = this.#feeds.keys().filter((feed) => feed.watches.get(notice.sessionId)?.viewing);
    const viewers = [...new Set(viewing.map((feed) => feed.outlet.deviceId))];
    const push = { ...this.#encode("s2c.notify", { ...notice, hostAudience: this.#options.audience }), viewers };
    this.#options.pushLog.keep({ seq: push.seq, payload: notice, viewers });
    this.#publish(push, this.#feeds.keys().filter((feed) => !viewers.includes(feed.outlet.deviceId)));
  }

  #sendEvent(sessionId: string, event: LiveEvent, only?: Feed): void {
    const push = this.#encode("s2c.session.event", { sessionId, ...event });
    push.event = { sessionId, kind: event.kind, seq: event.seq };
    if (only) push.deviceId = only.outlet.deviceId;
    this.#publish(push, only ? [only] : this.#feeds.keys());
  }

  #broadcast<T extends keyof Pushes>(type: T, payload: Pushes[T]): void {
    this.#publish(this.#encode(type, payload), this.#feeds.keys());
  }

  #publish(push: Push, feeds: Iterable<Feed>): void {
    this.#options.ring.add(push);
    for (const feed of feeds) feed.offer(push);
  }

  #encode<T extends keyof Pushes>(type: T, payload: Pushes[T]): Push {
    return encodePush(type, payload, { seq: this.#options.pushLog.nextSeq(), ts: this.#options.clock.now() });
  }

  /** Events that nobody could be owed take no seq, and so cannot push other frames out of the ring. */
  #isWatched(sessionId: string): boolean {
    return this.#feeds.keys().some((feed) => feed.watches.has(sessionId)) ||
      this.#parked.values().some((parked) => parked.has(sessionId));
  }

  /** Undefined if anything is missing. Otherwise `feed` takes over the watches of its device. */
  #replayFor(feed: Feed, cursor: number): Push[] | undefined {
    const { deviceId } = feed.outlet;
    const missed = this.#options.ring.after(cursor)?.filter((push) => (push.deviceId ?? deviceId) === deviceId);
    if (!missed || cursor > this.cursor || missed.some(({ frame }) => !frame)) return undefined;
    const inherit = (sessionId: string, since: number) =>
      feed.watches.set(sessionId, { since, viewing: false, opening: 0 });
    for (const [sessionId, since] of this.#parked.get(deviceId) ?? []) inherit(sessionId, since);
    // The connection that this one replaces often still looks alive.
    for (const other of this.#feeds.keys().filter(({ outlet }) => outlet.deviceId === deviceId)) {
      for (const [sessionId, { since }] of other.watches) inherit(sessionId, since);
    }
    return missed;
  }

  #noticesAfter(cursor: number): Push[] {
    const { pushLog, sessions, audience: hostAudience } = this.#options;
    return pushLog.noticesAfter(cursor).filter(({ payload }) => sessions.stillHolds(payload)).map(
      ({ seq, payload, viewers }) => ({
        ...encodePush("s2c.notify", { ...payload, hostAudience }, { seq, ts: payload.ts }),
        viewers,
      }),
    );
  }
}
