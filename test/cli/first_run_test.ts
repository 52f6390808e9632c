import assert from "node:assert/strict";
import { terminalQrCode } from "../../src/cli/qr_code.ts";
import { LOOPBACK, NO_DSH, startCommand, tempDir } from "../../testkit/bridge/cli.ts";
import { hasTerminal, scan, terminal, THEMES } from "../../testkit/system/terminal.ts";
import { standInTunnel } from "../../testkit/system/tunnels.ts";
import { Phone } from "../../testkit/v2/phone.ts";

Deno.test("plain `bridge` in a terminal serves, and shows a code until a phone is paired", {
  ignore: !hasTerminal,
}, async () => {
  using dir = tempDir();
  const env = { BRIDGE_DATA_DIR: dir.path, BRIDGE_DSH_URL: NO_DSH };
  const loopback = { BRIDGE_HOST: "127.0.0.1", BRIDGE_PORT: "0", BRIDGE_LOCAL_PORT: "0" };
  await using first = startCommand([], { env: { ...env, ...loopback }, via: terminal() });
  await first.printed(/A phone cannot reach/);
  const [link] = /^deeppilot:\S+/m.exec(first.output.stdout);
  for (const theme of Object.values(THEMES)) {
    for (const gap of [0, 2]) assert.equal(scan(first.output.stdout, theme, gap), link);
  }
  const { searchParams } = new URL(link);
  await using phone = new Phone(() => searchParams.get("h"), "Pocket");
  assert.equal((await phone.pair(searchParams.get("c"))).status, 201);
  await first.printed(/Paired with Pocket/);
  assert.equal((await first.stop("SIGINT")).code, 0);

  await using second = startCommand(LOOPBACK, { env, via: terminal() });
  await second.printed(/Serving phones/);
  const third = await startCommand(LOOPBACK, { env, via: terminal() }).exited;
  assert.equal(third.code, 1);
  assert.match(third.stdout, /^error: Another bridge is already using .*`bridge status`.*\r\n$/);
  assert.doesNotMatch((await second.stop()).stdout, /█|deeppilot:/);
});

Deno.test(
  "the first code waits for a tunnel, and DSH's absence is told below it",
  { ignore: !hasTerminal },
  async () => {
    using dir = tempDir();
    await using standIn = await standInTunnel("tailscale");
    // A flag's value may be the name of a command.
    const args = ["--data-dir", "relay", "--dsh-url", NO_DSH, "--tunnel", "tailscale", ...LOOPBACK];
    const env = { PATH: `${standIn.env.PATH}:${Deno.env.get("PATH")}` };
    await using bridge = startCommand(args, { env, cwd: dir.path, via: terminal() });
    const run = await standIn.next();
    await run.play("waitsForEnabling");
    await bridge.printed(/code follows once the tunnel is up/);
    await run.play("enabled");
    await run.play("up", "https://127.0.0.1:1");
    await bridge.printed(/█.*No link to DSH yet/s);
    assert.deepEqual(bridge.output.stdout.match(/deeppilot:\S+/g).map((it) => new URL(it).searchParams.get("h")), [
      "https://127.0.0.1:1",
    ]);
    await bridge.stop("SIGINT");
  },
);

Deno.test("outside a terminal, plain `bridge` shows the help and serves nothing", async () => {
  using dir = tempDir();
  const env = { BRIDGE_DATA_DIR: dir.path, BRIDGE_DSH_URL: NO_DSH, BRIDGE_HOST: "127.0.0.1" };
  const { code, stderr } = await startCommand([], { env }).exited;
  assert.deepEqual([code, stderr.startsWith("Usage: bridge")], [2, true]);
});

Deno.test("a window that is too small for the code is told the size that it needs", () => {
  const link = "x".repeat(200);
  assert.match(terminalQrCode(link, { columns: 80, rows: 24 }), /at least 57 by 31/);
  assert.match(terminalQrCode(link, { columns: 56, rows: 50 }), /at least 57 by 31/);
  for (const size of [{ columns: 57, rows: 31 }, { columns: 0, rows: 0 }]) {
    assert.doesNotMatch(terminalQrCode(link, size), /at least/);
  }
});
