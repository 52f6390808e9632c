import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { commands, LOOPBACK, NO_DSH, tempDir } from "../../testkit/bridge/cli.ts";
import { newToken } from "../../testkit/bridge/push_lab.ts";
import { APPLE, refusal, startApple } from "../../testkit/push/apns.ts";

const IDS = ["--apns-key-id", APPLE.keyId, "--apns-team-id", APPLE.teamId, "--apns-topic", APPLE.topic];

Deno.test("push test and status, on a running bridge", async (t) => {
  using dir = tempDir();
  using apple = await startApple();
  const [key, ca] = [join(dir.path, "my key.p8"), join(dir.path, "ca.pem")];
  writeFileSync(key, `\ufeff${apple.p8.trim().replaceAll("\n", "\r\n")}`);
  writeFileSync(ca, apple.cert);
  const cli = commands(join(dir.path, "data"));
  const flags = ["--dsh-url", NO_DSH, "--apns-key", key, ...IDS, "--apns-url", apple.url];
  await using bridge = await cli.serveWith(flags, { DENO_CERT: ca, BRIDGE_NO_PUSH: "0" });
  await using phone = await cli.pairPhone("Pocket");
  await using other = await cli.pairPhone("Android");
  const deviceToken = newToken();

  await t.step("it says what to do if no device has registered", async () => {
    for (const device of [[], [other.id]]) {
      const { code, stdout, stderr } = await cli.run("push", "test", ...device);
      assert.equal(code, 1);
      assert.match(stdout + stderr, /registered.*Open the iOS app/);
    }
  });

  await t.step("it sends one notification, also to a phone that is online and has every switch off", async () => {
    const categories = { "turn.completed": false };
    await (await phone.connect()).ask("c2s.push.register", { deviceToken, environment: "production", categories });
    const { code, stdout } = await cli.run("push", "test");
    assert.deepEqual([code, apple.calls.map(({ token }) => token)], [0, [deviceToken]]);
    assert.match(stdout, /^Pocket: sent\. Apple accepted it \(production\)\./);
    assert.partialDeepStrictEqual(await cli.json("push", "test", phone.id.slice(0, 8)), [{
      deviceId: phone.id,
      sent: true,
    }]);
    assert.match((await cli.run("devices")).stdout, /Push +alerts \(production\)\n/);
  });

  await t.step("a refusal is explained, is not retried, and shows in the status", async () => {
    apple.script.push(refusal(503, "ServiceUnavailable"), refusal(400, "DeviceTokenNotForTopic"));
    assert.match((await cli.run("push", "test")).stdout, /^Pocket: not sent\. Apple answered 503 .* Apple's side\.\n$/);
    const { code, stdout } = await cli.run("push", "test", "--json");
    const [{ sent, message }] = JSON.parse(stdout);
    assert.deepEqual([code, sent], [1, false]);
    assert.match(message, /not the app's bundle id/);
    assert.partialDeepStrictEqual((await cli.json("status")).push, {
      provider: "apns",
      ready: true,
      waiting: 0,
      lastFailure: { deviceId: phone.id, message },
    });
    assert.match(
      (await cli.run("status")).stdout,
      /^Push +APNs, with previews.*\nPush failure .*DeviceTokenNotForTopic/m,
    );
    assert(!bridge.output.stderr.includes(deviceToken));
  });

  await t.step("--no-push turns it off, whatever else is given", async () => {
    assert.equal((await bridge.stop()).code, 0);
    await using _ = await cli.serveWith([...flags, "--no-push"], { DENO_CERT: ca });
    assert.equal((await phone.connect()).welcome.capabilities.push, false);
    assert.equal((await cli.json("status")).push.provider, "none");
    assert.match((await cli.run("push", "test")).stderr, /--no-push/);
  });
});

Deno.test("a wrong key or push flag stops the start, with a message that names it", async () => {
  using dir = tempDir();
  const cli = commands(join(dir.path, "data"));
  const key = join(dir.path, "key.p8");
  writeFileSync(
    key,
    generateKeyPairSync("ec", { namedCurve: "P-384" }).privateKey.export({ type: "pkcs8", format: "pem" }),
  );
  const cases = [
    [["--apns-key", key, ...IDS], 1, `${key} is not an APNs key`],
    [["--apns-key", key, "--apns-team-id", APPLE.teamId], 2, "needs --apns-key-id"],
    [["--apns-key", key, ...IDS, "--apns-topic", "a\nb"], 2, "--apns-topic must look like"],
    [IDS, 2, "need --apns-key"],
    [["--push-relay-url", "ftp://127.0.0.1:1"], 2, "--push-relay-url must be an https://"],
  ];
  for (const [flags, exit, message] of cases) {
    const { code, stderr } = await cli.run("serve", "--dsh-url", NO_DSH, ...LOOPBACK, ...flags);
    assert.deepEqual([code, stderr.includes(message)], [exit, true], stderr);
  }
  assert(!existsSync(cli.dataDir));
});
