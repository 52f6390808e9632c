// The long-lived parts of the v2 server, which every connection and every request handler can use.
import type { Files } from "../project/files/files.ts";
import type { Git } from "../project/git/git.ts";
import type { RouteHints } from "../protocol/login.ts";
import type { Pusher } from "../push/pusher.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import type { Sessions } from "../sessions/sessions.ts";
import type { Audit } from "../store/audit/audit.ts";
import type { Access } from "./auth/access.ts";
import type { EventHub } from "./events/hub.ts";
import type { FileTransfers } from "./handlers/file_transfers.ts";
import type { Journal } from "./handlers/journal.ts";
import type { SentTails } from "./handlers/sent_tails.ts";

export interface Services {
  computerName: string;
  sessions: Sessions;
  hub: EventHub;
  journal: Journal;
  tails: SentTails;
  git: Git;
  files: Files;
  fileTransfers: FileTransfers;
  /** False with `--no-files`. The capabilities for git and files are then off. */
  servesFiles: boolean;
  routes(pairedAtRelay: boolean): RouteHints;
  access: Access;
  audit: Audit;
  /** Unset if push is turned off. */
  pusher: Pusher | undefined;
  clock: Clock;
  log: Log;
}
