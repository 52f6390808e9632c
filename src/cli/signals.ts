import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/text.ts";
import { onTerminalHangup } from "../runtime/workarounds/hangup.ts";

/** For a server: resolves when the process is asked to stop, and keeps anything less from stopping it. */
export function untilStopped(log: Log): Promise<void> {
  const stop = Promise.withResolvers<void>();
  // A second signal forces nothing: under the npm launcher, one Ctrl-C arrives twice.
  for (const signal of ["SIGINT", "SIGTERM"] as const) Deno.addSignalListener(signal, stop.resolve);
  onTerminalHangup(stop.resolve);
  // A fault in one phone's request must not take the others' connections down with the process.
  addEventListener("unhandledrejection", (event) => {
    event.preventDefault();
    log.warn(`Unexpected fault: ${messageOf(event.reason)}`);
  });
  return stop.promise;
}
