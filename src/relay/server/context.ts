import type { EventEmitter } from "node:events";
import type { Clock } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import type { Metrics } from "./metrics.ts";
import type { Kind, Records } from "./records.ts";
import type { Routing } from "./routing.ts";
import type { RelaySettings } from "./settings.ts";

/** What the records tell the rest of a node. */
export type News = EventEmitter<{
  /** On every node, whichever deleted it. */
  deleted: [kind: Kind, id: string];
  /** The records are out of reach, and deletions will go unheard. */
  outage: [];
  recovered: [];
}>;

/** What every part of a relay is made from. */
export interface RelayContext {
  records: Records;
  routing: Routing;
  news: News;
  metrics: Metrics;
  settings: RelaySettings;
  clock: Clock;
  log: Log;
}
