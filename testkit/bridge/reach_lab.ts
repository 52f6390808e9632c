// Starts a relay with a domain and a real certificate authority for it, and joins bridges to it. The names end in
// .localhost, so that no test asks any DNS server but Pebble's own.
import assert from "node:assert/strict";
import { join } from "node:path";
import { eventually } from "../inbox.ts";
import { pipeBothWays, startTcpHop } from "../net/tcp_hop.ts";
import { startPebble } from "../system/pebble.ts";
import { freePort } from "../system/programs.ts";
import { relayCommands } from "../v1/relay_cli.ts";
import { Phone } from "../v2/phone.ts";
import { commands, NO_DSH, tempDir } from "./cli.ts";

export const DOMAIN = "relay.localhost";

/**
 * `port80` stands for the server's firewall: the CA's checks pass through it while `isPort80Open`. `ca` are options for
 * Pebble, or false for no CA at all. `flags` and `env` are for `relay serve`, and `storage` for every relay command.
 * With another `domain`, a bridge reaches the relay only through a proxy that knows the name.
 * Behind a proxy, `ports` fixes the relay's `port` and `httpPort`, and the CA checks at `publicPort80`.
 */
export async function startReachLab(options = {}) {
  const { ca = {}, flags = [], env = {}, storage = [], isPort80Open = true, ports, publicPort80 } = options;
  const { domain = DOMAIN } = options;
  await using parts = new AsyncDisposableStack();
  const root = parts.use(tempDir()).path;
  const lab = { root, isPort80Open };
  const port80 = parts.use(
    await startTcpHop(() => lab.isPort80Open && (publicPort80 ?? lab.relay.httpPort), pipeBothWays),
  );
  const pebble = ca && parts.use(await startPebble({ ...ca, httpPort: port80.port }));
  const owned = parts.use(new AsyncDisposableStack());
  let computers = 0;

  Object.assign(lab, {
    pebble,
    /** The variables with which a relay or a bridge uses the CA. */
    caEnv: pebble ? { DENO_CERT: pebble.caFile, BRIDGE_ACME_URL: pebble.url } : {},

    /** One more node, which is not started. A later `start` takes the same port. */
    newNode() {
      const node = relayCommands(join(root, "relay"), ...storage);
      node.start = async (...more) => {
        // The CA may check before the relay has said where it listens, so the port is chosen first.
        node.httpPort ??= await freePort();
        const own = ["--http-port", String(node.httpPort), "--metrics-port", "0"];
        node.server = await node.serve(["--domain", domain, ...own, ...flags, ...more], { ...lab.caEnv, ...env });
        [, node.metricsUrl] = await node.server.printed(/Metrics are at (\S+)/);
      };
      /** The value of a line of the metrics, such as `streams_total{outcome="ok"}`. */
      node.metric = async (name) => {
        const text = await (await fetch(node.metricsUrl)).text();
        return Number(new RegExp(`^bridge_relay_${RegExp.escape(name)} (.+)`, "m").exec(text)[1]);
      };
      owned.defer(() => node.server?.stop());
      return node;
    },

    issue: (...more) => lab.relay.json("issue-connector", "--name", "My Mac", ...more),

    /** The commands of a bridge without a DSH, which is not started. */
    newComputer() {
      const computer = lab.extend(commands(join(root, `computer-${++computers}`)));
      computer.start = async (env) => {
        computer.server = await computer.serveWith(["--dsh-url", NO_DSH], { ...lab.caEnv, ...env });
      };
      owned.defer(() => computer.server?.stop());
      return computer;
    },

    /** A running bridge that has joined. `issued` is what `issue-connector` printed for it. */
    async joinedComputer(...issueFlags) {
      const computer = lab.newComputer();
      [computer.issued] = await Promise.all([lab.issue(...issueFlags), computer.start()]);
      const { code, stderr } = await computer.run("join", computer.issued.joinUrl);
      assert.equal(code, pebble ? 0 : 1, stderr);
      return computer;
    },

    /** Adds to the `commands` of a bridge. */
    extend: (cli) =>
      Object.assign(cli, {
        /** The `reach` of the status, once it passes `test`. */
        reach: (test = () => true) => eventually(() => cli.json("status").then(({ reach }) => test(reach) && reach)),
        /** A phone that pairs at the address in the link, and checks the pin. */
        async pairThroughRelay() {
          const { host, code, tlsFingerprint } = await cli.json("pair");
          assert(host.includes(`.${domain}:`), host);
          const phone = owned.use(new Phone(() => host));
          const { status, pin } = await phone.pair(code);
          assert.deepEqual({ status, pin }, { status: 201, pin: tlsFingerprint });
          return phone;
        },
      }),
  });
  lab.relay = Object.assign(lab.newNode(), ports);
  await lab.relay.start();
  const running = parts.move();
  return Object.assign(lab, { [Symbol.asyncDispose]: () => running.disposeAsync() });
}
