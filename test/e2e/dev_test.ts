import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { LOOPBACK, NO_DSH, ROOT, startDeno, tempDir } from "../../testkit/bridge/cli.ts";
import { browserTest, startBrowser } from "../../testkit/browser/chromium.ts";
import { eventually } from "../../testkit/inbox.ts";
import { startModel } from "../../testkit/model/server.ts";
import { call, Phone } from "../../testkit/v2/phone.ts";

function startDev(dir, { flags = [], env } = {}) {
  const args = ["run", "-A", "--quiet", "testkit/dev.ts", ...LOOPBACK, ...flags];
  return startDeno(args, { cwd: ROOT, env: { BRIDGE_DEV_DIR: dir.path, DSH_HOME: join(dir.path, "own"), ...env } });
}

/** Does what an app does with the printed link, up to an open session. */
async function openSession(dev) {
  const link = new URL((await dev.printed(/^(deeppilot:\S+)\n[^]*Ctrl-C/m))[1]).searchParams;
  const phone = new Phone(() => link.get("h"));
  assert.partialDeepStrictEqual(await phone.pair(link.get("c")), { status: 201, pin: link.get("f") });
  const socket = await phone.connect();
  const { workspaces: [workspace] } = await socket.ask("c2s.workspaces.list", {}, "s2c.workspaces.snapshot");
  const { sessionId } = await socket.ask("c2s.session.create", { workspaceId: workspace.id });
  await socket.open(sessionId);
  return { socket, sessionId };
}

function dshStopped(dev) {
  const [, url] = /^DSH: (\S+),/m.exec(dev.output.stdout);
  return eventually(() => call(url).then(() => false, ({ code }) => code === "ECONNREFUSED"));
}

Deno.test("the dev task runs DSH and the bridge, and a phone drives them from its link", async () => {
  using dir = tempDir();
  // A proxy that is set must not get the calls between the parts.
  await using dev = startDev(dir, { env: { HTTP_PROXY: NO_DSH, http_proxy: NO_DSH, NO_PROXY: "", no_proxy: "" } });
  const { socket, sessionId } = await openSession(dev);
  assert.match(dev.output.stdout, /Model: scripted[^]*█/);
  const text = '!say Hi\n!approve echo ran\n!ask [{"id":"q","question":"Sure?"}]';
  await socket.ask("c2s.session.sendPrompt", { sessionId, text });
  assert.equal((await socket.event(sessionId, "message.delta")).data.text, "Hi");
  const approval = await socket.next("s2c.pending.approval");
  await socket.ask("c2s.approval.respond", { requestId: approval.requestId, decision: "allow" });
  assert.equal((await socket.event(sessionId, "tool.end")).data.summary, "ran");
  const { requestId } = await socket.next("s2c.pending.question");
  await socket.ask("c2s.question.respond", { requestId, answers: [{ id: "q", selected: [], custom: "Yes" }] });
  assert.equal((await socket.event(sessionId, "turn.end")).data.ok, true);

  assert.match((await startDev(dir).exited).stderr, /already using/);
  assert.equal((await dev.stop("SIGINT")).code, 0);
  await dshStopped(dev);
  assert(!existsSync(join(dir.path, "own")));
});

Deno.test("with a key the dev task leaves the model to DSH, and its DSH does not outlive kill -9", async () => {
  using dir = tempDir();
  // Stands where DeepSeek's service would, and is reached only through the user's own variables.
  const service = startModel();
  try {
    await using dev = startDev(dir, { env: { DEEPSEEK_API_KEY: "secret-key", DEEPSEEK_BASE_URL: service.url } });
    const { socket, sessionId } = await openSession(dev);
    assert.match(dev.output.stdout, /Model: the real one/);
    await socket.ask("c2s.session.sendPrompt", { sessionId, text: "!say Hi\n!wait service" });
    await socket.event(sessionId, "message.delta");
    service.release("service");
    await socket.event(sessionId, "turn.end");
    assert.doesNotMatch(JSON.stringify(await dev.stop("SIGKILL")), /secret-key/);
    await dshStopped(dev);
  } finally {
    await service.stop();
  }
});

Deno.test("with --dsh-url the dev task starts no DSH of its own", async () => {
  using dir = tempDir();
  await using dev = startDev(dir, { flags: [`--dsh-url=${NO_DSH}`] });
  await dev.printed(/^deeppilot:/m);
  await dev.printed(/DSH is not running at http:\/\/127.0.0.1:1\n/);
  assert.deepEqual(readdirSync(dir.path).sort(), ["bridge", "lock"]);
});

browserTest("the dev task's local link opens the web app, with examples that work from the keyboard", async () => {
  using dir = tempDir();
  await using dev = startDev(dir);
  await using browser = await startBrowser();
  const app = await browser.newPhone({ viewport: { width: 1100, height: 700 }, isMobile: false, hasTouch: false });
  const [link] = await dev.printed(/^http:\/\/127\.0\.0\.1:\d+\/#pair\S+(?=\n)/m);
  await app.page.goto(link);
  await app.tap("New session");
  await app.tap(/^project/);
  await app.tap("!approve echo hello");
  await app.box.press("Enter");
  await app.button("Allow").click({ trial: true });
  await app.inspect("wide");
  await app.button("Allow").press("Enter");
  await app.sees("ok", ".markdown");
  // The code is spent, and that is no fault for a browser that it has paired.
  await app.page.goto(link);
  await app.sees("Choose a session");
});
