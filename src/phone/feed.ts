import { MIB } from "../runtime/bytes.ts";
import type { Push } from "./pushes.ts";
import type { Scope } from "./wire.ts";

const MAX_HELD_BYTES = 4 * MIB;

/** Where a feed's frames go. */
export interface Outlet {
  deviceId: string;
  scopes: Scope[];
  send(frame: Uint8Array, onWritten?: () => void): void;
  /** Tells the phone that it has missed something. */
  resync(): void;
  /** More is waiting than a connection may hold. */
  overflow(): void;
}

interface Watch {
  /** The cursor at which it began. Earlier events of the session were never meant for this device. */
  since: number;
  /** Opened on this connection, and not merely carried over from the one that it resumes. */
  viewing: boolean;
  /** How many tails are being read. */
  opening: number;
  /** The rows of the last tail. Events that would add them again are dropped. */
  shown?: Set<number> | undefined;
}

/** The pushes of one connection, in order of seq: those that its scopes allow, for the sessions that it watches. */
export class Feed {
  readonly outlet: Outlet;
  readonly watches = new Map<string, Watch>();
  /** An event waits for its session's tail. Everything behind it waits too, since apps keep only the highest seq. */
  #held: Push[] = [];
  #heldBytes = 0;
  readonly #waiting = new Map<Push, () => void>();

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
    const watch = push.event && this.watches.get(push.event.sessionId);
    if (this.#held.length > 0 || watch?.opening) {
      this.#held.push(push);
      if (onWritten) this.#waiting.set(push, onWritten);
      this.#heldBytes += push.frame.length;
      if (this.#heldBytes > MAX_HELD_BYTES) this.outlet.overflow();
    } else if (!isShown(push, watch)) this.outlet.send(push.frame, onWritten);
  }

  /** Sends what was held, as far as it now can. Call it after a watch has changed. */
  release(): void {
    const held = this.#held;
    [this.#held, this.#heldBytes] = [[], 0];
    for (const push of held) {
      const onWritten = this.#waiting.get(push);
      this.#waiting.delete(push);
      this.offer(push, onWritten);
    }
  }
}

/** The ends of tools and turns always pass: they change state that a tail does not carry, and repeat harmlessly. */
function isShown({ event }: Push, watch: Watch | undefined): boolean {
  return event !== undefined && event.kind !== "turn.end" && watch?.shown?.has(event.seq) === true;
}
