// The dependencies that every part of the relay server is given.
import type { Clock } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import type { Metrics } from "./metrics.ts";
import type { RecordEvents, Records } from "./records.ts";
import type { Routing } from "./routing.ts";
import type { RelaySettings } from "./settings.ts";

export interface RelayContext {
  records: Records;
  routing: Routing;
  recordEvents: RecordEvents;
  metrics: Metrics;
  settings: RelaySettings;
  /** The value of `--domain`. */
  domain?: string | undefined;
  clock: Clock;
  log: Log;
}
