import { type Cancel, type Clock, SECOND } from "../runtime/clock.ts";
import { firstPage, pages } from "../sessions/fit.ts";
import type { Sessions } from "../sessions/sessions.ts";
import type { Change, LiveEvent, Message, Notice } from "../sessions/views.ts";
import { ProtocolError } from "./errors.ts";
import { Feed, type Outlet, type Watch } from "./feed.ts";
import type { PushLog } from "./push_log.ts";
import { encodePush, type Push } from "./pushes.ts";
import type { Ring } from "./ring.ts";
import type { Pushes } from "./wire.ts";

const MAX_WATCHES = 256;
/** A resumed connection goes on getting the events of its sessions for this long, while the app opens them again. */
const REOPEN_MS = 30 * SECOND;

export interface HubOptions {
  sessions: Pick<Sessions, "subscribe" | "setOpen" | "catchUp" | "stillHolds" | "catalog">;
  pushLog: PushLog;
  ring: Ring;
  audience: string;
  clock: Clock;
}

/** Numbers the changes of DSH, sends them to the phones that may and want to see them, and replays them. */
export class Hub {
  readonly #options: HubOptions;
  readonly #feeds = new Map<Feed, Cancel | undefined>();
  /** By device, then session: watches that ended without being closed. A cursor up to `until` takes one over. */
  readonly #parked = new Map<string, Map<string, { since: number; until: number }>>();

  constructor(options: HubOptions) {
    this.#options = options;
    options.sessions.subscribe((change) => this.#accept(change));
  }

  get cursor(): number {
    return this.#options.pushLog.cursor;
  }

  /** Welcomes a connection and sends what it missed: everything, or else the notices that still hold. */
  join(outlet: Outlet, cursor: number | undefined): Feed {
    const feed = new Feed(outlet);
    const missed = cursor === undefined ? undefined : this.#replayFor(feed, cursor);
    outlet.welcome(missed !== undefined);
    if (cursor !== undefined) {
      // A device that had the session open saw the news itself if it got the frame before the notice.
      const saw = ({ viewers, seq }: Push) => viewers?.includes(outlet.deviceId) && cursor >= seq - 1;
      for (const push of missed ?? this.#noticesAfter(cursor)) if (!saw(push)) feed.offer(push);
      if (missed) outlet.resumeDone();
      else outlet.resync();
    }
    const parkUnopened = () => this.#park(feed, ({ viewing }) => !viewing);
    this.#feeds.set(feed, feed.watches.size > 0 ? this.#options.clock.after(REOPEN_MS, parkUnopened) : undefined);
    return feed;
  }

  leave(feed: Feed): void {
    this.#feeds.get(feed)?.();
    this.#feeds.delete(feed);
    this.#park(feed, () => true);
    this.#watchesChanged(feed);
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
    const watch = before ?? { since: this.cursor, viewing: true };
    feed.watches.set(sessionId, watch);
    watch.viewing = true;
    // One after the other, so that an older tail never lands last.
    const tail = Promise.resolve(feed.tails.get(sessionId)).then(sendTail, sendTail);
    feed.tails.set(sessionId, tail);
    const isNewest = () => feed.tails.get(sessionId) === tail;
    // A watch that was already there has had the reply from its start.
    for (const event of before ? [] : this.#options.sessions.catchUp(sessionId)) {
      this.#sendEvent(sessionId, event, feed);
    }
    try {
      watch.shown = new Set((await tail).map(({ seq }) => seq));
    } catch (error) {
      if (isNewest() && !watch.shown) feed.watches.delete(sessionId);
      throw error;
    } finally {
      if (isNewest()) feed.tails.delete(sessionId);
      this.#watchesChanged(feed);
    }
  }

  close(feed: Feed, sessionId: string): void {
    feed.watches.delete(sessionId);
    this.#parked.get(feed.outlet.deviceId)?.delete(sessionId);
    this.#watchesChanged(feed);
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
      for (const watch of feed.watches.values()) watch.shown?.clear();
      if (up) feed.outlet.resync();
    }
  }

  #notify(notice: Notice): void {
    // By connection, since a phone's dead socket can go on "viewing" a session that the phone has left.
    const told = this.#feeds.keys().filter((feed) => !feed.watches.get(notice.sessionId)?.viewing).toArray();
    const devicesOf = (feeds: Feed[]) => new Set(feeds.map(({ outlet }) => outlet.deviceId));
    const viewers = [...devicesOf([...this.#feeds.keys()]).difference(devicesOf(told))];
    const push = { ...this.#encode("s2c.notify", { ...notice, hostAudience: this.#options.audience }), viewers };
    this.#options.pushLog.keep({ seq: push.seq, payload: notice, viewers });
    this.#publish(push, told);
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
      this.#parked.values().some((parked) => this.#options.ring.serves(parked.get(sessionId)?.until ?? -1));
  }

  #watchesChanged(feed: Feed): void {
    feed.release();
    const viewed = this.#feeds.keys().flatMap(({ watches }) => watches).filter(([, { viewing }]) => viewing);
    this.#options.sessions.setOpen(new Set(viewed.map(([sessionId]) => sessionId)));
  }

  #park(feed: Feed, test: (watch: Watch) => boolean): void {
    const parked = this.#parked.getOrInsert(feed.outlet.deviceId, new Map());
    for (const [sessionId, watch] of feed.watches) {
      if (!test(watch)) continue;
      feed.watches.delete(sessionId);
      parked.delete(sessionId);
      parked.set(sessionId, { since: watch.since, until: this.cursor });
    }
    for (const sessionId of [...parked.keys()].slice(0, -MAX_WATCHES)) parked.delete(sessionId);
  }

  /** Undefined if anything is missing. Otherwise `feed` takes over the watches of its device. */
  #replayFor(feed: Feed, cursor: number): Push[] | undefined {
    const { deviceId } = feed.outlet;
    const missed = this.#options.ring.after(cursor)?.filter((push) => (push.deviceId ?? deviceId) === deviceId);
    if (!missed || cursor > this.cursor || missed.some(({ frame }) => !frame)) return undefined;
    const inherit = (sessionId: string, since: number) => feed.watches.set(sessionId, { since, viewing: false });
    for (const [sessionId, { since, until }] of this.#parked.get(deviceId) ?? []) {
      if (cursor <= until) inherit(sessionId, since);
    }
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
