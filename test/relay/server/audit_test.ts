import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { StoredRecords } from "../../../src/relay/server/records.ts";
import { Store } from "../../../src/store/store.ts";
import { tempDir } from "../../../testkit/bridge/cli.ts";
import { fakeClock } from "../../../testkit/clock.ts";
import { valueOf } from "../../../testkit/v1/app.ts";
import { relayTest } from "../../../testkit/v1/relay_lab.ts";

const hex = (text) => createHash("sha256").update(text).digest("hex");

relayTest("an audit row names the phone, is written after the reply, and is pruned after 30 days", async (startLab) => {
  await using lab = await startLab();
  const time = lab.clock.now() / 1000;
  const failing = lab.app.op("home", "session.prompt", { text: "hi" });
  const { id } = await lab.desktop.next("req");
  lab.clock.tick(250);
  lab.desktop.send({ t: "res", id, ok: false, error: { code: "remote_error", message: "No" } });
  await failing;
  lab.desktop.echo();
  await lab.app.get("/devices/home/sessions");
  assert(!lab.written().includes("session.prompt"));

  await lab.stop();
  await lab.start();
  const who = { time, phoneId: lab.app.id, phoneName: "Pixel", desktopId: "home" };
  const row = (op, args, rest) => ({ ...who, op, argsHash: hex(args).slice(0, 16), ...rest });
  assert.deepEqual(await lab.admin.audit({ limit: 50 }), [
    row("session.list", "{}", { outcome: "ok", durationMs: 0, errorCode: null }),
    row("session.prompt", '{"text":"hi"}', { outcome: "error", durationMs: 250, errorCode: "remote_error" }),
  ]);
  lab.clock.jump(30 * 86_400_000);
  await lab.app.op("home", "model.catalog");
  lab.clock.tick(3_600_000);
  assert.partialDeepStrictEqual(await lab.admin.audit({ limit: 50 }), [{ errorCode: "device_offline" }]);
  assert.equal((await lab.admin.audit({ limit: 50 })).length, 1);
});

Deno.test("only the newest audit rows are kept", async () => {
  using dir = tempDir();
  const store = await Store.open(dir.path);
  const records = await StoredRecords.load(store, { clock: fakeClock() });
  const row = { phoneId: "", phoneName: "", desktopId: "", op: "", argsHash: "", outcome: "ok", errorCode: null };
  await records.addAudit(Array.from({ length: 1300 }, (_, time) => ({ ...row, time, durationMs: 0 })));
  await records.pruneAudit({ since: 0, rows: 3 });
  const left = await records.recentAudit(5000).finally(() => store.close());
  assert.deepEqual(left.map(({ time }) => time), [1299, 1298, 1297]);
});

relayTest("no token and no content reaches the store or the log", async (startLab) => {
  await using lab = await startLab({ debugEvents: "true" });
  const secret = "TOP-SECRET-CONTENT";
  const { code } = valueOf(await lab.pair("start", {}));
  await lab.admin.pairApprove({ code, by: "admin" });
  const { deviceToken } = valueOf(await lab.pair("claim", { code }));
  await (await lab.app.connect()).subscribe("a", "home", ["session.event"]);
  lab.desktop.echo().emit("session.event", { data: secret });
  await lab.desktop.ask("a1", { reason: secret });
  await lab.app.op("home", "session.prompt", { text: secret });
  await lab.app.op("home", secret);
  const decided = lab.app.decide("a1", "approved", [{ id: "q", selected: [], custom: secret }]);
  await lab.desktop.next("approval");
  lab.desktop.send(`{"t":"evt","payload":${secret}`);
  await decided;
  assert.equal((await lab.admin.audit({ limit: 1 }))[0].op, "approval.approved");
  await lab.stop();

  const kept = lab.written() + lab.logged.join();
  for (const token of [deviceToken, lab.app.token, lab.connector.token]) {
    assert.deepEqual([kept.includes(token), kept.includes(hex(token))], [false, true]);
  }
  assert.deepEqual([kept.includes(secret), lab.logged.join().includes(code)], [false, false]);
});
