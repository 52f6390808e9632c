// Labs that notice what bad input leaves behind.
import assert from "node:assert/strict";
import { HostError } from "../../src/host/errors.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { FakeDsh } from "../../testkit/dsh/fake_dsh.ts";
import { startRelayLab } from "../../testkit/v1/relay_lab.ts";

/** Has every method of a `Host`, and lists the calls to them in `calls`. */
export class WatchedDsh extends FakeDsh {
  calls = [];

  async connect() {
    const missing = () => Promise.reject(new HostError("not-found", "No such thing"));
    const watched = (target) =>
      new Proxy(target, {
        get: (_, name) => {
          if (name === "commands") {
            return watched({ export: () => ({ [Symbol.asyncIterator]: () => ({ next: missing }) }) });
          }
          if (
            name === "then" || name === "messagesOf" || (name in target && typeof target[name] !== "function")
          ) return target[name];
          return (...args) => {
            this.calls.push([name, ...args]);
            return (target[name] ?? missing)(...args);
          };
        },
      });
    return watched(await super.connect());
  }
}

/** Until `check` fails, nothing has reached DSH, the store, the log or the bystander. */
export async function watchBridge(lab) {
  const bystander = await lab.connect();
  await bystander.open("s1");
  const state = async () => {
    await bystander.sync();
    const heard = bystander.frames.filter(({ type }) => type !== "s2c.pong");
    const rows = JSON.stringify(await lab.admin.rows());
    return { calls: [...lab.dsh.calls], rows, logged: faultsIn(lab), heard, isPolluted: {}.isPolluted };
  };
  const before = await state();
  return { bystander, check: async () => assert.deepEqual(await state(), before) };
}

/** The connector notes each frame that it cannot read, and the relay each desktop that it refuses. */
export function faultsIn({ logged }) {
  return logged.filter((line) => !/ info | warn (Ignoring|Refused|Dropped .*: A \w+ frame was not read)/.test(line));
}

export const startWatchedLab = (options) => startLab({ dsh: new WatchedDsh(), ...options });

const NO_LIMITS = { pairAttemptsPerHour: 1e9, wrongClaimsPerHour: 1e9, opRequestsPerMinute: 1e9 };

/** Until `lab.check` fails, nothing has reached the desktop, the store, the log or another phone. */
export async function startWatchedRelay(settings) {
  const lab = await startRelayLab({ ...NO_LIMITS, ...settings });
  const bystander = await (await lab.phone()).connect();
  await bystander.subscribe("all", "home", ["session.event", "approval.ask"]);
  await lab.desktop.ask("a1");
  await lab.app.get("/devices");
  const state = async () => {
    await lab.desktop.sync();
    await bystander.sync();
    const heard = [lab.desktop, bystander].map(({ frames }) =>
      frames.filter(({ t, deviceId = "home" }) => t !== "pong" && deviceId === "home")
    );
    const { pending, devices, audit } = lab.admin;
    const records = [await pending(), (await devices()).length, await audit({ limit: 1 })];
    return { heard, records, logged: faultsIn(lab), isPolluted: {}.isPolluted };
  };
  const before = await state();
  return Object.assign(lab, { bystander, check: async () => assert.deepEqual(await state(), before) });
}
