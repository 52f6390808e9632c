import assert from "node:assert/strict";
import { App, refusal, valueOf } from "../../../testkit/v1/app.ts";
import { relayTest } from "../../../testkit/v1/relay_lab.ts";

const start = async (lab, from) => valueOf(await lab.pair("start", { deviceName: "My phone" }, from));
const approve = (lab, code, more) => lab.admin.pairApprove({ code, by: "admin", ...more });
const other = (code) => String((Number(code) + 1) % 1e6).padStart(6, "0");

relayTest("a code gives a token only once it is approved, and only once", async (startLab) => {
  await using lab = await startLab();
  const { code, ...times } = await start(lab);
  assert.match(code, /^\d{6}$/);
  assert.deepEqual(times, { expiresAt: lab.clock.now() / 1000 + 300, ttlSeconds: 300 });
  assert.equal(refusal(await lab.pair("claim", { code })), "400 pair_not_ready");
  assert.partialDeepStrictEqual(await lab.admin.pending(), [{ code, deviceName: "My phone", approved: false }]);
  assert.equal((await approve(lab, other(code))).ok, false);
  await approve(lab, code, { name: "我的 Pixel" });

  const typed = ` ${code.slice(0, 3)} ${code.slice(3)}`;
  const claims = await Promise.all([code, typed, code].map((code) => lab.pair("claim", { code })));
  assert.deepEqual(claims.map(({ status }) => status).sort(), [200, 400, 400]);
  const paired = valueOf(claims.find(({ status }) => status === 200));
  assert.match(
    `${paired.deviceId} ${paired.deviceToken} ${paired.deviceName}`,
    /^dev-[\da-f]{12} [\w-]{43} 我的 Pixel$/,
  );
  assert.deepEqual((await new App(() => lab.url, paired).get("/devices")).online, ["home"]);
  assert.deepEqual(await lab.admin.pending(), []);
});

relayTest("a code that has expired can be neither approved nor claimed", async (startLab) => {
  await using lab = await startLab({ pairTtlSeconds: 10 });
  const [early, late] = [await start(lab), await start(lab)];
  await approve(lab, early.code);
  lab.clock.tick(10_000);
  assert.equal((await approve(lab, late.code)).ok, false);
  for (const { code } of [early, late]) assert.equal(refusal(await lab.pair("claim", { code })), "400 pair_not_ready");
});

relayTest("pairing is limited for each address, which a caller cannot choose", async (startLab) => {
  await using direct = await startLab({ pairAttemptsPerHour: 2 });
  await start(direct, "192.0.2.1");
  await direct.pair("claim", { code: "000000" }, "192.0.2.2");
  const refused = await direct.pair("start", {}, "192.0.2.3");
  assert.equal(refusal(refused), "429 rate_limited");
  assert.match(refused.body.error.message, /in 3600 s/);
  direct.clock.jump(3_600_000);
  await start(direct);

  await using proxied = await startLab({ pairAttemptsPerHour: 1, trustProxyHeaders: "true" });
  const same = [
    ["192.0.2.1", "198.51.100.9, 192.0.2.1", "::ffff:192.0.2.1", "192.0.2.1:4711"],
    ["2001:db8::1", "2001:DB8:0:0:ffff::2", "[2001:db8::3]:4711"],
    ["2001:db8:0:1::1"],
  ];
  for (const [first, ...rest] of same) {
    await start(proxied, first);
    for (const from of rest) assert.equal(refusal(await proxied.pair("start", {}, from)), "429 rate_limited", from);
  }
});

relayTest(
  "wrong claims are capped across all addresses, and the phone that started the code still pairs",
  async (startLab) => {
    await using lab = await startLab({ trustProxyHeaders: "true" });
    const { code } = await start(lab, "192.0.2.1");
    await approve(lab, code);
    const guesses = Array.from({ length: 60 }, (_, n) => lab.pair("claim", { code: other(code) }, `198.51.100.${n}`));
    assert.equal((await Promise.all(guesses)).filter((guess) => refusal(guess) === "400 pair_not_ready").length, 50);
    assert.equal(refusal(await lab.pair("claim", { code }, "203.0.113.1")), "429 rate_limited");
    valueOf(await lab.pair("claim", { code }, "192.0.2.1"));
  },
);

relayTest("unauthenticated peers cannot fill the store with codes", async (startLab) => {
  await using lab = await startLab({ pairAttemptsPerHour: 1000 });
  for (let n = 0; n < 256; n++) await lab.admin.pairStart({ name: "n" });
  assert.equal(refusal(await lab.pair("start", {})), "429 rate_limited");
  lab.clock.jump(300_000);
  await start(lab);
  assert.equal((await lab.admin.pending()).length, 1);
});

relayTest("a name is at most 64 characters, and is kept as one harmless line", async (startLab) => {
  await using lab = await startLab();
  assert.equal(refusal(await lab.pair("start", { deviceName: "x".repeat(65) })), "400 bad_args");
  valueOf(await lab.pair("start", { deviceName: "a\x1b[2J\nb\u202e" }));
  assert.equal((await lab.admin.pending())[0].deviceName, "a [2J b");
});
