// One search inside conversations. The bridge searches a stretch for each request, so the search goes on for as long as
// this keeps asking.
import { signal } from "@preact/signals";
import type { BridgeClient } from "../../client/client.ts";
import type { RequestError } from "../../client/errors.ts";
import type { SearchHit, SearchPage } from "../../protocol/search.ts";

/** The search stops by itself after this many more hits, so that a common word does not have DSH read every log. */
const HITS_PER_RUN = 30;
const MAX_HITS = 300;

export class Search {
  /** All that has been found, and how far the search is. Undefined until the first reply. */
  readonly found = signal<SearchPage | undefined>(undefined);
  /** It stays `running` through a drop. At `full` it has as many hits as are shown. */
  readonly state = signal<"stopped" | "running" | "done" | "full">("stopped");
  readonly error = signal<RequestError | undefined>(undefined);
  readonly #client: Pick<BridgeClient, "request">;
  readonly #query: string;
  #cursor: string | undefined;
  #stopAt = 0;
  #isAsking = false;

  constructor(client: Pick<BridgeClient, "request">, query: string) {
    this.#client = client;
    this.#query = query;
  }

  run(): void {
    if (this.state.peek() !== "stopped") return;
    this.#stopAt = (this.found.peek()?.hits.length ?? 0) + HITS_PER_RUN;
    this.state.value = "running";
    this.resume();
  }

  stop(): void {
    if (this.state.peek() === "running") this.state.value = "stopped";
  }

  /** Asks on, if the search is running. Call it when the connection comes back. */
  async resume(): Promise<void> {
    if (this.#isAsking) return;
    this.#isAsking = true;
    this.error.value = undefined;
    for (let mayRestart = true; this.state.peek() === "running";) {
      try {
        this.#add(await this.#client.request("c2s.sessions.search", { query: this.#query, cursor: this.#cursor }));
      } catch (error) {
        const { code } = error as RequestError;
        // The bridge has forgotten the search. Starting again only once keeps two tabs from displacing each other's.
        if (code === "E_NOT_FOUND") this.#cursor = undefined;
        if (code === "E_NOT_FOUND" && mayRestart) {
          mayRestart = false;
          continue;
        }
        this.error.value = error as RequestError;
        if (code !== "lost" && code !== "offline") this.stop();
        break;
      }
    }
    this.#isAsking = false;
  }

  #add(page: SearchPage): void {
    const { hits: known = [], unreadable = 0 } = this.found.peek() ?? {};
    // A search that was started again finds the same messages again.
    const isNew = (hit: SearchHit) =>
      !known.some(({ sessionId, seq }) => sessionId === hit.sessionId && seq === hit.seq);
    const hits = [...known, ...page.hits.filter(isNew)];
    this.found.value = {
      ...page,
      hits: hits.slice(0, MAX_HITS),
      unreadable: page.unreadable + (this.#cursor ? unreadable : 0),
    };
    this.#cursor = page.cursor;
    if (hits.length > MAX_HITS) this.state.value = "full";
    else if (!page.cursor) this.state.value = "done";
    else if (hits.length >= this.#stopAt) this.stop();
  }
}
