// A "lab" is the whole bridge inside the test's process, with real sockets and a real store, on a fake clock and a fake
// DSH. It has helpers to pair phones, restart the bridge and take DSH down.
import assert from "node:assert/strict";
import { startBridge } from "../../src/daemon/bridge.ts";
import { SCOPES } from "../../src/protocol/constants.ts";
import { PushRelay } from "../../src/push/push_relay.ts";
import { createLog } from "../../src/runtime/log.ts";
import { fakeClock } from "../clock.ts";
import { FakeDsh } from "../dsh/fake_dsh.ts";
import { eventually } from "../inbox.ts";
import { Phone } from "../v2/phone.ts";
import { NO_DSH, NO_PROVIDER, tempDir } from "./cli.ts";

export async function startLab({ dsh = new FakeDsh(), clock = fakeClock(), ...options } = {}) {
  await using parts = new AsyncDisposableStack();
  const dataDir = options.dataDir ?? parts.use(tempDir()).path;
  let bridge;
  const lab = {
    dsh,
    clock,
    dataDir,
    logged: [],
    async start() {
      const log = createLog((line) => lab.logged.push(line));
      const fake = { connect: () => dsh.connect(), status: () => ({ url: NO_DSH }), [Symbol.dispose]() {} };
      const source = (store) => options.source?.(store, { dataDir, clock, log }) ?? fake;
      const addresses = { host: "127.0.0.1", port: 0, localPort: 0, acmeUrl: new URL(NO_PROVIDER) };
      const { preview = true, provider = (parts) => PushRelay.load({ ...parts, url: new URL(NO_PROVIDER) }) } = options;
      const push = { preview, provider: (store) => provider({ preview, store, clock, log }) };
      bridge = await startBridge({ ...addresses, push, ...options, dataDir, source, clock, log });
      lab.admin = bridge.admin;
      const { port, localPort } = await lab.admin.status();
      lab.url = `https://127.0.0.1:${port}`;
      lab.localUrl = `http://127.0.0.1:${localPort}`;
    },
    stop: () => bridge[Symbol.asyncDispose](),
    async restart() {
      await lab.stop();
      await lab.start();
    },
    code: async (scopes = SCOPES) => (await lab.admin.invite(scopes)).code,
    /** A phone that is not paired. */
    unpairedPhone: (name, key) => phones.use(new Phone(() => lab.url, name, key)),
    async pairPhone(scopes) {
      const phone = lab.unpairedPhone();
      assert.equal((await phone.pair(await lab.code(scopes))).status, 201);
      return phone;
    },
    /** The socket of a newly paired phone. */
    connect: async (scopes) => (await lab.pairPhone(scopes)).connect(),
    /** Resolves once the bridge has seen every connection of this phone end. */
    offline: (phone) =>
      eventually(async () => !(await lab.admin.devices()).find(({ deviceId }) => deviceId === phone.id)?.online),
    async dshDown() {
      dsh.goDown();
      await eventually(async () => !(await lab.admin.status()).dsh.connected);
    },
    async dshUp() {
      dsh.isUp = true;
      await eventually(async () => {
        clock.tick(200);
        return (await lab.admin.status()).dsh.connected;
      });
    },
  };
  await lab.start();
  parts.defer(lab.stop);
  const phones = parts.use(new AsyncDisposableStack());
  const running = parts.move();
  return Object.assign(lab, { [Symbol.asyncDispose]: () => running.disposeAsync() });
}
