/** One connection's part of its owner's allowance. */
export interface Share {
  add(bytes: number): void;
  clear(): void;
}

/** Opens a share. `evict` must let go of all that it counts. */
export type Allowance = (evict: () => void) => Share;

interface Holding {
  bytes: number;
  evict(): void;
}

/**
 * Bounds what each device or token makes the process hold, over all its connections: a limit for each would be
 * multiplied by their number. The largest makes room, so that an upload on a dead link cannot keep out its retry.
 */
export class Intake {
  readonly #maxBytes: number;
  /** Only owners that hold something. */
  readonly #owners = new Map<string, { bytes: number; holdings: Set<Holding> }>();

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  of(owner: string): Allowance {
    return (evict) => {
      const holding = { bytes: 0, evict };
      return { add: (bytes) => this.#add(owner, holding, bytes), clear: () => this.#clear(owner, holding) };
    };
  }

  #add(owner: string, holding: Holding, bytes: number): void {
    const all = this.#owners.getOrInsertComputed(owner, () => ({ bytes: 0, holdings: new Set() }));
    all.holdings.add(holding);
    holding.bytes += bytes;
    if ((all.bytes += bytes) <= this.#maxBytes) return;
    const largest = all.holdings.values().reduce((a, b) => b.bytes > a.bytes ? b : a);
    this.#clear(owner, largest);
    largest.evict();
  }

  #clear(owner: string, holding: Holding): void {
    const all = this.#owners.get(owner);
    if (!all?.holdings.delete(holding)) return;
    all.bytes -= holding.bytes;
    holding.bytes = 0;
    if (all.holdings.size === 0) this.#owners.delete(owner);
  }
}
