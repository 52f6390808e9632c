import { MIB } from "../runtime/bytes.ts";
import type { Push } from "./pushes.ts";
import type { Scope } from "./wire.ts";

const MAX_HELD_BYTES = 4 * MIB;

/** Where a feed's frames go. */
export interface Outlet {
  deviceId: string;
  scopes: Scope[];
  send(frame: Uint8Array, onWritten?: () => void): void;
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
  /** Opened on this connection, and not merely carried over from the one that it resumes. */
  viewing: boolean;
  /** The rows of the last tail. Events that would add them again are dropped. */
  shown?: Set<number>;
}

/** The pushes of one connection, in order of seq: those that its scopes allow, for the sessions that it watches. */
export class Feed {
  readonly outlet: Outlet;
  readonly watches = new Map<string, Watch>();
  /** By session: the newest tail that is being read. */
  readonly tails = new Map<string, Promise<unknown>>();
  /** An event waits for its session's tail. Everything behind it waits too, since apps keep only the highest seq. */
  #held: Parameters<Feed["offer"]>[] = [];
  #heldBytes = 0;
  #drained: PromiseWithResolvers<void> | undefined;

  constructor(outlet: Outlet) {
    this.outlet = outlet;
  }

  wants({ scope, event, seq }: Push): boolean {
    if (!this.outlet.scopes.includes(scope)) return false;
    return !event || seq > (this.watches.get(event.sessionId)?.since ?? Infinity);
  }

  /** `onWritten` is called once the frame has left, or never will. */
  offer(push: Push, onWritten?: () => void): void {
    if (!push.frame || !this.wants(push)) return onWritten?.();
    if (this.#held.length > 0 || (push.event && this.tails.has(push.event.sessionId))) {
      this.#held.push([push, onWritten]);
      this.#heldBytes += push.frame.length;
      if (this.#heldBytes > MAX_HELD_BYTES) this.outlet.overflow();
    } else if (!this.#isShown(push)) this.outlet.send(push.frame, onWritten);
  }

  /** Sends what was held, as far as it now can. Call it after a watch has changed. */
  release(): void {
    const held = this.#held;
    [this.#held, this.#heldBytes] = [[], 0];
    for (const [push, onWritten] of held) this.offer(push, onWritten);
    if (this.#held.length > 0) return;
    this.#drained?.resolve();
    this.#drained = undefined;
  }

  /** Resolves once nothing is held. */
  drained(): Promise<void> {
    return this.#held.length > 0 ? (this.#drained ??= Promise.withResolvers()).promise : Promise.resolve();
  }

  /** The ends of tools and turns always pass: they change state that a tail does not carry, and repeat harmlessly. */
  #isShown({ event }: Push): boolean {
    return !!event && event.kind !== "turn.end" && !!this.watches.get(event.sessionId)?.shown?.has(event.seq);
  }
}
