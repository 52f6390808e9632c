// A bounded set of the connections that have not logged in. When it overflows, the address with the most connections
// loses its oldest, so that a flood from one address evicts no other caller. Behind a tunnel all callers have the same
// address.

export class UnauthenticatedPool<T> {
  /** A change takes effect with the next `add` or `evictExtra`. */
  max: number;
  readonly #addresses = new Map<T, string>();
  readonly #byAddress = new Map<string, Set<T>>();

  constructor(max: number) {
    this.max = max;
  }

  get size(): number {
    return this.#addresses.size;
  }

  /** Returns the member that was evicted to make room, if any. The caller must close it. */
  add(member: T, address = ""): T | undefined {
    this.#addresses.set(member, address);
    this.#byAddress.getOrInsertComputed(address, () => new Set()).add(member);
    return this.evictExtra();
  }

  /** If there are too many, removes one and returns it. */
  evictExtra(): T | undefined {
    if (this.size <= this.max) return undefined;
    const [oldest] = this.#byAddress.values().reduce((most, next) => next.size > most.size ? next : most);
    if (oldest !== undefined) this.delete(oldest);
    return oldest;
  }

  delete(member: T): void {
    const address = this.#addresses.get(member);
    if (address === undefined) return;
    this.#addresses.delete(member);
    const members = this.#byAddress.get(address);
    if (members?.delete(member) && members.size === 0) this.#byAddress.delete(address);
  }

  [Symbol.iterator](): Iterator<T> {
    return this.#addresses.keys();
  }
}
