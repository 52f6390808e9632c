// Runs a bridge on a disk that fills up and then turns read-only. disk_test.ts starts this script in a mount namespace,
// where it may mount a small disk on the folder in its argument.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { commands, LOOPBACK, NO_DSH } from "../../testkit/bridge/cli.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { mountSmallDisk } from "../../testkit/system/small_disk.ts";

const [disk] = Deno.args;
const { fill, free } = mountSmallDisk(disk);
const FULL = /disk is (not )?full|No space left/;

const dataDir = join(disk, "data");
const cli = commands(dataDir);
async function refusedStart(cause) {
  const { code, stderr } = await cli.run("serve", "--dsh-url", NO_DSH, ...LOOPBACK);
  assert.equal(code, 1);
  assert.match(stderr, /^error: .*\n$/);
  assert.match(stderr, cause);
  // The store is sound, and advice to replace it would cost the pairings.
  assert.doesNotMatch(stderr, /restore|pair again/);
}

fill();
await refusedStart(FULL);
free();

await using lab = await startLab({ dataDir });
const { tlsFingerprint, audience } = await lab.admin.status();
const [phone, lost] = [await lab.pairPhone(), await lab.pairPhone()];
const [socket, lostSocket] = [await phone.connect(), await lost.connect()];
const prompt = () => ({ sessionId: "s1", text: "Go", clientSendId: `${lab.clock.now()}-${crypto.randomUUID()}` });
await cli.json("backup", join(disk, "backup"));
// The audit's file then has room left in its last block, so it is the journal that refuses the prompt.
await socket.ask("c2s.session.cancel", { sessionId: "s2" });

fill();
const refused = await socket.ask("c2s.session.sendPrompt", prompt());
assert.deepEqual([refused.status, /cannot write/.test(refused.message), lab.dsh.prompts], ["unknown", true, []]);
assert.equal((await lab.unpairedPhone().pair(await lab.code())).status, 503);
await assert.rejects(lab.admin.revoke(lost.id), FULL);
assert.equal((await lostSocket.closed)[0], 4401);
assert.equal((await (await phone.connect()).list()).length, 2);
assert.match((await cli.run("backup", join(disk, "backup"))).stderr, FULL);
assert.match((await cli.run("doctor")).stdout, /^FAILED +Data +Nothing can be written/m);

free();
assert.equal((await socket.ask("c2s.session.sendPrompt", prompt())).status, "accepted");
await lab.stop();

fill();
await refusedStart(FULL);
const files = readdirSync(dataDir);
assert.match((await cli.run("restore", "--force", join(disk, "backup"))).stderr, FULL);
assert.deepEqual(readdirSync(dataDir), files);
free();

execFileSync("mount", ["-o", "remount,ro,bind", disk]);
await refusedStart(/Cannot use the data directory .*Read-only file system/);
execFileSync("mount", ["-o", "remount,rw,bind", disk]);

await lab.start();
assert.partialDeepStrictEqual(await lab.admin.status(), { tlsFingerprint, audience });
assert.deepEqual((await lab.admin.devices()).map(({ deviceId }) => deviceId), [phone.id]);
await lab.stop();
console.log("The end");
