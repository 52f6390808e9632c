// Tracks whether the address given with `--public-url` serves the bridge's own TLS key, as a forwarded port does, or
// another one, as a reverse proxy does. That decides whether apps are told to pin the key at that address.
import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/text.ts";
import type { Store } from "../store/store.ts";
import { findServedKey } from "./certificates/fingerprint.ts";

interface Parts {
  url: URL;
  /** Of the bridge's own key. */
  fingerprint: string;
  store: Store;
  log: Log;
}

export class PublicAddress {
  readonly #parts: Parts;
  #pinnedUrl: string | undefined;

  private constructor(parts: Parts, pinnedUrl: string | undefined) {
    this.#parts = parts;
    this.#pinnedUrl = pinnedUrl;
  }

  static async load(parts: Parts): Promise<PublicAddress> {
    return new PublicAddress(parts, await parts.store.get("pinnedUrl"));
  }

  get url(): URL {
    return this.#parts.url;
  }

  /**
   * The result of the last check that got through. It is stored, since the address is often out of reach after a start.
   */
  get servesOwnKey(): boolean {
    return this.#pinnedUrl === this.#parts.url.origin;
  }

  /** Looks at the key that the address serves now. False if it cannot be reached. */
  async check(signal?: AbortSignal): Promise<boolean> {
    const { url, fingerprint, store, log } = this.#parts;
    const served = await findServedKey(url, { signal }).then(({ fingerprint }) => fingerprint, () => undefined);
    if (served && (served === fingerprint) !== this.servesOwnKey) {
      this.#pinnedUrl = served === fingerprint ? url.origin : undefined;
      await store.commit({ kind: "pinnedUrl", value: this.#pinnedUrl }).catch((error) => log.warn(messageOf(error)));
    }
    return served !== undefined;
  }
}
