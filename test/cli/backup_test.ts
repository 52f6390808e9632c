import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { sha256 } from "../../src/runtime/bytes.ts";
import { systemClock as clock } from "../../src/runtime/clock.ts";
import { backupOf, parseBackup, restoreStore } from "../../src/store/backup.ts";
import { Store } from "../../src/store/store.ts";
import { commands, tempDir } from "../../testkit/bridge/cli.ts";
import { startLab } from "../../testkit/bridge/lab.ts";

const newPrompt = (sessionId = "s1") => ({
  sessionId,
  text: "Go",
  clientSendId: `${Date.now()}-${crypto.randomUUID()}`,
});
const statusOf = async (socket, prompt) => (await socket.ask("c2s.session.sendPrompt", prompt)).status;

Deno.test("backup and restore", async (t) => {
  using dir = tempDir();
  const file = join(dir.path, "my backup.json");
  await using old = await startLab({ clock });
  const [phone, lost] = [await old.pairPhone(), await old.pairPhone()];
  await old.admin.revoke(lost.id);
  const { tlsFingerprint, audience } = await old.admin.status();
  const [before, after] = [newPrompt(), newPrompt("s2")];
  const [source, target] = [commands(old.dataDir), commands(join(dir.path, "new"))];

  await t.step("a running bridge is backed up to a private file", async () => {
    const socket = await phone.connect();
    await statusOf(socket, before);
    assert.partialDeepStrictEqual(await source.json("backup", file), { file, tlsFingerprint, devices: 1, sends: 1 });
    assert.equal(statSync(file).mode & 0o777, 0o600);
    assert.equal(await statusOf(socket, after), "accepted");
    assert.match((await source.run("restore", file, "--force")).stderr, /Another bridge is already using/);
    await old.stop();
  });

  await t.step("on a new computer the phone connects as before, and no prompt runs again", async () => {
    await (await startLab({ dataDir: target.dataDir }))[Symbol.asyncDispose]();
    assert.match((await target.run("restore", file)).stdout, /^Restored the identity, 1 paired device and a journal/);
    await using lab = await startLab({ clock, dataDir: target.dataDir, dsh: old.dsh });
    assert.partialDeepStrictEqual(await lab.admin.status(), { tlsFingerprint, audience, devices: { paired: 1 } });
    old.url = lab.url;
    const socket = await phone.connect();
    assert.deepEqual([await statusOf(socket, before), await statusOf(socket, after)], ["accepted", "expired"]);
    assert.equal(await statusOf(socket, newPrompt()), "accepted");
    assert.equal(old.dsh.prompts.length, 3);
  });

  await t.step("a store with pairings, or a damaged one, is replaced only by force, and is kept", async () => {
    const store = join(target.dataDir, "bridge.db");
    assert.match((await target.run("restore", file)).stderr, /paired devices of its own\. --force/);
    writeFileSync(store, "damaged");
    assert.match((await target.run("restore", file)).stderr, /cannot open\. --force/);
    const { replaced } = await target.json("restore", file, "--force");
    assert.equal(readFileSync(join(replaced, "bridge.db"), "utf8"), "damaged");
    assert.equal((await target.json("devices")).length, 1);
  });

  await t.step("a stopped bridge is backed up over an earlier backup, and over no other file", async () => {
    assert.equal((await source.json("backup", file)).sends, 2);
    const { code, stderr } = await source.run("backup", join(old.dataDir, "bridge.db"));
    assert.deepEqual([code, /not an earlier backup/.test(stderr)], [1, true]);
  });

  await t.step("a file as an editor saves it is taken, and a damaged one changes nothing", async () => {
    const whole = JSON.parse(readFileSync(file, "utf8"));
    const resealed = (records) => JSON.stringify({ ...whole, records, sha256: sha256(JSON.stringify(records)) });
    const text = JSON.stringify(whole, null, 2);
    const cases = [
      ["", /not a file that `bridge backup` wrote/],
      [text.slice(0, -20), /cut off/],
      [text.replace('"accepted"', '"rejected"'), /has been changed/],
      [resealed(whole.records.map((row) => row[0] === "format" ? ["format", "", 2] : row)), /newer bridge/],
      [resealed([...whole.records, ["device", "d", {}]]), /a "device" record is damaged/],
    ];
    for (const [text, cause] of cases) assert.throws(() => parseBackup(text, "it"), cause);
    const fresh = commands(join(dir.path, "fresh"));
    writeFileSync(file, cases[1][0]);
    assert.deepEqual([(await fresh.run("restore", file)).code, existsSync(fresh.dataDir)], [1, false]);
    writeFileSync(file, `\ufeff${text.replaceAll("\n", "\r\n")}\r\n`);
    assert.partialDeepStrictEqual(await fresh.json("restore", file), { tlsFingerprint, replaced: null });
  });
});

Deno.test("a full journal, large records and kinds from a later release are carried whole, but no login to DSH", async () => {
  await using lab = await startLab();
  const rows = [
    ...await lab.admin.rows(),
    ...Array.from(
      { length: 10_000 },
      (_, i) => ["send", `${1e12 + i}-${"x".repeat(80)}`, { sessionId: "s", digest: "d", status: "unknown" }],
    ),
    ...Array.from({ length: 30 }, (_, i) => ["later", String(i), "字".repeat(30_000)]),
    ["dsh", "", { origin: "http://127.0.0.1:1", token: "secret", flags: "" }],
  ];
  using dir = tempDir();
  await restoreStore(dir.path, parseBackup(JSON.stringify(backupOf(rows, 1)), "it"), []);
  assert.deepEqual(readdirSync(dir.path), ["bridge.db"]);
  const store = await Store.open(dir.path);
  const kept = (rows) => rows.filter(([kind]) => kind !== "copy").map((row) => JSON.stringify(row)).sort();
  assert.deepEqual(kept(await store.rows().finally(() => store.close())), kept(rows.slice(0, -1)));
});
