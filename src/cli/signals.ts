import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/text.ts";

/** For a server: resolves when the process is asked to stop, and keeps anything less from stopping it. */
export function untilStopped(log: Log): Promise<void> {
  const stop = Promise.withResolvers<void>();
  // A second signal forces nothing: under the npm launcher, one Ctrl-C arrives twice.
  for (const signal of ["SIGINT", "SIGTERM"] as const) Deno.addSignalListener(signal, stop.resolve);
  // Deno dies of this signal even under nohup. It means "stop" only if there was a terminal to lose.
  if (Deno.build.os !== "windows") Deno.addSignalListener("SIGHUP", Deno.stderr.isTerminal() ? stop.resolve : () => {});
  // A fault in one phone's request must not take the others' connections down with the process.
  addEventListener("unhandledrejection", (event) => {
    event.preventDefault();
    log.warn(`Unexpected fault: ${messageOf(event.reason)}`);
  });
  return stop.promise;
}
