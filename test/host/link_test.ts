import assert from "node:assert/strict";
import { HostLink } from "../../src/host/link.ts";
import { fakeClock } from "../../testkit/clock.ts";
import { FakeDsh } from "../../testkit/dsh/fake_dsh.ts";
import { eventually } from "../../testkit/inbox.ts";

/** `faults` names the listeners that throw the next time that they are called. */
function startLink(...faults) {
  const [dsh, clock, hosts, calls, endsWanted] = [new FakeDsh(), fakeClock(), [], [], []];
  const listener = (name) => () => {
    calls.push(name);
    if (faults.includes(name)) throw new Error(`A bug in ${faults.splice(faults.indexOf(name), 1)}`);
  };
  const link = new HostLink({
    async connect(signal) {
      const host = hosts[hosts.length] = await dsh.connect();
      host.closed.then(() => endsWanted.push(signal.aborted));
      return host;
    },
    onUp: listener("up"),
    onDown: listener("down"),
    clock,
    log: { info() {}, warn() {} },
  });
  const reconnected = () => eventually(() => (clock.tick(200), link.status.connected));
  return { link, hosts, calls, endsWanted, reconnected, [Symbol.dispose]: () => link.stop() };
}

Deno.test("a connection whose baseline cannot be taken in is closed, counts as down, and is made again", async () => {
  using setup = startLink("up");
  await setup.link.connect();
  assert.deepEqual(setup.link.status, { connected: false, error: "The bridge failed on DSH's state: A bug in up" });
  assert.deepEqual(setup.endsWanted, [false]);
  await setup.reconnected();
  assert.deepEqual(setup.calls, ["up", "down", "up"]);
});

Deno.test("a fault while the loss of a connection is reported does not keep the link from returning", async () => {
  using setup = startLink("down");
  await setup.link.connect();
  setup.hosts[0].close();
  await setup.hosts[0].closed;
  assert.equal(setup.link.status.connected, false);
  await setup.reconnected();
  assert.deepEqual(setup.calls, ["up", "down", "up"]);
});

Deno.test("a link that is stopped is not connected", async () => {
  using setup = startLink();
  await setup.link.connect();
  setup.link.stop();
  assert.equal(setup.link.status.connected, false);
});
