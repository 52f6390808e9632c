import type { Pushes } from "../../protocol/frames.ts";
import type { Change, LiveEvent, Message, Notice, SessionSummary } from "../../protocol/objects.ts";
import { type Cancel, type Clock, SECOND } from "../../runtime/clock.ts";
import type { Sessions } from "../../sessions/sessions.ts";
import { pages } from "../../sessions/truncate.ts";
import { ProtocolError } from "../errors.ts";
import { encodePush, type Push } from "./event_frame.ts";
import type { PushLog } from "./event_log.ts";
import { Replay } from "./replay.ts";
import type { Ring } from "./replay_buffer.ts";
import { Feed, type Outlet } from "./subscriber.ts";

const MAX_OPEN = 256;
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
  readonly #replay: Replay;
  readonly #feeds = new Map<Feed, Cancel | undefined>();

  constructor(options: HubOptions) {
    this.#options = options;
    this.#replay = new Replay(options.ring);
    options.sessions.subscribe((change) => this.#accept(change));
  }

  get cursor(): number {
    return this.#options.pushLog.cursor;
  }

  /** Welcomes a connection and sends what it missed: everything, or else the notices that still hold. */
  join(outlet: Outlet, cursor: number | undefined, interest?: string[]): Feed {
    const feed = new Feed(outlet);
    const others = this.#feeds.keys().filter((other) => other.outlet.deviceId === outlet.deviceId).toArray();
    const isKnown = cursor !== undefined && cursor <= this.cursor;
    const missed = isKnown ? this.#replay.resume(feed, { cursor, interest, others }) : undefined;
    const grantedSince = this.#replay.grantedSince(outlet, () => this.#options.pushLog.nextSeq());
    const hasGap = cursor === undefined || !missed || cursor < grantedSince;
    if (hasGap) this.#replay.noteGap(outlet.deviceId, [feed, ...others]);
    if (interest) this.watch(feed, interest);
    outlet.welcome(missed !== undefined);
    if (cursor !== undefined) {
      // A device that had the session open saw the news itself if it got the frame before the notice.
      const saw = ({ viewers, seq }: Push) => viewers?.includes(outlet.deviceId) && cursor >= seq - 1;
      for (const push of missed ?? this.#noticesAfter(cursor)) if (!saw(push)) feed.offer(push);
      if (missed) outlet.resumeDone();
      if (hasGap) outlet.resync();
    }
    const parkUnopened = () =>
      this.#replay.park(feed, this.cursor, ({ viewing }, id) => !viewing && !feed.interest.has(id));
    this.#feeds.set(feed, feed.watches.size > 0 ? this.#options.clock.after(REOPEN_MS, parkUnopened) : undefined);
    return feed;
  }

  leave(feed: Feed): void {
    this.#feeds.get(feed)?.();
    this.#feeds.delete(feed);
    this.#replay.park(feed, this.cursor, () => true);
    this.#watchesChanged(feed);
  }

  forget(deviceId: string): void {
    this.#replay.forgetDevice(deviceId);
  }

  /** Replaces the sessions whose events a connection gets without having them open. */
  watch(feed: Feed, sessionIds: string[]): void {
    feed.interest = new Set(sessionIds);
    for (const [id, { viewing }] of feed.watches) if (!viewing && !feed.interest.has(id)) this.close(feed, id);
    for (const id of feed.interest) {
      const watch = feed.watches.getOrInsert(id, { since: this.cursor, viewing: false, lacksStart: true });
      watch.lacksStart &&= this.#options.sessions.catchUp(id).length > 0;
    }
  }

  /** Opens a session. Its events wait until `sendTail` has sent the tail and returned its rows. */
  async open(feed: Feed, sessionId: string, sendTail: () => Promise<Message[]>): Promise<void> {
    const isOpen = feed.watches.get(sessionId)?.viewing;
    if (!isOpen && feed.watches.values().filter(({ viewing }) => viewing).toArray().length >= MAX_OPEN) {
      throw new ProtocolError("E_PROTOCOL", `At most ${MAX_OPEN} sessions can be open; close one first`);
    }
    const watch = feed.watches.getOrInsert(sessionId, { since: this.cursor, viewing: true, lacksStart: true });
    const catchUp = watch.lacksStart ? this.#options.sessions.catchUp(sessionId) : [];
    Object.assign(watch, { viewing: true, lacksStart: false });
    // One after the other, so that an older tail never lands last.
    const tail = Promise.resolve(feed.tails.get(sessionId)).then(sendTail, sendTail);
    feed.tails.set(sessionId, tail);
    const isNewest = () => feed.tails.get(sessionId) === tail;
    for (const event of catchUp) this.#sendEvent(sessionId, event, feed);
    try {
      watch.shown = new Set((await tail).map(({ seq }) => seq));
    } catch (error) {
      if (isNewest() && !watch.shown) this.#leaveView(feed, sessionId);
      throw error;
    } finally {
      if (isNewest()) feed.tails.delete(sessionId);
      this.#watchesChanged(feed);
    }
  }

  close(feed: Feed, sessionId: string): void {
    this.#leaveView(feed, sessionId);
    this.#replay.forgetWatch(feed.outlet.deviceId, sessionId);
    this.#watchesChanged(feed);
  }

  /** Sends the sessions that did not fit a snapshot, each page when the link is free. */
  async sendRestOfList(feed: Feed, sessionIds: string[]): Promise<void> {
    const { sessions: { catalog }, ring } = this.#options;
    let rest = sessionIds;
    const read = () => rest.values().flatMap((id) => [catalog.summaryOf(id) ?? []].flat());
    const send = (upserted: SessionSummary[]) => {
      const last = upserted.at(-1);
      rest = last ? rest.slice(rest.indexOf(last.id) + 1) : [];
      const push = this.#encode("s2c.sessions.delta", { upserted, removedIds: [] });
      push.deviceId = feed.outlet.deviceId;
      // Kept whole, a long list would push everybody's frames out of the ring.
      ring.add({ ...push, frame: undefined });
      feed.offer(push);
    };
    feed.listings++;
    // One page is made even for a connection that has ended, so that its cursor is not resumed with half a list.
    do {
      await feed.drained();
      await feed.outlet.sender.sendPage(read, send);
    } while (rest.length > 0 && this.#feeds.has(feed));
    feed.listings--;
  }

  #accept(change: Change): void {
    switch (change.type) {
      case "event":
        return this.#isWatched(change.sessionId) ? this.#sendEvent(change.sessionId, change.event) : undefined;
      case "queue": {
        const { sessionId, items } = change;
        if (!this.#isWatched(sessionId)) return;
        const push = this.#encode("s2c.session.queue", { sessionId, items });
        return this.#publish({ ...push, sessionId }, this.#feeds.keys());
      }
      case "menu": {
        const { menu, sessionId } = change;
        // Not kept for a replay: the apps read their menus anew on each connection.
        const readers = this.#feeds.keys().filter(({ hasMenus }) => hasMenus).toArray();
        if (readers.length === 0) return;
        const push = this.#encode(`s2c.${menu}.changed`, { sessionId });
        return readers.forEach((feed) => feed.offer(push));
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
    if (!up) this.#broadcast("s2c.sessions.delta", { upserted: [], removedIds: [], dataPlane: false });
    this.#options.ring.restart(up ? this.#options.pushLog.nextSeq() : Infinity);
    for (const feed of this.#feeds.keys()) {
      for (const watch of feed.watches.values()) {
        // A DSH that was killed can use a seq again for another row.
        watch.shown?.clear();
        // On a resync a phone may drop the reply that is streaming.
        watch.lacksStart = true;
      }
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
    push.sessionId = sessionId;
    push.event = { kind: event.kind, seq: event.seq };
    if (event.kind === "message.delta" || event.kind === "thinking.delta") push.text = event.data.text;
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
    for (const feed of this.#feeds.keys()) if (feed.watches.has(sessionId)) return true;
    return this.#replay.isOwed(sessionId, this.cursor);
  }

  #leaveView(feed: Feed, sessionId: string): void {
    const watch = feed.watches.get(sessionId);
    // An app may ignore the events of a session that is not on its screen.
    if (watch && feed.interest.has(sessionId)) Object.assign(watch, { viewing: false, lacksStart: true });
    else feed.watches.delete(sessionId);
  }

  #watchesChanged(feed: Feed): void {
    feed.release();
    const viewed = this.#feeds.keys().flatMap(({ watches }) => watches).filter(([, { viewing }]) => viewing);
    this.#options.sessions.setOpen(new Set(viewed.map(([sessionId]) => sessionId)));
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
