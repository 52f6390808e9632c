// Holds the address that the bridge has at a relay, if it has joined one, and joins or leaves while the bridge runs.
import type { AddressParts, RelayedAddress } from "../relay/reach/relayed_address.ts";
import type { Join } from "../relay/reach/wire.ts";
import { SerialQueue } from "../runtime/serial_queue.ts";
import type { Store } from "../store/store.ts";

/** Stores the relay once it has accepted the link, so that a bad link cannot displace a good one. */
export async function storeJoin(store: Store, join: Join): Promise<void> {
  await (await import("../relay/reach/relay_socket.ts")).tryJoin(join);
  await store.commit({ kind: "join", value: join, isCritical: true });
}

/**
 * Returns the relay's address, or null if none was joined. The certificate is kept, so that joining again orders
 * nothing.
 */
export async function forgetJoin(store: Store): Promise<string | null> {
  const join = await store.get("join");
  if (join) await store.commit({ kind: "join", isCritical: true });
  return join?.relayUrl ?? null;
}

export class Reach {
  readonly #parts: AddressParts;
  readonly #changes = new SerialQueue();
  #address: RelayedAddress | undefined;
  #join: Join | undefined;

  constructor(parts: AddressParts) {
    this.#parts = parts;
  }

  get address(): RelayedAddress | undefined {
    return this.#address;
  }

  /** Reads the store. The address is then known, but nothing is dialled before its `start`. */
  async load(): Promise<void> {
    const join = this.#join = await this.#parts.store.get("join");
    this.#address?.stop();
    this.#address = undefined;
    if (!join) return;
    this.#address = await (await import("../relay/reach/relayed_address.ts")).RelayedAddress.load(join, this.#parts);
  }

  /** With the link that it already has, this only tries again what has failed, and drops no phone. */
  join(join: Join): Promise<void> {
    return this.#changes.run(async () => {
      await storeJoin(this.#parts.store, join);
      const isSame = (["relayUrl", "label", "token", "pin"] as const).every((key) => join[key] === this.#join?.[key]);
      if (!isSame || !this.#address) await this.load();
      await this.#address?.retry();
    });
  }

  leave(): Promise<string | null> {
    return this.#changes.run(async () => {
      const relayUrl = await forgetJoin(this.#parts.store);
      await this.load();
      return relayUrl;
    });
  }

  stop(): Promise<void> {
    return this.#changes.run(() => this.#address?.stop());
  }
}
