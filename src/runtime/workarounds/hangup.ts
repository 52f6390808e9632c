// Keeps a server alive when its terminal goes. Deno dies of SIGHUP even under `nohup`, which asks it to ignore that.

/** Calls `stop` on SIGHUP if the process has a terminal to lose, and otherwise ignores the signal. */
export function onTerminalHangup(stop: () => void): void {
  if (Deno.build.os !== "windows") Deno.addSignalListener("SIGHUP", Deno.stderr.isTerminal() ? stop : () => {});
}
