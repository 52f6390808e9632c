import assert from "node:assert/strict";
import { HostLink } from "../../src/host/link.ts";
import { fakeClock } from "../../testkit/clock.ts";
import { FakeDsh } from "../../testkit/dsh/fake_dsh.ts";
import { eventually } from "../../testkit/inbox.ts";

/** `faults` names the listeners that throw the next time that they are called. */
function startLink(...faults) {
  const [dsh, clock, hosts, calls] = [new FakeDsh(), fakeClock(), [], []];
  const listener = (name) => () => {
    calls.push(name);
    if (faults.includes(name)) throw new Error(`A bug in ${faults.splice(faults.indexOf(name), 1)}`);
  };
  const link = new HostLink({
    connect: async () => hosts[hosts.length] = await dsh.connect(),
    onUp: listener("up"),
    onDown: listener("down"),
    clock,
    log: { info() {}, warn() {} },
  });
  const reconnected = () => eventually(() => (clock.tick(200), link.status.connected));
  return { link, hosts, calls, reconnected, [Symbol.dispose]: () => link.stop() };
}

Deno.test("a connection whose baseline cannot be taken in is closed, counts as down, and is made again", async () => {
  using rig = startLink("up");
  await rig.link.connect();
  assert.deepEqual(rig.link.status, { connected: false, error: "The bridge failed on DSH's state: A bug in up" });
  await rig.hosts[0].closed;
  await rig.reconnected();
  assert.deepEqual(rig.calls, ["up", "down", "up"]);
});

Deno.test("a fault while the loss of a connection is reported does not keep the link from returning", async () => {
  using rig = startLink("down");
  await rig.link.connect();
  rig.hosts[0].close();
  await rig.hosts[0].closed;
  assert.equal(rig.link.status.connected, false);
  await rig.reconnected();
  assert.deepEqual(rig.calls, ["up", "down", "up"]);
});

Deno.test("a link that is stopped is not connected", async () => {
  using rig = startLink();
  await rig.link.connect();
  rig.link.stop();
  assert.equal(rig.link.status.connected, false);
});
