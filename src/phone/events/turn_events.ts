// Sends what a turn does to the connections that watch its session: the changes to its rows, and the reply that is
// streaming. Each connection gets that reply in one form, as a stream or as delta events.
import type { LiveEvent } from "../../protocol/objects.ts";
import type { StreamDelta } from "../../protocol/streams.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { TurnEvent } from "../../sessions/changes.ts";
import type { Sessions } from "../../sessions/sessions.ts";
import { truncateJson } from "../../sessions/truncate.ts";
import { deltaEventOf, eventsSoFar } from "./delta_events.ts";
import { encodeEvent, type EventFrame } from "./event_frame.ts";
import type { EventLog } from "./event_log.ts";
import type { ReplayBuffer } from "./replay_buffer.ts";
import type { Subscriber } from "./subscriber.ts";
import type { Watches } from "./watches.ts";

interface TurnEventsOptions {
  sessions: Pick<Sessions, "replySoFar">;
  /** The event hub's own set, which the hub keeps up to date. */
  subscribers: ReadonlySet<Subscriber>;
  watches: Pick<Watches, "isWatched" | "wantsDeltaEvents">;
  eventLog: Pick<EventLog, "nextSeq">;
  buffer: ReplayBuffer;
  clock: Clock;
}

export class TurnEvents {
  readonly #options: TurnEventsOptions;

  constructor(options: TurnEventsOptions) {
    this.#options = options;
  }

  send(sessionId: string, event: TurnEvent): void {
    if ("streamId" in event) this.#sendStreamDelta(sessionId, event);
    else if (this.#options.watches.isWatched(sessionId)) this.#sendRowEvent(sessionId, event);
  }

  /** To all who get delta events, or `only` to one of them. */
  sendDeltaEvent(sessionId: string, live: LiveEvent, only?: Subscriber): void {
    const event = this.#encode(sessionId, live);
    event.isDeltaEvent = true;
    if (live.kind === "message.delta" || live.kind === "thinking.delta") event.text = live.data.text;
    if (only) event.deviceId = only.sink.deviceId;
    this.#options.buffer.add(event);
    for (const subscriber of only ? [only] : this.#options.subscribers) subscriber.offer(event);
  }

  #sendRowEvent(sessionId: string, live: LiveEvent): void {
    const { sessions, subscribers, watches, buffer } = this.#options;
    const event = this.#encode(sessionId, live);
    buffer.add(event);
    for (const subscriber of subscribers) {
      // A reply's final names the stream that it replaces, by the id that this connection knows.
      const streamId = live.kind === "message.final" && subscriber.streams?.idOf(sessionId, live.seq);
      const own = streamId && { ...live, data: truncateJson({ ...live.data, streamId }) };
      subscriber.offer(own ? this.#encode(sessionId, own, event.seq) : event);
    }
    if (live.kind !== "message.final" || !live.data.operation || !watches.wantsDeltaEvents(sessionId)) return;
    // A command's row can come in the middle of a reply. The apps then drop what its delta events have brought.
    for (const again of eventsSoFar(sessions.replySoFar(sessionId))) this.sendDeltaEvent(sessionId, again);
  }

  #sendStreamDelta(sessionId: string, delta: StreamDelta): void {
    for (const { streams, watches } of this.#options.subscribers) {
      streams?.accept(sessionId, delta, !!watches.get(sessionId)?.viewing);
    }
    const live = this.#options.watches.wantsDeltaEvents(sessionId) && deltaEventOf(delta);
    if (live) this.sendDeltaEvent(sessionId, live);
  }

  #encode(sessionId: string, live: LiveEvent, seq = this.#options.eventLog.nextSeq()): EventFrame {
    const event = encodeEvent("s2c.session.event", { sessionId, ...live }, { seq, ts: this.#options.clock.now() });
    event.sessionId = sessionId;
    event.live = { kind: live.kind, seq: live.seq };
    return event;
  }
}
