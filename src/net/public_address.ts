import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/text.ts";
import type { Store } from "../store/store.ts";
import { servedFingerprint } from "./certificates/fingerprint.ts";

interface Parts {
  url: URL;
  /** Of the bridge's own key. */
  fingerprint: string;
  store: Store;
  log: Log;
}

/** The address of `--public-url`, and whether it leads to the bridge's own key, as a forwarded port does. */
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

  /** As last seen, since the address is often out of reach just after a start. */
  get servesOwnKey(): boolean {
    return this.#pinnedUrl === this.#parts.url.origin;
  }

  /** Looks at the key that the address serves now. False if it cannot be reached. */
  async check(signal?: AbortSignal): Promise<boolean> {
    const { url, fingerprint, store, log } = this.#parts;
    const served = await servedFingerprint(url, signal);
    if (served && (served === fingerprint) !== this.servesOwnKey) {
      this.#pinnedUrl = served === fingerprint ? url.origin : undefined;
      await store.commit({ kind: "pinnedUrl", value: this.#pinnedUrl }).catch((error) => log.warn(messageOf(error)));
    }
    return served !== undefined;
  }
}
