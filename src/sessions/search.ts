// Searches the prompts and replies of all sessions, newest first. DSH's own search is off by default, and finds no part
// of a Chinese sentence. The bridge keeps no index: each request reads on through the logs for a moment, and returns a
// cursor. So a phone cancels a search by not asking again, and can go on with it after a drop.
import { LRUCache } from "lru-cache";
import { HostError, isHostError } from "../host/errors.ts";
import type { SearchHit, SearchPage } from "../protocol/search.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Catalog } from "./catalog.ts";
import type { LogScanner, ScanPosition } from "./log_scanner.ts";
import { passageFinder } from "./passages.ts";

/** A request ends with the read that passes one of these. */
const STRETCH = { ms: 250, reads: 50, hits: 20 };
/** So that one long session cannot bury the others. */
const MAX_HITS_PER_SESSION = 3;
const MAX_SEARCHES = 32;

export class Search {
  readonly #scanner: LogScanner;
  readonly #catalog: Catalog;
  readonly #clock: Clock;
  /** The order of the sessions when each search began. The list's own order changes as sessions work. */
  readonly #orders = new LRUCache<string, string[]>({ max: MAX_SEARCHES });

  constructor(scanner: LogScanner, catalog: Catalog, clock: Clock) {
    this.#scanner = scanner;
    this.#catalog = catalog;
    this.#clock = clock;
  }

  /** Fails with `not-found` if the search of `cursor` has been forgotten. */
  async next(query: string, cursor: string | undefined): Promise<SearchPage> {
    const [, searchId = "", ...numbers] = /^(\S+) (\d+) (\d+) (\d*)$/.exec(cursor ?? this.#begin()) ?? [];
    const order = this.#orders.get(searchId);
    if (!order) throw new HostError("not-found", "The bridge has forgotten this search. Start it again");
    let [searched = 0, found = 0, beforeSeq] = numbers.map((number) => number ? Number(number) : undefined);
    const [find, deadline] = [passageFinder(query), this.#clock.now() + STRETCH.ms];
    const hits: SearchHit[] = [];
    let unreadable = 0;
    for (let reads = 0; reads < STRETCH.reads && hits.length < STRETCH.hits; reads++) {
      const sessionId = order[searched];
      if (sessionId === undefined || (reads > 0 && this.#clock.now() >= deadline)) break;
      const page = await this.#read({ sessionId, beforeSeq }, MAX_HITS_PER_SESSION - found, find);
      if (!page) unreadable++;
      hits.push(...page?.found ?? []);
      found += page?.found.length ?? 0;
      beforeSeq = found < MAX_HITS_PER_SESSION ? page?.next?.beforeSeq : undefined;
      if (beforeSeq === undefined) [searched, found] = [searched + 1, 0];
    }
    const rest = searched < order.length ? `${searchId} ${searched} ${found} ${beforeSeq ?? ""}` : undefined;
    return { hits, searched: Math.min(searched, order.length), total: order.length, unreadable, cursor: rest };
  }

  /** Returns the first cursor. A cursor has the search, the sessions done, the hits in the next, and a seq in it. */
  #begin(): string {
    const sessions = [...this.#catalog.list(), ...this.#catalog.listArchived()];
    const searchId = crypto.randomUUID();
    // A session without a title has had no turn.
    const used = sessions.filter(({ title }) => title).sort((a, b) => b.lastActivityTs - a.lastActivityTs);
    this.#orders.set(searchId, used.map(({ id }) => id));
    return `${searchId} 0 0 `;
  }

  /** Undefined if DSH refuses this log. If DSH itself has failed, the search fails too, and can be taken up again. */
  #read(position: ScanPosition, max: number, find: ReturnType<typeof passageFinder>) {
    const { sessionId } = position;
    const session = {
      sessionId,
      title: this.#catalog.titleOf(sessionId),
      archived: this.#catalog.archived.has(sessionId),
    };
    return this.#scanner.find(position, max, ({ seq, role, ts, text }): SearchHit | undefined => {
      const passage = find(text);
      return passage && { ...session, seq, role, ts, ...passage };
    }).catch((error) =>
      isHostError(error, "not-found") || (error instanceof HostError && error.code) ? undefined : Promise.reject(error)
    );
  }
}
