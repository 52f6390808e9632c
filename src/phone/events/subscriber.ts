// Delivers event frames to one connection, in order of seq: those that its scopes allow, for the sessions that it
// watches. While a session is being opened, frames are held back until its tail (its newest rows) has been sent.
// Only the card of an ask passes them.
import type { Scope } from "../../protocol/constants.ts";
import { MIB } from "../../runtime/bytes.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { FrameSender } from "../connection/frame_sender.ts";
import { encodeStreamDelta, type EventFrame } from "./event_frame.ts";
import { renumber, type RenumberingParts } from "./renumbering.ts";
import { SentStreams } from "./sent_streams.ts";

const MAX_HELD_BYTES = 4 * MIB;

/** The connection that a subscriber's frames go to. */
export interface EventSink {
  deviceId: string;
  scopes: Scope[];
  /** It has the capability `assistantStream`. */
  readsStreams: boolean;
  /** It is one of the DeepPilot apps. */
  isKnownApp: boolean;
  sender: Pick<FrameSender, "send" | "sendPage" | "isHighLatency" | "renumberWith">;
  welcome(resumed: boolean): void;
  /** Tells the phone that it has had all that it missed. */
  resumeDone(): void;
  /** Tells the phone that it has missed something. Call it through `Subscriber.resync`. */
  resync(): void;
  /** More is waiting than a connection may hold. */
  overflow(): void;
}

/** A connection's subscription to the events of one session. */
export interface Watch {
  /** The cursor at which the watch began. Earlier events of the session were never meant for this device. */
  since: number;
  /**
   * The app has opened the session on this connection. False if it has only declared an interest, or if the watch was
   * taken over from an earlier connection.
   */
  viewing: boolean;
  /** The phone may lack the first delta events of the reply that is streaming. Always so if it reads streams. */
  lacksReplyStart: boolean;
  /** The seqs of the rows in the last tail. Events that would add those rows again are dropped. */
  tailSeqs?: Set<number> | undefined;
}

export class Subscriber {
  readonly sink: EventSink;
  /** Set if the connection reads streams. */
  readonly streams: SentStreams | undefined;
  readonly watches = new Map<string, Watch>();
  /** The sessions that are watched whether they are open or not. */
  interest: ReadonlySet<string> = new Set();
  /** The app has read a list of skills or commands, and so is told when such a list changes. */
  hasReadCommandLists = false;
  /** How many session lists are still being sent in pages. */
  listsInProgress = 0;
  /** By session: the newest tail that is being read. */
  readonly pendingTails = new Map<string, Promise<unknown>>();
  /**
   * Frames that are held back. An event must not arrive before its session's tail. All later frames wait with it, since
   * an app keeps only the highest seq as its cursor, and would never get a frame that had been overtaken.
   */
  #held: EventFrame[] = [];
  #heldBytes = 0;
  #drained: PromiseWithResolvers<void> | undefined;
  readonly #parts: RenumberingParts;
  #resyncedAt = -Infinity;

  constructor(sink: EventSink, { clock, ...parts }: RenumberingParts & { clock: Clock }) {
    this.sink = sink;
    this.#parts = parts;
    sink.sender.renumberWith((queued) => this.#renumberAheadOfHeld(queued));
    if (!sink.readsStreams) return;
    this.streams = new SentStreams((sessionId, delta) => this.offer(encodeStreamDelta(sessionId, delta, clock.now())));
  }

  wants({ scopes, sessionId, seq, originalSeq = seq, isDeltaEvent, isStreamDelta }: EventFrame): boolean {
    if (!scopes.every((scope) => this.sink.scopes.includes(scope)) || (isDeltaEvent && this.streams)) return false;
    return sessionId === undefined || isStreamDelta || originalSeq > (this.watches.get(sessionId)?.since ?? Infinity);
  }

  offer(event: EventFrame): void {
    if (!this.#passesHeld(event)) return this.#sendOrHold(event);
    for (const copy of this.#renumberAheadOfHeld([event])) this.#send(copy);
  }

  /** Tells the phone that it has missed something. */
  resync(): void {
    this.#resyncedAt = this.#parts.eventLog.cursor;
    this.sink.resync();
  }

  /** Sends what was held, as far as it now can. Call it after a watch has changed. */
  release(): void {
    const held = this.#held;
    [this.#held, this.#heldBytes] = [[], 0];
    for (const event of held) this.#sendOrHold(event);
    if (this.#held.length > 0) return;
    this.#drained?.resolve();
    this.#drained = undefined;
  }

  /** Resolves once nothing is held. */
  drained(): Promise<void> {
    return this.#held.length > 0 ? (this.#drained ??= Promise.withResolvers()).promise : Promise.resolve();
  }

  /** An ask comes again when DSH is back after a loss, and then has to stay behind the clearing of its first card. */
  #passesHeld(event: EventFrame): boolean {
    return !!event.isAsk && this.#held.length > 0 && this.wants(event) &&
      !this.#held.some(({ askId }) => askId === event.askId);
  }

  #sendOrHold(event: EventFrame): void {
    if (!event.frame || !this.wants(event)) return;
    if (this.#held.length > 0 || (event.sessionId !== undefined && this.pendingTails.has(event.sessionId))) {
      this.#held.push(event);
      this.#heldBytes += event.frame.length;
      if (this.#heldBytes > MAX_HELD_BYTES) this.sink.overflow();
    } else if (!this.#isInTail(event)) this.#send(event);
  }

  #send(event: EventFrame): void {
    const frame = (this.sink.isKnownApp && event.frameForApps) || event.frame;
    if (frame) this.sink.sender.send(frame, event);
  }

  /** Returns copies of `events` with new seqs. What is held leaves after them, and so gets still higher ones. */
  #renumberAheadOfHeld(events: EventFrame[]): EventFrame[] {
    const recipient = { deviceId: this.sink.deviceId, resyncedAt: this.#resyncedAt };
    const copies = renumber([...events, ...this.#held], recipient, this.#parts);
    this.#held = copies.splice(events.length);
    return copies;
  }

  /**
   * Whether the last tail already had this event's row. `tool.end` and `turn.end` always count as new: they change
   * state that a tail does not carry, and repeating them is harmless.
   */
  #isInTail({ sessionId = "", live }: EventFrame): boolean {
    return !!live && live.kind !== "turn.end" && !!this.watches.get(sessionId)?.tailSeqs?.has(live.seq);
  }
}
