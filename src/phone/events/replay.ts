// A phone that reconnects sends a cursor: the seq of the last event frame that it got. This file decides which frames
// it has missed, and whether all of them can still be sent. For that it remembers which sessions each device was
// watching when its connection ended.
import { LRUCache } from "lru-cache";
import { KIB } from "../../runtime/bytes.ts";
import { setNewest } from "../../runtime/maps.ts";
import { canMerge, type EventFrame } from "./event_frame.ts";
import { isNeedlessCopy } from "./renumbering.ts";
import type { ReplayBuffer } from "./replay_buffer.ts";
import type { EventSink, Subscriber, Watch } from "./subscriber.ts";

const MAX_SAVED_WATCHES = 256;
/** Room for every device that is paired, and for many that were. */
const MAX_GRANTS = 256;
/**
 * A larger replay becomes a resync. All other frames wait behind a replay, and the apps read the session list and the
 * open session again after it anyway.
 */
const MAX_REPLAY_BYTES = { lowLatency: 512 * KIB, highLatency: 128 * KIB };

type ResumableWatch = Pick<Watch, "since" | "lacksReplyStart">;

export class Replay {
  readonly #buffer: ReplayBuffer;
  /**
   * By device, then session: watches that ended without the app closing the session, as when its link dropped. `until`
   * is the cursor at that time. A new connection takes a watch over if its own cursor is no later.
   */
  readonly #savedWatches = new Map<string, Map<string, ResumableWatch & { until: number; readsStreams: boolean }>>();
  /** By session: the cursor at the time of its last event that was not buffered, because no device was watching. */
  readonly #lastSkipped = new Map<string, number>();
  /** By device: the scopes of its last connection, unset once it is revoked, and its first cursor with those scopes. */
  readonly #grants = new LRUCache<string, { scopes?: string; since: number }>({ max: MAX_GRANTS });

  constructor(buffer: ReplayBuffer) {
    this.#buffer = buffer;
  }

  /** Ends those watches of `subscriber` that pass `test`, and keeps them for the device's next connection. */
  saveWatches(subscriber: Subscriber, until: number, test: (watch: Watch, sessionId: string) => boolean): void {
    const saved = this.#savedWatches.getOrInsert(subscriber.sink.deviceId, new Map());
    for (const [sessionId, watch] of subscriber.watches) {
      if (!test(watch, sessionId)) continue;
      subscriber.watches.delete(sessionId);
      const { since, lacksReplyStart } = watch;
      const { readsStreams } = subscriber.sink;
      setNewest(saved, sessionId, { since, lacksReplyStart, until, readsStreams }, MAX_SAVED_WATCHES);
    }
  }

  /**
   * Call it when a device has missed frames that will not be replayed. They may have held the start of a streaming
   * reply, so every watch that the device has or may take over is marked as lacking it.
   */
  noteGap(deviceId: string, subscribers: Subscriber[]): void {
    for (const watches of [this.#savedWatches.get(deviceId), ...subscribers.map(({ watches }) => watches)]) {
      for (const watch of watches?.values() ?? []) watch.lacksReplyStart = true;
    }
  }

  forgetWatch(deviceId: string, sessionId: string): void {
    this.#savedWatches.get(deviceId)?.delete(sessionId);
  }

  forgetDevice(deviceId: string): void {
    this.#savedWatches.delete(deviceId);
    this.#grants.set(deviceId, { since: Infinity });
  }

  /**
   * The oldest cursor that a device can have got under its present pairing and scopes. With an older one it needs a
   * resync: it may lack what it is now allowed to see, or show cards whose clearing it will no longer be sent. This
   * also records the scopes, so call it for each connection.
   */
  grantedSince({ deviceId, scopes }: EventSink, nextSeq: () => number): number {
    const before = this.#grants.get(deviceId);
    const since = !before ? -Infinity : before.scopes === scopes.join() ? before.since : nextSeq();
    this.#grants.set(deviceId, { scopes: scopes.join(), since });
    return since;
  }

  /**
   * Whether a session's next event has to be buffered, because a device that was watching it can still resume. If not,
   * this records that the event is skipped, so that no later replay of the session has a silent gap.
   */
  shouldBuffer(sessionId: string, cursor: number): boolean {
    for (const saved of this.#savedWatches.values()) {
      if (this.#buffer.serves(saved.get(sessionId)?.until ?? -1)) return true;
    }
    this.#lastSkipped.set(sessionId, cursor);
    return false;
  }

  /** Whether a device that was getting a session's delta events can still resume. */
  shouldBufferDeltaEvents(sessionId: string): boolean {
    return this.#savedWatches.values().some((saved) => {
      const watch = saved.get(sessionId);
      return watch && !watch.readsStreams && this.#buffer.serves(watch.until);
    });
  }

  /**
   * The frames that `subscriber` has missed since `cursor`, or undefined if some are gone or they are too large. On
   * success it takes over the watches of its device, or gets those of `interest` if that is given. `others` are the
   * device's other connections. Their watches count too, since the connection that is being replaced often still looks
   * alive.
   */
  resume(
    subscriber: Subscriber,
    { cursor, interest, others }: { cursor: number; interest: string[] | undefined; others: Subscriber[] },
  ): EventFrame[] | undefined {
    const { deviceId, sender, readsStreams } = subscriber.sink;
    const events = this.#buffer.after(cursor)?.filter((event) =>
      (event.deviceId ?? deviceId) === deviceId && !isNeedlessCopy(event, cursor)
    );
    if (!events || events.some(({ frame }) => !frame) || others.some(({ listsInProgress }) => listsInProgress > 0)) {
      return undefined;
    }

    const saved = this.#savedWatches.get(deviceId)?.entries().filter(([, { until }]) => cursor <= until) ?? [];
    const earlier = new Map<string, ResumableWatch>([
      ...saved,
      ...others.flatMap(({ watches }) => [...watches]),
    ]);
    const sessionIds = interest ?? [...earlier.keys()];
    if (sessionIds.some((id) => !earlier.has(id) && (this.#lastSkipped.get(id) ?? -1) >= cursor)) return undefined;
    for (const id of sessionIds) {
      const { since = cursor, lacksReplyStart = true } = earlier.get(id) ?? {};
      subscriber.watches.set(id, { since, viewing: false, lacksReplyStart: lacksReplyStart || readsStreams });
    }

    const missed = events.filter((event) => subscriber.wants(event));
    if (mergedBytes(missed) <= MAX_REPLAY_BYTES[sender.isHighLatency ? "highLatency" : "lowLatency"]) return missed;
    subscriber.watches.clear();
  }
}

/** About what these frames take once the send queue has merged the deltas of each session. */
function mergedBytes(events: EventFrame[]): number {
  let bytes = 0;
  for (const ofSession of Map.groupBy(events, ({ sessionId }) => sessionId).values()) {
    for (const [index, event] of ofSession.entries()) {
      bytes += (canMerge(ofSession[index - 1], event) ? event.text : event.frame)?.length ?? 0;
    }
  }
  return bytes;
}
