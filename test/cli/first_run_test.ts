import assert from "node:assert/strict";
import { terminalQrCode } from "../../src/cli/qr_code.ts";
import { pairingText } from "../../src/cli/serve/first_run.ts";
import { commands, LOOPBACK, NO_DSH, startCommand, tempDir } from "../../testkit/bridge/cli.ts";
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
  const [webUrl] = /^https:\S+#pair\S+/m.exec(first.output.stdout);
  assert.match(first.output.stdout, /1\. Web app.*2\. DeepPilot.*--tunnel tailscale.*█/s);
  for (const theme of Object.values(THEMES)) {
    for (const gap of [0, 2]) assert.equal(scan(first.output.stdout, theme, gap), webUrl);
  }
  const { searchParams } = new URL(link);
  await using phone = new Phone(() => searchParams.get("h"), "Pocket");
  assert.equal((await phone.pair(searchParams.get("c"))).status, 201);
  await first.printed(/Paired with Pocket.*bridge service install/s);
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

Deno.test("a window of 80 by 24 keeps the instructions in view, and a code from another terminal counts too", {
  ignore: !hasTerminal,
}, async () => {
  using dir = tempDir();
  const args = ["--data-dir", dir.path, "--dsh-url", NO_DSH, ...LOOPBACK];
  await using bridge = startCommand(args, { via: terminal({ columns: 80, rows: 24 }) });
  const [, text] = await bridge.printed(/█.*(Pair your phone.*scroll up\.)/s);
  const lines = text.split("\r\n");
  assert.deepEqual(lines.filter((line) => line.length > 80 && line.includes(" ")), []);
  assert(lines.reduce((rows, line) => rows + Math.ceil((line.length || 1) / 80), 0) < 24);

  const { host, code } = await commands(dir.path).json("pair");
  await using phone = new Phone(() => host, "Pocket");
  await phone.pair(code);
  await bridge.printed(/Paired with Pocket.*bridge service install/s);
  await bridge.stop("SIGINT");
});

Deno.test("the first run says where the links work, and offers a trusted address only if there is none", () => {
  const textFor = (host, pin = "") =>
    pairingText({ host, webUrl: `${host}/#pair?c=1${pin}&a=deeppilot:${"a".repeat(22)}`, link: "" }, ["10.0.0.2"]);
  assert.match(textFor("https://10.0.0.2:3098", "&f=1"), /same network.*bridge join.*tailscale.*cloudflared/s);
  assert.match(textFor("https://203.0.113.7:3098", "&f=1"), /any network.*--tunnel/s);
  assert.match(textFor("https://bridge.example.com"), /any network[^\n]*$/);
});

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
