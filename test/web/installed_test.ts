// What makes the web app feel installed: sharing into it, and the advice on installing.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { SCOPES } from "../../src/protocol/constants.ts";
import { ROOT } from "../../testkit/bridge/cli.ts";
import { startWebLab } from "../../testkit/bridge/web_stack.ts";
import { browserTest } from "../../testkit/browser/chromium.ts";
import { eventually } from "../../testkit/inbox.ts";

const IPHONE = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_4 like Mac OS X) AppleWebKit/605.1.15 Version/18.4 Safari/604.1";
const SCREENSHOT = {
  name: "截屏.png",
  mimeType: "image/png",
  buffer: readFileSync(join(ROOT, "src/web/static/icon-192.png")),
};

browserTest("the installed app", async (t) => {
  await using web = await startWebLab();
  const { lab, hop, app, app: { page, sees, tap } } = web;
  await page.evaluate(() => navigator.serviceWorker.ready);
  const { share_target: target } = await (await fetch(`${hop.url}/manifest.webmanifest`)).json();
  /** Posts what the system's share sheet would, by the manifest's description. */
  async function share(fields, files = []) {
    const { action, method, enctype, params } = target;
    const inputs = Object.keys(fields).map((name) => `<input name="${params[name]}" id="${name}">`).join("");
    const picker = `<input type="file" multiple name="${params.files[0].name}">`;
    await page.goto("about:blank");
    await page.setContent(
      `<form action="${hop.url}${action}" method="${method}" enctype="${enctype}">${inputs}${picker}<button>Go`,
    );
    for (const [name, value] of Object.entries(fields)) await page.locator(`#${name}`).fill(value);
    await page.locator("[type=file]").setInputFiles(files);
    await page.getByRole("button", { name: "Go" }).click();
  }

  await t.step(
    "text, a link and a screenshot join a draft on a tap, even with no signal, and are not sent",
    async () => {
      await tap(/Title of s1/);
      await app.box.fill("Look at this:");
      hop.goDown();
      await share({ title: "Bug 7", text: "It <b>fails</b> https://example.com/7", url: "https://example.com/7" }, [
        SCREENSHOT,
      ]);
      await sees("Open a session to add this");
      await app.inspect("shared-list");
      await page.reload();
      await tap(/Title of s1/);
      assert.equal(await app.box.inputValue(), "Look at this:");
      await app.inspect("shared-session");
      await app.settled();
      await app.button("Add").dblclick();
      await page.getByRole("img", { name: "截屏.png" }).waitFor();
      await app.lacks(".shared");
      assert.equal(await app.box.inputValue(), "Look at this:\n\nBug 7\nIt <b>fails</b> https://example.com/7");
      hop.isDown = false;
      await eventually(async () => !/"shared"/.test(await app.stored()));
      await page.reload();
      await sees("What should the agent do?");
      assert.deepEqual([await page.locator(".shared, .attached li").count(), lab.dsh.prompts], [1, []]);
    },
  );

  await t.step("a share that is too large, or a file that cannot be sent, names the cause", async () => {
    await share({}, Array(5).fill(SCREENSHOT));
    await sees("It can have four files");
    await tap("Discard");
    await share({}, [{ name: "paper.pdf", mimeType: "application/pdf", buffer: Buffer.from("%PDF-1.7") }]);
    await tap(/Title of s2/);
    await tap("Add");
    await sees("paper.pdf: only images and UTF-8 text");
    await sees("paper.pdf", ".shared");
    await tap("Discard");
  });

  await t.step("the settings say how to install, and an iPhone is told before and after it pairs", async () => {
    await tap("Back");
    await tap("Settings");
    await sees("choose Install or Add to Home Screen");
    await page.evaluate(() => {
      const prompt = () => Promise.resolve(globalThis.wasPrompted = true);
      dispatchEvent(Object.assign(new Event("beforeinstallprompt"), { prompt }));
    });
    await tap("Install the app");
    assert(await page.evaluate(() => globalThis.wasPrompted));

    const iphone = await web.browser.newPhone({ userAgent: IPHONE });
    await iphone.page.goto(hop.url);
    await iphone.sees("Tap Share, then Add to Home Screen");
    await iphone.inspect("install-ios");
    await iphone.page.goto(hop.link(await lab.admin.invite(SCOPES)));
    await iphone.sees("Tap Share, then Add to Home Screen", ".home");
    await iphone.tap("Close");
    await iphone.page.reload();
    await iphone.sees("Title of s1");
    assert.equal(await iphone.page.locator(".note").count(), 0);
  });
});
