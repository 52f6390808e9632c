// Runs the bridge's `Tunnel` in this process, on a fake clock and with a stand-in for its program.
import { Tunnel } from "../../src/net/tunnel/tunnel.ts";
import { ANSWER_WAIT_MS, CHECK_MS } from "../../src/net/tunnel/watch.ts";
import { fakeClock } from "../clock.ts";
import { eventually, Inbox } from "../inbox.ts";
import { standInTunnel } from "../system/tunnels.ts";

/** `ca` is trusted at the public address. */
export async function openTunnel(program, env = {}, ca = undefined) {
  const standIn = await standInTunnel(program);
  const time = fakeClock();
  const waits = new Inbox();
  let checksPlanned = 0;
  function after(ms, run) {
    if (ms === CHECK_MS) checksPlanned++;
    else if (ms !== ANSWER_WAIT_MS) waits.put(ms);
    return time.after(ms, run);
  }
  const clock = { now: time.now, after };
  const warnings = [];
  const log = { info() {}, warn: (line) => warnings.push(line) };
  const tunnel = new Tunnel({ program, env: { ...standIn.env, ...env }, ca, clock, log });
  tunnel.open(3099);
  return {
    tunnel,
    standIn,
    warnings,
    time,
    /** The next timer that the tunnel sets, apart from those of its checks. */
    nextWait: () => waits.take(() => true, "a timer"),
    /** Lets `count` checks pass that end in no restart. `meanwhile` runs once each has begun. */
    async check(count = 1, meanwhile = () => {}) {
      while (count-- > 0) {
        const before = checksPlanned;
        time.tick(CHECK_MS);
        await meanwhile();
        await eventually(() => checksPlanned > before);
      }
    },
    connected: (wanted = true) => eventually(() => tunnel.status().connected === wanted),
    async [Symbol.asyncDispose]() {
      await tunnel[Symbol.asyncDispose]();
      await standIn[Symbol.asyncDispose]();
    },
  };
}
