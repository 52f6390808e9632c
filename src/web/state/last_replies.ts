// Fetches what the agent last said in sessions whose summary does not tell. DSH reads a whole log for each, so only
// rows in view ask, a few at a time, and an answer is kept until its session is active again.
import { signal } from "@preact/signals";
import type { BridgeClient } from "../../client/client.ts";
import type { SessionSummary } from "../../protocol/objects.ts";
import { setNewest } from "../../runtime/maps.ts";

const PER_REQUEST = 4;
const MAX_KEPT = 500;

export class LastReplies {
  readonly #client: BridgeClient;
  readonly #kept = signal(new Map<string, { ts: number; text: string }>());
  /** The `lastActivityTs` of each session that waits to be asked about. */
  readonly #wanted = new Map<string, number>();
  #isBusy = false;

  constructor(client: BridgeClient) {
    this.#client = client;
  }

  of({ id, lastActivityTs, lastReply }: SessionSummary): string | undefined {
    const kept = this.#kept.value.get(id);
    return lastReply ?? (kept?.ts === lastActivityTs ? kept.text : undefined);
  }

  /** Returns the function that withdraws the wish. */
  want({ id, lastActivityTs }: SessionSummary): () => void {
    this.#wanted.set(id, lastActivityTs);
    // The rows that come into view together then share a request.
    setTimeout(() => this.#fetch());
    return () => void this.#wanted.delete(id);
  }

  async #fetch(): Promise<void> {
    if (this.#isBusy) return;
    this.#isBusy = true;
    while (this.#wanted.size > 0) {
      const asked = new Map([...this.#wanted].slice(0, PER_REQUEST));
      // After a failure, a row asks again when it next comes into view, or on the next connection.
      const reply = await this.#client.request("c2s.sessions.lastReplies", { sessionIds: [...asked.keys()] })
        .catch(() => {});
      const kept = new Map(this.#kept.peek());
      for (const [id, ts] of asked) {
        if (this.#wanted.get(id) === ts) this.#wanted.delete(id);
        const text = reply?.replies.find(({ sessionId }) => sessionId === id)?.text;
        if (text !== undefined) setNewest(kept, id, { ts, text }, MAX_KEPT);
      }
      this.#kept.value = kept;
    }
    this.#isBusy = false;
  }
}
