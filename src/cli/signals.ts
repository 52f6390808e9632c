// Decides what ends a server process: SIGINT, SIGTERM, `bridge stop` or the loss of its terminal, but not an unhandled
// rejection. `npx` does not pass SIGTERM on, so under it use `bridge stop`.
import { stopRequested } from "../daemon/admin/stop_request.ts";
import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/text.ts";
import { onTerminalHangup } from "../runtime/workarounds/hangup.ts";

/** Resolves when the process is asked to stop. From this call on, unhandled rejections are only logged. */
export function untilStopped(log: Log): Promise<void> {
  const stop = Promise.withResolvers<void>();
  // A second signal does not force an exit, because under the npm launcher one Ctrl-C arrives twice.
  for (const signal of ["SIGINT", "SIGTERM"] as const) Deno.addSignalListener(signal, stop.resolve);
  onTerminalHangup(stop.resolve);
  stopRequested.then(stop.resolve);
  // A fault in one phone's request must not take the others' connections down with the process.
  addEventListener("unhandledrejection", (event) => {
    event.preventDefault();
    log.warn(`Unexpected fault: ${messageOf(event.reason)}`);
  });
  return stop.promise;
}
