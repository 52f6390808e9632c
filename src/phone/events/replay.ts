import { LRUCache } from "lru-cache";
import { KIB } from "../../runtime/bytes.ts";
import { setNewest } from "../../runtime/maps.ts";
import { continues, type EventFrame } from "./event_frame.ts";
import type { ReplayBuffer } from "./replay_buffer.ts";
import type { EventSink, Subscriber, Watch } from "./subscriber.ts";

const MAX_PARKED = 256;
/** Room for every device that is paired, and for many that were. */
const MAX_GRANTS = 256;
/** All else waits behind a replay, and the apps read the list and the open session again after it anyway. */
const MAX_REPLAY_BYTES = { near: 512 * KIB, far: 128 * KIB };

type Carried = Pick<Watch, "since" | "lacksStart">;

/** Decides what a connection that returns with a cursor has missed, and whether all of that can still be sent. */
export class Replay {
  readonly #buffer: ReplayBuffer;
  /** By device, then session: watches that ended without being closed. A cursor up to `until` takes one over. */
  readonly #parked = new Map<string, Map<string, Carried & { until: number }>>();
  /** By session: the cursor at its last event that was not kept. */
  readonly #skipped = new Map<string, number>();
  /** By device: the scopes of its last connection, unset once it is revoked, and the first cursor that it had with them. */
  readonly #grants = new LRUCache<string, { scopes?: string; since: number }>({ max: MAX_GRANTS });

  constructor(buffer: ReplayBuffer) {
    this.#buffer = buffer;
  }

  /** Ends those watches of `subscriber` that pass `test`, and keeps them for the device's next connection. */
  park(subscriber: Subscriber, until: number, test: (watch: Watch, sessionId: string) => boolean): void {
    const parked = this.#parked.getOrInsert(subscriber.sink.deviceId, new Map());
    for (const [sessionId, watch] of subscriber.watches) {
      if (!test(watch, sessionId)) continue;
      subscriber.watches.delete(sessionId);
      setNewest(parked, sessionId, { since: watch.since, lacksStart: watch.lacksStart, until }, MAX_PARKED);
    }
  }

  /** The device has missed frames, so no watch that it may yet take over shows that it has the start of a reply. */
  noteGap(deviceId: string, subscribers: Subscriber[]): void {
    for (const watches of [this.#parked.get(deviceId), ...subscribers.map(({ watches }) => watches)]) {
      for (const watch of watches?.values() ?? []) watch.lacksStart = true;
    }
  }

  forgetWatch(deviceId: string, sessionId: string): void {
    this.#parked.get(deviceId)?.delete(sessionId);
  }

  forgetDevice(deviceId: string): void {
    this.#parked.delete(deviceId);
    this.#grants.set(deviceId, { since: Infinity });
  }

  /**
   * The oldest cursor that a device can have got under its present pairing and scopes. With an older one it lacks what it
   * may now see, or holds cards that nothing will clear. Call it for each connection.
   */
  grantedSince({ deviceId, scopes }: EventSink, nextSeq: () => number): number {
    const before = this.#grants.get(deviceId);
    const since = !before ? -Infinity : before.scopes === scopes.join() ? before.since : nextSeq();
    this.#grants.set(deviceId, { scopes: scopes.join(), since });
    return since;
  }

  /** Whether a device that is away could be owed a session's next event. If not, that event counts as skipped. */
  isOwed(sessionId: string, cursor: number): boolean {
    for (const parked of this.#parked.values()) {
      if (this.#buffer.serves(parked.get(sessionId)?.until ?? -1)) return true;
    }
    this.#skipped.set(sessionId, cursor);
    return false;
  }

  /**
   * Undefined if anything is missing, or if it is too much. Otherwise `subscriber` takes over the watches of its device, or
   * gets those of `interest`. `others` are the device's other connections: the one it replaces often still looks alive.
   */
  resume(
    subscriber: Subscriber,
    { cursor, interest, others }: { cursor: number; interest: string[] | undefined; others: Subscriber[] },
  ): EventFrame[] | undefined {
    const { deviceId, sender } = subscriber.sink;
    const events = this.#buffer.after(cursor)?.filter((event) => (event.deviceId ?? deviceId) === deviceId);
    if (!events || events.some(({ frame }) => !frame) || others.some(({ listings }) => listings > 0)) return undefined;

    const parked = this.#parked.get(deviceId)?.entries().filter(([, { until }]) => cursor <= until) ?? [];
    const earlier = new Map<string, Carried>([
      ...parked,
      ...others.flatMap(({ watches }) => [...watches]),
    ]);
    const sessionIds = interest ?? [...earlier.keys()];
    if (sessionIds.some((id) => !earlier.has(id) && (this.#skipped.get(id) ?? -1) >= cursor)) return undefined;
    for (const id of sessionIds) {
      const { since = cursor, lacksStart = true } = earlier.get(id) ?? {};
      subscriber.watches.set(id, { since, viewing: false, lacksStart });
    }

    const missed = events.filter((event) => subscriber.wants(event));
    if (mergedBytes(missed) <= MAX_REPLAY_BYTES[sender.isHighLatency ? "far" : "near"]) return missed;
    subscriber.watches.clear();
  }
}

function mergedBytes(events: EventFrame[]): number {
  const bytesOf = (event: EventFrame, earlier?: EventFrame) =>
    (continues(earlier, event) ? event.text : event.frame)?.length ?? 0;
  return events.reduce((sum, event, index) => sum + bytesOf(event, events[index - 1]), 0);
}
