// Polls for a condition with a deadline, for commands that wait on a service or on the running bridge.
import { setTimeout as sleep } from "node:timers/promises";

const EVERY_MS = 100;

/** The first truthy result of `probe`, or undefined if there is none within `ms`. */
export async function poll<T>(ms: number, probe: () => Promise<T>): Promise<T | undefined> {
  for (const deadline = performance.now() + ms; performance.now() < deadline; await sleep(EVERY_MS)) {
    const result = await probe();
    if (result) return result;
  }
}
