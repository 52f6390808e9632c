import assert from "node:assert/strict";
import { translatedNotice } from "../../src/web/text/notices.ts";
import { startWebLab } from "../../testkit/bridge/web_stack.ts";
import { browserTest } from "../../testkit/browser/chromium.ts";

const NAME = "<b>Pixel</b>" + "W".repeat(50);

browserTest("another device's pairing is shown on every screen until it is closed, in both languages", async () => {
  await using web = await startWebLab();
  const { lab, app } = web;
  const chinese = await web.browser.newPhone({ locale: "zh-CN" });
  await chinese.page.goto(web.hop.link(await lab.admin.invite(["sessions.read"])));
  await chinese.page.locator(".session").first().waitFor();
  await app.sees(/^A new device was paired with this computer: /);
  await app.press(app.page.locator(".session").first());
  await app.box.waitFor();
  await app.inspect("paired-en");
  await app.tap("Close");
  await app.lacks(".paired");

  await lab.unpairedPhone(NAME).pair(await lab.code());
  await chinese.sees(`有新设备与这台电脑配对：${NAME}`);
  assert.equal((await chinese.texts(".paired")).length, 1);
  await chinese.inspect("paired-zh");
});

Deno.test("a pairing's push without a preview is translated too", () => {
  const notice = { title: "New device paired", body: "A new device was paired with this computer." };
  assert.deepEqual(translatedNotice(notice, "zh"), { title: "新设备已配对", body: "有新设备与这台电脑配对。" });
});
