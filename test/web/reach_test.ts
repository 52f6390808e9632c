// The web app at a computer's address on a relay: real browsers that trust Pebble's root, the real DSH and a real relay.
import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startReachLab } from "../../testkit/bridge/reach_lab.ts";
import { startStack } from "../../testkit/bridge/stack.ts";
import { showToCamera } from "../../testkit/browser/camera.ts";
import { CHROMIUM, startBrowser } from "../../testkit/browser/chromium.ts";
import { startEngine } from "../../testkit/browser/engines.ts";
import { FIREFOX, startFirefox } from "../../testkit/browser/firefox.ts";
import { subscribeTo } from "../../testkit/browser/push_subscription.ts";
import { CERTUTIL } from "../../testkit/browser/trust.ts";
import { eventually } from "../../testkit/inbox.ts";
import { startWebPushService } from "../../testkit/push/web_push.ts";
import { pebbleTest } from "../../testkit/system/pebble.ts";

const COMPUTER_OFF = "The computer is off or offline";
const UNREACHABLE = "Cannot reach the bridge";

pebbleTest("the web app works through a relay, with a certificate that the browser trusts", async (t) => {
  await using lab = await startReachLab();
  using service = await startWebPushService();
  const { relay, pebble } = lab;
  const bridgeEnv = { ...lab.caEnv, DENO_CERT: join(lab.root, "ca.pem") };
  writeFileSync(bridgeEnv.DENO_CERT, `${readFileSync(pebble.caFile)}\n${service.cert}`);
  await using stack = await startStack({ bridgeEnv, bridgeFlags: ["--web-push-url", service.url] });
  const { url, joinUrl } = await lab.issue();
  assert.equal((await stack.cli.json("join", joinUrl)).ready, true);
  const sessionId = await stack.session();

  await using browser = await startBrowser([], { trustedRoot: pebble.root });
  const app = await browser.newPhone({ permissions: ["notifications"] });
  const { page, sees, tap } = app;
  await page.addInitScript(subscribeTo, service.subscription);
  const textOf = ({ page }) => page.locator("#app").innerText();
  const pieces = async () => (await app.texts(".assistant")).join().match(/(?<=\[)\d+(?=@\d+\])/g).map(Number);
  /** Each step builds on the one before, so after a failure the rest would only wait in vain. */
  let hasFailed = false;
  const step = async (name, fn) => hasFailed = !await t.step({ name, fn, ignore: hasFailed });

  await step("the link of `pair --web` pairs, and the service worker runs", async () => {
    const { stdout, stderr } = await stack.cli.run("pair", "--web");
    assert.equal(stderr, "");
    await page.goto(/^https:.*/m.exec(stdout)[0]);
    await sees("No sessions yet");
    assert.equal(await page.evaluate(async () => (await navigator.serviceWorker.ready).scope), `${url}/`);
    assert.doesNotMatch(await textOf(app), /self-signed/);
  });

  await step("a command runs once, when it is allowed", async () => {
    const log = join(stack.dsh.project, "log");
    await page.goto(`${url}/#s/${sessionId}`);
    await app.send("!approve echo ran >> log\n!say Has\n!say Run");
    await sees("Approval needed");
    assert(!existsSync(log));
    await tap("Allow");
    await sees("HasRun");
    await app.idle();
    assert.equal(readFileSync(log, "utf8"), "ran\n");
  });

  await step("a reply that goes on while the relay is killed loses nothing and repeats nothing", async () => {
    await app.send("!stream 100 100\n!wait back\n!say end");
    await sees("[0@");
    await relay.server.stop("SIGKILL");
    await sees(UNREACHABLE);
    await stack.socket.next("s2c.session.event", (event) => JSON.stringify(event).includes("[99@"));
    await relay.start();
    await sees("[99@");
    assert.deepEqual(await pieces(), [...Array(100).keys()]);
    stack.model.release("back");
    await sees("]end");
    await app.idle();
    await app.lacks(".banner");
    assert.deepEqual(await pieces(), [...Array(100).keys()]);
  });

  await step("a push leads back to the address at the relay", async () => {
    await page.goto(`${url}/#`);
    await tap("Settings");
    await page.getByRole("switch").click();
    await page.getByRole("switch", { name: "Notifications", checked: true }).waitFor();
    await tap("Close");
    await app.setHidden(true);
    await eventually(async () => !(await stack.cli.json("devices"))[1].online);
    await stack.prompt(sessionId, "!approve echo pushed");
    assert.partialDeepStrictEqual((await service.next()).payload.notification, {
      title: "Approval needed",
      body: "bash: echo pushed",
      navigate: `${url}/#s/${sessionId}`,
    });
    await app.setHidden(false);
    await page.goto(`${url}/#s/${sessionId}`);
    await sees("echo pushed", ".command");
  });

  await step("the app tells a computer that is off from a relay that is down and from no signal", async () => {
    await stack.bridge.stop();
    await sees(COMPUTER_OFF);
    await app.inspect("computer-off");
    await page.reload();
    await sees(COMPUTER_OFF);
    await page.context().setOffline(true);
    await sees("This phone is offline");
    await relay.server.stop();
    await page.context().setOffline(false);
    await sees(UNREACHABLE);
    await page.reload();
    await sees(UNREACHABLE);
    await relay.start();
    await sees(COMPUTER_OFF);
  });

  await step("it carries on by itself when the computer is back", async () => {
    await page.reload();
    await sees(COMPUTER_OFF);
    await stack.startBridge();
    await sees("echo pushed", ".command");
    await app.lacks(".banner");
    await tap("Deny");
    await app.idle();
  });

  await step("another computer behind the relay is added by its QR code", async () => {
    const other = await lab.joinedComputer();
    await page.goto(url);
    await tap("Settings");
    await tap("Add a computer");
    await showToCamera(page, (await other.json("pair")).webUrl);
    await tap("Scan the code");
    await sees("No DSH", ".computers");
    assert.deepEqual((await other.json("devices")).map(({ origin, online }) => [origin, online]), [[url, true]]);
    assert.match((await other.run("devices")).stdout, new RegExp(`Origin +${url}`));
  });

  await step("the link for the DeepPilot app pairs too, and its pin raises no warning", async () => {
    const phone = await browser.newPhone();
    const { link } = await stack.cli.json("pair");
    assert.match(link, /&f=sha256/);
    await phone.page.goto(url);
    await phone.page.getByLabel("Pairing link").fill(link.replace("&c=", "&c=x"));
    await phone.tap("Pair");
    await phone.sees("That code has expired");
    assert.doesNotMatch(await textOf(phone), /self-signed/);
    await phone.page.getByLabel("Pairing link").fill(link);
    await phone.tap("Pair");
    await phone.page.locator(".session").waitFor();
    assert.doesNotMatch(await textOf(phone), /self-signed/);
    // The same key with its self-signed certificate, which shows that this browser does check certificates.
    await assert.rejects(phone.page.goto(stack.bridge.url), /ERR_CERT_AUTHORITY_INVALID/);
  });

  await t.step({
    name: "Firefox pairs, gets a reply, and says that the computer is off",
    ignore: hasFailed || !FIREFOX,
    async fn() {
      await using firefox = await startEngine({ start: startFirefox }, { trustedRoot: pebble.root });
      await firefox.open((await stack.cli.json("pair")).webUrl);
      await firefox.sees("Scripted title");
      assert.equal(await firefox.run(async () => (await navigator.serviceWorker.ready).scope), `${url}/`);
      await firefox.open(`${url}/#s/${sessionId}`);
      await firefox.type("Message", "!say Fire\n!say fox");
      await firefox.tap("Send");
      await firefox.sees("Firefox");
      await stack.bridge.stop();
      await firefox.reload();
      await firefox.sees(COMPUTER_OFF);
      await assert.rejects(firefox.open(pebble.url), /CERT|ISSUER|SELF_SIGNED/);
    },
  });
}, CHROMIUM && CERTUTIL);
