// Whenever the app cannot reach DSH, it shows a message for that cause, and a way to recover.
import assert from "node:assert/strict";
import { SCOPES } from "../../src/protocol/constants.ts";
import { systemClock } from "../../src/runtime/clock.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { startWebLab } from "../../testkit/bridge/web_stack.ts";
import { showToCamera } from "../../testkit/browser/camera.ts";
import { browserTest } from "../../testkit/browser/chromium.ts";
import { eventually } from "../../testkit/inbox.ts";

browserTest("the app says what keeps it out, and gets back in", async (t) => {
  await using web = await startWebLab();
  const { lab, hop, app, app: { page, sees, tap } } = web;
  const wake = () => page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
  async function paste(text) {
    await page.getByLabel("Pairing link").fill(text);
    await tap("Pair");
  }
  assert.equal(page.url(), `${hop.url}/`);

  await t.step("the bridge is out of reach, even as the app is opened", async () => {
    await page.evaluate(() => navigator.serviceWorker.ready);
    hop.goDown();
    await page.reload();
    await sees("Cannot reach the bridge");
    await app.inspect("unreachable");
    hop.isDown = false;
    await sees("Title of s1");
    await app.lacks(".banner");
  });

  await t.step("DSH is down", async () => {
    await lab.dshDown();
    await wake();
    await sees("DSH is not running");
    await app.inspect("dsh-down");
    lab.dsh.isUp = true;
    await app.lacks(".banner");
  });

  await t.step("connections are paused", async () => {
    await lab.admin.setPaused(true);
    await sees("Connections are paused");
    await lab.admin.setPaused(false);
    await app.lacks(".banner");
  });

  await t.step("its scopes are narrowed", async () => {
    const [{ deviceId: id }] = await lab.admin.devices();
    await lab.admin.setScopes({ id, scopes: ["sessions.read"] });
    await app.button("New session").waitFor({ state: "detached" });
    await tap(/Title of s1/);
    await sees("This device may not send prompts.");
    await tap("Back");
  });

  await t.step("it is revoked, and pairs again by a link as a terminal wrapped it", async () => {
    await lab.admin.revoke((await lab.admin.devices())[0].deviceId);
    await sees("This device is no longer paired");
    await app.inspect("revoked");
    await tap("Pair again");
    const { link, code } = await lab.admin.invite(SCOPES);
    await paste("hello");
    await sees("That is not a pairing link");
    await paste(link.replace(code, "spent"));
    await sees("That code has expired");
    await app.inspect("bad-code");
    await paste(`Paste this link:\n${link.replace(/.{60}/g, "$&\n")}\n`);
    await sees("Title of s1");
    assert.equal((await lab.admin.devices()).length, 1);
  });

  await t.step("another bridge answers, and is paired with by the camera", async () => {
    await using other = web.target = await startLab({ webApp: web.webApp, clock: systemClock });
    hop.cut();
    await sees("This is not the bridge you paired with");
    await app.inspect("wrong-host");
    await tap("Pair again");
    await paste((await lab.admin.invite(SCOPES)).webUrl);
    await sees("That link is for another bridge");
    await showToCamera(page, "WIFI:S:Home;;");
    await tap("Scan the code");
    await sees("That is not a pairing code");
    await showToCamera(page, (await other.admin.invite(SCOPES)).webUrl);
    await sees("Title of s1");
    assert.equal((await other.admin.devices()).length, 1);
    await eventually(() => page.evaluate(() => !camera.active));
  });

  await t.step("its certificate is self-signed", async () => {
    const phone = await web.browser.newPhone({ ignoreHTTPSErrors: true });
    await phone.page.goto((await lab.admin.invite(SCOPES)).webUrl);
    await phone.sees("Title of s1");
    await phone.sees(/self-signed certificate.*--public-url/);
    await phone.inspect("self-signed");
    await phone.tap("Settings");
    await phone.sees("self-signed certificate", "dialog");
    assert(await phone.page.getByRole("switch").isDisabled());
  });
});
