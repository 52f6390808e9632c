import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { ownDataDir } from "../../src/store/data_dir.ts";
import { REDIS, startRedis } from "../../testkit/system/redis.ts";
import { writeProgram } from "../../testkit/system/service.ts";
import { canReadUnits } from "../../testkit/system/service_files.ts";
import { SERVICE_USER, standInServer } from "../../testkit/system/service_server.ts";

const INSTALL = ["service", "install", "--host", "127.0.0.1", "--port", "0"];
const NOT_ROOT = { TEST_UID: "1000" };
const needsSystemd = { ignore: !canReadUnits };
const modeOf = (path) => Deno.statSync(path).mode & 0o777;
const ownStore = (home) => join(home, ".local/share/dsh-bridge/relay");

function assertExit({ code, stdout, stderr }, expected, pattern) {
  assert.equal(code, expected, stdout + stderr);
  assert.match(stdout + stderr, pattern);
}

Deno.test(
  "the service takes over a relay that was run by hand, and root's commands follow it",
  needsSystemd,
  async () => {
    await using server = standInServer();
    writeProgram(join(server.bin, "bridge"), "echo bridge utility, 6.1.0");
    const HOME = server.addUser("ann");
    assertExit(await server.relay(["issue-connector", "--name", "First"], { ...NOT_ROOT, HOME }), 0, /token/);

    const HTTPS_PROXY = "http://u:SECRET'\"$x`\\@127.0.0.1:1";
    const env = { SUDO_USER: "ann", HTTPS_PROXY, DSH_RELAY_PAIR_TTL_SECONDS: "77", DSH_RELAY_OTHER_TOKEN: "SECRET" };
    const result = await server.relay(INSTALL, env);
    assertExit(result, 0, /Moved the relay's records from .*ann[^]*Next: sudo \/.* relay issue-connector/);
    assert.doesNotMatch(Deno.readTextFileSync(server.path) + result.stdout + result.stderr, /SECRET/);
    assert.deepEqual([server.path, server.envFile, server.store].map(modeOf), [0o644, 0o600, 0o700]);
    const { argv, env: carried, setting } = server.unit();
    assert.deepEqual([carried.HTTPS_PROXY, carried.DSH_RELAY_PAIR_TTL_SECONDS], [HTTPS_PROXY, "77"]);
    assert.ok(argv[0].startsWith(join(server.root, "usr/local/libexec")));
    assert.deepEqual(
      ["User", "AmbientCapabilities", "CapabilityBoundingSet", "Restart", "ReadWritePaths"].map(
        setting,
      ),
      ["dsh-relay", "cap_net_bind_service", "cap_net_bind_service", "on-failure", server.store],
    );

    const [asRoot, asUser] = await Promise.all(
      [{}, { ...NOT_ROOT, HOME }].map((env) => server.relay(["connectors"], env)),
    );
    assertExit(asRoot, 0, /First/);
    assert.equal(asRoot.stderr, "");
    assertExit(asUser, 1, /Only root can reach the relay service's records. Use `sudo \//);

    assertExit(await server.relay(["service", "uninstall"]), 0, /records in .*dsh-relay\/relay are kept/);
    assert.equal(server.manager.calls.join(" "), "enable daemon-reload start stop disable daemon-reload reset-failed");
    assert.deepEqual([server.path, server.envFile, argv[0]].filter(existsSync), []);

    // The stand-in runs the relay as the tests' user, who may be root. Without its files, any that are root's are new.
    for (const name of ["lock", "witness"]) Deno.removeSync(join(server.store, name));
    assertExit(await server.relay(["connectors"]), 0, /First/);
    const owners = readdirSync(server.store).map((name) => Deno.statSync(join(server.store, name)).uid);
    assert.deepEqual(new Set(owners), new Set([SERVICE_USER.uid]));
    assert.deepEqual([HOME, server.home].map(ownStore).filter(existsSync), []);
  },
);

Deno.test("a chosen folder is remembered, and a replacement that exits says why", needsSystemd, async () => {
  await using server = standInServer();
  const db = join(server.root, `d é%h$x"'\\`);
  assertExit(await server.relay(INSTALL, { DSH_RELAY_DB: db }), 0, /Wrote .*\nThe relay is running/);
  assert.equal(server.unit().setting("ReadWritePaths"), `${db}.d`);
  assert.equal(JSON.parse((await server.relay(["init-db"])).stdout).db, `${db}.d`);
  const first = server.manager.job();

  using busy = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const again = await server.relay([...INSTALL, "--port", String(busy.addr.port)]);
  assertExit(again, 1, RegExp(`Moved [^]*Replaced [^]*the relay exited: .*${busy.addr.port}.*journalctl -u dsh-relay`));
  assert.equal((await first.exited).code, 0);
});

Deno.test("a node of a cluster keeps its Redis in private, where root's commands find it", {
  ignore: !canReadUnits || !REDIS,
}, async () => {
  await using server = standInServer();
  await using redis = await startRedis();
  const free = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  free.close();
  const result = await server.relay([...INSTALL, "--port", String(free.addr.port)], { BRIDGE_REDIS_URL: redis.url });
  assertExit(result, 0, /with its records in Redis/);
  assert.doesNotMatch(Deno.readTextFileSync(server.path), /redis/i);
  assert.equal(JSON.parse((await server.relay(["init-db"])).stdout).db, `127.0.0.1:${redis.port}/0`);
  assert.equal(existsSync(server.store), false);
});

Deno.test("--print needs no root, shows no password, and changes nothing", async () => {
  await using server = standInServer();
  const flags = ["--print", "--domain", "relay.example.com", "--redis-url", "redis://:SECRET@127.0.0.1:1"];
  const result = await server.relay(["service", "install", ...flags], { ...NOT_ROOT, DENO_CERT: "ca.pem" });
  assertExit(result, 0, /"--domain=relay.example.com"[^]*"DENO_CERT=\/.*ca.pem"[^]*dsh-relay.env: BRIDGE_REDIS_URL/);
  assert.match(result.stdout, /^NoNewPrivileges=yes$/m);
  assert.doesNotMatch(result.stdout + result.stderr, /SECRET/);
  assert.deepEqual([server.isInstalled(), server.hasServiceUser(), server.manager.calls], [false, false, []]);
});

Deno.test("what cannot work is refused in one line, and no service is written", async () => {
  async function refuses({ os, prepare, args = INSTALL, env, code = 1 }, pattern) {
    await using server = standInServer(os);
    using _ = await prepare?.(server);
    const result = await server.relay(args, env);
    assertExit(result, code, pattern);
    assert.match(result.stdout + result.stderr, /^.*\n$/);
    assert.deepEqual([server.isInstalled(), server.manager.calls], [false, []]);
  }
  function addStore(home) {
    Deno.mkdirSync(ownStore(home), { recursive: true });
    Deno.writeTextFileSync(join(ownStore(home), "bridge.db"), "");
    return ownStore(home);
  }
  const twoStores = (server) => void [server.home, server.addUser("ann")].map(addStore);
  await Promise.all([
    refuses({ os: "darwin" }, /for Linux with systemd/),
    refuses({ prepare: ({ manager }) => void (manager.hasSession = false) }, /systemd does not run here/),
    refuses({ env: NOT_ROOT }, /Only root can .* `sudo .* relay service/),
    refuses({ args: [...INSTALL, "--tls-cert", "a.pem"], code: 2 }, /Give both/),
    refuses({ env: { DENO_CERT: "private/ca.pem" } }, /cannot read .*private\/ca.pem. Name a copy .*`install -D/),
    refuses({ args: [...INSTALL, "--data-dir", "private"] }, /cannot enter .*private. Leave out --data-dir/),
    refuses({ args: [...INSTALL, "--port", "1", "--redis-url", "127.0.0.1:1"] }, /Cannot use .*127.0.0.1:1/),
    refuses({ prepare: twoStores, env: { SUDO_USER: "ann" } }, /records in .* and in .*ann.*Rename/),
    refuses({ prepare: ({ home }) => ownDataDir(addStore(home)) }, /already using .* Stop it first/),
    refuses({ args: ["service", "uninstall"], code: 0 }, /No relay service is installed/),
  ]);
});
