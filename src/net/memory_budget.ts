/** One connection's part of its owner's allowance. */
export interface Reservation {
  add(bytes: number): void;
  clear(): void;
}

/** Opens a share. `evict` must let go of all that it counts. */
export type OwnerBudget = (evict: () => void) => Reservation;

interface Usage {
  bytes: number;
  evict(): void;
}

/**
 * Bounds what each device or token makes the process hold, over all its connections: a limit for each would be
 * multiplied by their number. The largest makes room, so that an upload on a dead link cannot keep out its retry.
 */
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
