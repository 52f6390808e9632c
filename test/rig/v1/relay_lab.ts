import { startRelay } from "../../../src/cli/relay/node.ts";
import { RelaySettings } from "../../../src/relay/server/settings.ts";
import { createLog } from "../../../src/runtime/log.ts";
import { tempDir } from "../cli.ts";
import { fakeClock } from "../clock.ts";
import { call } from "../phone.ts";
import { App } from "./app.ts";
import { ScriptedDesktop } from "./desktop.ts";

/** A relay in this process on a fake clock, with a connector's token, the desktop "home" and the phone `app`. */
export async function startRelayLab(settings = {}) {
  await using parts = new AsyncDisposableStack();
  const clock = fakeClock();
  let node;
  const lab = {
    clock,
    dir: parts.use(tempDir()).path,
    logged: [],
    async start() {
      const log = createLog((line) => lab.logged.push(line));
      const address = { host: "127.0.0.1", port: 0 };
      node = await startRelay({ dir: lab.dir, address, settings: RelaySettings.parse(settings), clock, log });
      lab.admin = node.admin;
      lab.url = `http://127.0.0.1:${node.port}`;
    },
    stop: () => node[Symbol.asyncDispose](),
    dial: async (token = lab.connector.token) => peers.use(await ScriptedDesktop.dialWith(lab.url, token)),
    attach: async (id, { token, ...fields } = {}) => (await lab.dial(token)).greet(id, fields),
    phone: async (more) => peers.use(new App(() => lab.url, await lab.admin.issueDevice({ name: "Pixel", ...more }))),
    /** `from` counts only if the relay trusts a proxy. */
    pair: (step, body, from = "192.0.2.1") =>
      call(`${lab.url}/api/v1/auth/pair/${step}`, { body, headers: { "x-forwarded-for": from } }),
    health: async () => (await call(`${lab.url}/healthz`)).body,
    /** Lets time pass, with these peers heard from often enough to stay connected. */
    async pass(ms, ...alive) {
      for (; ms > 0; ms -= 10_000) {
        await Promise.all(alive.map((peer) => peer.sync()));
        clock.tick(Math.min(ms, 10_000));
      }
      await Promise.all(alive.map((peer) => peer.sync()));
    },
  };
  await lab.start();
  parts.defer(lab.stop);
  const peers = parts.use(new AsyncDisposableStack());
  lab.connector = await lab.admin.issueConnector({ name: "Home PC" });
  lab.desktop = await lab.attach("home");
  lab.app = await lab.phone();
  const running = parts.move();
  return Object.assign(lab, { [Symbol.asyncDispose]: () => running.disposeAsync() });
}
