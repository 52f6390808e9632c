// Runs a bridge and a relay on a disk that fills up. files_test.ts starts this script in a mount namespace, where it may
// mount a small disk on the folder in its argument.
import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { withAccess } from "../../src/daemon/admin/client.ts";
import { loadTlsIdentity } from "../../src/net/certificates/identity.ts";
import { Store } from "../../src/store/store.ts";
import { askToRun, auditLines } from "../../testkit/bridge/audit.ts";
import { tempDir } from "../../testkit/bridge/cli.ts";
import { eventually } from "../../testkit/inbox.ts";
import { mountSmallDisk } from "../../testkit/system/small_disk.ts";
import { startRelayLab } from "../../testkit/v1/relay_lab.ts";
import { startConnectorLab } from "../../testkit/v1/scripted_relay.ts";

const [disk] = Deno.args;
const { fill, free } = mountSmallDisk(disk);
const HOLDS = /disk is full.*The change holds/;

/** Reads a copy of a running program's store, which is what a crash would leave. */
async function afterCrash(dir, read) {
  using copy = tempDir();
  for (const name of ["bridge.db", "bridge.db-wal"]) cpSync(join(dir, name), join(copy.path, name));
  const store = await Store.open(copy.path);
  return await read(store).finally(() => store.close());
}

{
  await using lab = await startConnectorLab({ dataDir: join(disk, "data") });
  const { dsh, link, admin } = lab;
  const [lost, narrowed, socket] = [await lab.pairPhone(), await lab.pairPhone(), await lab.connect()];
  const requestId = askToRun(dsh, "rm -rf build");
  await link.event("approval.ask");

  fill();
  const refusal = await socket.ask("c2s.approval.respond", { requestId, decision: "allow" }, "s2c.error");
  assert.deepEqual([refusal.code, /cannot write its audit/.test(refusal.message)], ["E_BUSY", true]);
  assert.equal(await socket.refusal("c2s.session.sendPrompt", { sessionId: "s2", text: "Go" }), "E_BUSY");
  assert.equal(await socket.refusal("c2s.session.export", { sessionId: "s1", format: "markdown" }), "E_BUSY");
  await socket.ask("c2s.approval.respond", { requestId, decision: "deny" });
  await socket.ask("c2s.session.cancel", { sessionId: "s1" });

  const second = askToRun(dsh, "git push");
  const { askId } = await link.event("approval.ask", ({ callId }) => callId === second);
  link.send({ t: "approval", askId, decision: "approved" });
  await link.event("approval.ask", ({ refused }) => /cannot write its audit/.test(refused));
  link.send({ t: "approval", askId, decision: "denied" });
  await link.event("approval.settled", (settled) => settled.askId === askId);
  assert.deepEqual(await link.op("session.cancel", { sessionId: "s1" }), { accepted: true });
  assert.deepEqual([dsh.answers, dsh.prompts], [[[requestId, "rejected"], [second, "rejected"]], []]);

  await assert.rejects(admin.revoke(lost.id), HOLDS);
  await assert.rejects(admin.setScopes({ id: narrowed.id, scopes: ["sessions.read"] }), HOLDS);
  await assert.rejects(admin.setPaused(true), HOLDS);
  lab.clock.tick(5000);
  await assert.rejects(admin.rows(), /disk is full/);
  assert(!auditLines(lab).includes("revoke done"));
  assert.equal(lab.logged.filter((line) => line.includes("Cannot write the audit")).length, 1);

  free();
  await eventually(() => (lab.clock.tick(5000), auditLines(lab).includes("pause done")));
  assert.deepEqual(auditLines(lab).slice(3), [
    "deny done s1 rm -rf build",
    "stop done s1",
    "deny done s1 git push",
    "stop done s1",
    "revoke done",
    "scopes done",
    "pause done",
  ]);
  await afterCrash(lab.dataDir, async (store) => {
    const devices = await store.list("device");
    assert(devices.get(lost.id).revokedAt);
    assert.deepEqual([devices.get(narrowed.id).scopes, await store.get("paused")], [["sessions.read"], true]);
  });

  // With no bridge to hold it, a revocation that cannot be stored fails, and does not read as done.
  await lab.stop();
  fill();
  const error = await withAccess(lab.dataDir, (admin) => admin.revoke(narrowed.id)).then(assert.fail, (error) => error);
  assert.match(error.message, /disk is (not )?full/);
  assert.doesNotMatch(error.message, HOLDS);
  assert.equal(auditLines(lab).filter((line) => line === "revoke done").length, 1);
  free();
  await lab.start();
}

{
  const temporary = Deno.env.get("TMPDIR") ?? "/tmp";
  Deno.env.set("TMPDIR", disk);
  await using lab = await startRelayLab();
  Deno.env.set("TMPDIR", temporary);
  // A label needs a relay that has served a domain.
  await lab.stop();
  const store = await Store.open(lab.dir);
  await loadTlsIdentity(store, lab.clock.now());
  await store.commit({ kind: "site", value: { url: "https://relay.localhost", tls: await store.get("tls") } });
  await store.close();
  await lab.start();
  const desktop = await lab.attach("home");
  const labelled = await lab.admin.issueConnector({ name: "Office", label: "office" });
  const socket = await lab.app.connect();

  fill();
  await assert.rejects(lab.admin.revokeDevice(lab.app.id), HOLDS);
  await assert.rejects(lab.admin.revokeConnector(labelled.connectorId), HOLDS);
  await assert.rejects(lab.admin.revokeConnector(lab.connector.connectorId), HOLDS);
  assert.deepEqual([await socket.closed, await desktop.closed], [4401, 4401]);
  assert.equal((await lab.app.request("/devices")).status, 401);
  lab.clock.tick(5000);
  await assert.rejects(lab.admin.issueDevice({ name: "New" }), /disk is full/);

  free();
  const count = (store) => Promise.all(["phone", "connector", "label"].map(async (it) => (await store.list(it)).size));
  assert.deepEqual(await afterCrash(lab.dir, count), [1, 2, 1]);
  await eventually(async () => (lab.clock.tick(5000), (await afterCrash(lab.dir, count)).join() === "0,0,0"));
}
console.log("The end");
