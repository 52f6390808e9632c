import type { Scope } from "../../protocol/constants.ts";
import { MIB } from "../../runtime/bytes.ts";
import type { FrameSender } from "../connection/frame_sender.ts";
import type { EventFrame } from "./event_frame.ts";

const MAX_HELD_BYTES = 4 * MIB;

/** Where a feed's frames go. */
export interface EventSink {
  deviceId: string;
  scopes: Scope[];
  sender: Pick<FrameSender, "send" | "sendPage" | "isHighLatency">;
  welcome(resumed: boolean): void;
  /** Tells the phone that it has had all that it missed. */
  resumeDone(): void;
  /** Tells the phone that it has missed something. */
  resync(): void;
  /** More is waiting than a connection may hold. */
  overflow(): void;
}

export interface Watch {
  /** The cursor at which it began. Earlier events of the session were never meant for this device. */
  since: number;
  /** Opened on this connection, and not merely of interest or carried over from the one that it resumes. */
  viewing: boolean;
  /** The phone may lack the start of the reply that is streaming. */
  lacksStart: boolean;
  /** The rows of the last tail. Events that would add them again are dropped. */
  shown?: Set<number> | undefined;
}

/** The pushes of one connection, in order of seq: those that its scopes allow, for the sessions that it watches. */
export class Subscriber {
  readonly sink: EventSink;
  readonly watches = new Map<string, Watch>();
  /** The sessions that are watched whether they are open or not. */
  interest: ReadonlySet<string> = new Set();
  /** It has read a list of skills or commands, and so is told when one changes. */
  hasReadCommandLists = false;
  /** How many session lists are still being sent in pages. */
  listings = 0;
  /** By session: the newest tail that is being read. */
  readonly tails = new Map<string, Promise<unknown>>();
  /** An event waits for its session's tail. Everything behind it waits too, since apps keep only the highest seq. */
  #held: EventFrame[] = [];
  #heldBytes = 0;
  #drained: PromiseWithResolvers<void> | undefined;

  constructor(sink: EventSink) {
    this.sink = sink;
  }

  wants({ scope, sessionId, seq }: EventFrame): boolean {
    if (!this.sink.scopes.includes(scope)) return false;
    return sessionId === undefined || seq > (this.watches.get(sessionId)?.since ?? Infinity);
  }

  offer(event: EventFrame): void {
    if (!event.frame || !this.wants(event)) return;
    if (this.#held.length > 0 || (event.sessionId !== undefined && this.tails.has(event.sessionId))) {
      this.#held.push(event);
      this.#heldBytes += event.frame.length;
      if (this.#heldBytes > MAX_HELD_BYTES) this.sink.overflow();
    } else if (!this.#isShown(event)) this.sink.sender.send(event.frame, event);
  }

  /** Sends what was held, as far as it now can. Call it after a watch has changed. */
  release(): void {
    const held = this.#held;
    [this.#held, this.#heldBytes] = [[], 0];
    for (const event of held) this.offer(event);
    if (this.#held.length > 0) return;
    this.#drained?.resolve();
    this.#drained = undefined;
  }

  /** Resolves once nothing is held. */
  drained(): Promise<void> {
    return this.#held.length > 0 ? (this.#drained ??= Promise.withResolvers()).promise : Promise.resolve();
  }

  /** The ends of tools and turns always pass: they change state that a tail does not carry, and repeat harmlessly. */
  #isShown({ sessionId = "", live }: EventFrame): boolean {
    return !!live && live.kind !== "turn.end" && !!this.watches.get(sessionId)?.shown?.has(live.seq);
  }
}
