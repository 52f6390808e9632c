// DSH does not tell when a skill's file is added, changed or removed, and the apps cache their lists of skills. A turn
// is the likeliest cause, so after each one the lists that phones have read are compared with DSH's.
import { LRUCache } from "lru-cache";
import type { Host } from "../host/host.ts";
import type { Skill } from "../host/schemas.ts";
import { sha256 } from "../runtime/bytes.ts";

const MAX_SESSIONS = 256;

export class Skills {
  readonly #host: () => Host;
  readonly #onChange: () => void;
  /** By session: a digest of its list, as it was last read. */
  readonly #digests = new LRUCache<string, string>({ max: MAX_SESSIONS });

  constructor(host: () => Host, onChange: () => void) {
    this.#host = host;
    this.#onChange = onChange;
  }

  async list(sessionId: string): Promise<Skill[]> {
    const skills = await this.#host().skills({ sessionId });
    const [digest, earlier] = [sha256(JSON.stringify(skills)), this.#digests.get(sessionId)];
    this.#digests.set(sessionId, digest);
    if (earlier && earlier !== digest) this.#onChange();
    return skills;
  }

  /** A list that cannot be read now is compared after the next turn. */
  async compare(sessionIds: ReadonlySet<string>): Promise<void> {
    for (const sessionId of sessionIds) if (this.#digests.has(sessionId)) await this.list(sessionId).catch(() => {});
  }
}
