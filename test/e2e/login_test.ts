import assert from "node:assert/strict";
import { join } from "node:path";
import { addressOf } from "../../src/host/login.ts";
import { DshSource } from "../../src/host/source.ts";
import { Store } from "../../src/store/store.ts";
import { commands, LOOPBACK, tempDir } from "../../testkit/bridge/cli.ts";
import { fakeClock } from "../../testkit/clock.ts";
import { startFront } from "../../testkit/dsh/front/front.ts";
import { startDsh } from "../../testkit/dsh/real_dsh.ts";
import { eventually } from "../../testkit/inbox.ts";
import { startModel } from "../../testkit/model/server.ts";

const DAY = 24 * 3600_000;
const tokenOf = ({ url }) => new URL(url).searchParams.get("token");
const originOf = ({ url }) => new URL(url).origin;

Deno.test("logging in to the Remote API", async (t) => {
  await using parts = new AsyncDisposableStack();
  const root = parts.use(tempDir()).path;
  const dsh = parts.use(await startDsh({ root, modelUrl: parts.adopt(startModel(), (model) => model.stop()).url }));
  const fronts = [];
  async function front(options) {
    fronts.push(parts.use(await startFront({ upstream: dsh.url, mode: "current", ...options })));
    return fronts.at(-1);
  }
  const restart = async (old, options) => (await old.stop(), front({ port: old.port, ...options }));

  const cli = commands(join(root, "data"));
  const bridges = [];
  const serve = async (url) => void bridges.push(parts.use(await cli.serve(url)));
  const connectedTo = (front) => cli.dshStatus(({ connected, url }) => connected && url === originOf(front));
  const shown = [];
  const run = async (...args) => (shown.push(await cli.run(...args)), shown.at(-1));

  let current = await front();
  const flag = originOf(current);
  await serve(flag);
  const phone = parts.use(await cli.pairPhone());
  const socket = await phone.connect();

  await t.step("without a token, the log and status say what to paste", async () => {
    const advice = /DSH asks for a login.*Run `bridge attach 'URL'` with the whole URL that `dsh web` printed/;
    await bridges[0].printed(advice);
    assert.match((await run("status")).stdout, advice);
    assert.match((await run("doctor")).stdout, /^FAILED +DSH +DSH runs, but the bridge is not logged in/m);
    assert.equal(await socket.refusal("c2s.sessions.list"), "E_INTERNAL");
  });

  await t.step("attach takes the printed line, pasted whole, without a restart", async () => {
    const { code, stdout } = await run("attach", "dsh", "web:", current.url);
    assert.deepEqual([code, stdout], [0, `Attached to DSH at ${flag} (Remote API).\n`]);
    await socket.next("s2c.resync");
    assert.deepEqual(await socket.list(), []);
    const doctor = await run("doctor");
    assert.deepEqual([doctor.code, /^ok +DSH +DSH answers the bridge \(Remote API\)/m.test(doctor.stdout)], [0, true]);
  });

  await t.step("a wrong token or port is refused, and the login that works is kept", async () => {
    for (const [url, cause] of [[`${flag}/?token=stale`, /does not take this token/], ["127.0.0.1:1", /not running/]]) {
      const { code, stderr } = await run("attach", url);
      assert.deepEqual([code, cause.test(stderr)], [1, true]);
    }
    assert.deepEqual(await socket.list(), []);
  });

  await t.step("the cookie works after DSH restarts, and after the bridge does", async () => {
    current = await restart(current);
    await socket.next("s2c.resync");
    await bridges.at(-1).stop();
    assert.match((await run("doctor", ...LOOPBACK)).stdout, /^ok +DSH +DSH runs, and lets the bridge in/m);
    await serve(flag);
    assert((await connectedTo(current)).loginExpiresAt > Date.now() + 29 * DAY);
  });

  await t.step("a cookie that is refused is reported, and attach to a new port outlives a restart", async () => {
    current = await restart(current, { secret: "another home" });
    await cli.dshStatus(({ error }) => /bridge attach/.test(error));
    current = await front();
    assert.equal((await run("attach", current.url, "--json")).code, 0);
    await bridges.at(-1).stop();
    await serve(flag);
    await connectedTo(current);
  });

  await t.step("a new --dsh-url wins over what was attached", async () => {
    await bridges.at(-1).stop();
    current = await front({ mode: "0.1.2" });
    await serve(current.url);
    await connectedTo(current);
  });

  await t.step("no token or cookie reached a log, a command's output or a phone", async () => {
    await Promise.all([run("status"), run("status", "--json")]);
    await bridges.at(-1).stop();
    const store = await Store.open(cli.dataDir);
    const { cookie } = await store.get("dsh").finally(() => store.close());
    const seen = JSON.stringify([shown, bridges.map(({ output }) => output), socket.frames]);
    for (const secret of [...fronts.map(tokenOf), cookie.value.split("=")[1], "dsh-auth-"]) {
      assert(!seen.includes(secret));
    }
  });

  await t.step(
    "the cookie is renewed daily while the token works, and otherwise warned of ten days ahead",
    async () => {
      const [clock, warnings] = [fakeClock(Date.now()), []];
      let saved = addressOf(new URL(current.url));
      const save = (login) => Promise.resolve(saved = login);
      using source = new DshSource({ login: saved, save, clock, log: { warn: (line) => warnings.push(line) } });
      const connect = async () => (await source.connect(new AbortController().signal)).close();
      const pass = (days) => (clock.jump(days * DAY - 3600_000), clock.tick(3600_000));
      await connect();
      pass(25);
      await eventually(() => saved.cookie.expiresAt === clock.now() + 30 * DAY);
      assert.equal(source.pageUrl(), current.url);

      current = await restart(current, { mode: "0.1.2" });
      await connect();
      pass(19);
      assert.deepEqual([source.status().warning, warnings], [undefined, []]);
      pass(2);
      assert.match(
        source.status().warning,
        /ends on \d{4}-\d\d-\d\d, and the bridge cannot renew it. Run `bridge attach/,
      );
      await eventually(() => warnings.includes(source.status().warning));
    },
  );
});
