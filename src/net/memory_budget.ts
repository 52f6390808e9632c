// Bounds the memory that one owner, a device or a token, can make the process hold for messages that are still
// arriving. The bound covers all of its connections, since a limit for each would be multiplied by their number. Past
// it the largest message is evicted, so that an upload stuck on a dead link cannot keep out its own retry.

/** One connection's part of its owner's budget. */
export interface Reservation {
  add(bytes: number): void;
  clear(): void;
}

/** Opens a reservation. `evict` is called if the reservation has to make room, and must free all that it counts. */
export type OwnerBudget = (evict: () => void) => Reservation;

interface Usage {
  bytes: number;
  evict(): void;
}

export class MemoryBudget {
  readonly #maxBytes: number;
  /** Only owners that hold something. */
  readonly #owners = new Map<string, { bytes: number; usages: Set<Usage> }>();

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  of(owner: string): OwnerBudget {
    return (evict) => {
      const usage = { bytes: 0, evict };
      return { add: (bytes) => this.#add(owner, usage, bytes), clear: () => this.#clear(owner, usage) };
    };
  }

  #add(owner: string, usage: Usage, bytes: number): void {
    const all = this.#owners.getOrInsertComputed(owner, () => ({ bytes: 0, usages: new Set() }));
    all.usages.add(usage);
    usage.bytes += bytes;
    if ((all.bytes += bytes) <= this.#maxBytes) return;
    const largest = all.usages.values().reduce((a, b) => b.bytes > a.bytes ? b : a);
    this.#clear(owner, largest);
    largest.evict();
  }

  #clear(owner: string, usage: Usage): void {
    const all = this.#owners.get(owner);
    if (!all?.usages.delete(usage)) return;
    all.bytes -= usage.bytes;
    usage.bytes = 0;
    if (all.usages.size === 0) this.#owners.delete(owner);
  }
}
