import type { Clock } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import type { Records } from "./records.ts";
import type { Routing } from "./routing.ts";
import type { RelaySettings } from "./settings.ts";

/** What every part of a relay is made from. */
export interface RelayContext {
  records: Records;
  routing: Routing;
  settings: RelaySettings;
  clock: Clock;
  log: Log;
}
