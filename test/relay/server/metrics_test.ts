import assert from "node:assert/strict";
import { refusal } from "../../../testkit/v1/app.ts";
import { relayTest } from "../../../testkit/v1/relay_lab.ts";
import { call } from "../../../testkit/v2/phone.ts";

relayTest(
  "the metrics count links, ops, their time and overflows, with no label that a peer chose",
  async (startLab) => {
    await using lab = await startLab({ maxPendingPerDevice: 1 });
    await lab.app.connect();
    const failing = lab.app.op("home", "session.prompt");
    const { id } = await lab.desktop.next("req");
    await lab.app.op("home", "session.list");
    lab.desktop.send({ t: "res", id, ok: false, error: { code: "CHOSEN", message: "" } });
    await failing;
    lab.desktop.echo();
    for (const op of ["session.list", "session.list", "CHOSEN"]) await lab.app.op("home", op);

    const [phones, desktops] = [await lab.nodes[0].metrics(), await lab.nodes.at(-1).metrics()];
    assert.partialDeepStrictEqual(phones, {
      links: lab.nodes.length === 1 ? 1 : 0,
      phone_sockets: 1,
      'ops_total{op="session.list",outcome="ok"}': 2,
      'ops_total{op="session.list",outcome="device_busy"}': 1,
      'ops_total{op="session.prompt",outcome="other"}': 1,
      'op_seconds_count{op="session.list"}': 3,
      'refusals_total{code="op_not_supported"}': 1,
      'overflows_total{cause="slow_phone"}': 0,
    });
    assert(phones['op_seconds_sum{op="session.prompt"}'] > 0);
    assert.partialDeepStrictEqual(desktops, { links: 1, 'overflows_total{cause="in_flight"}': 1 });
    assert.doesNotMatch(JSON.stringify([phones, desktops]), /CHOSEN|home/);
    assert.equal(refusal(await call(`${lab.url}/metrics`)), "404 not_found");
  },
);
