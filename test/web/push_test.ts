import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { tempDir } from "../../testkit/bridge/cli.ts";
import { startWebStack } from "../../testkit/bridge/web_stack.ts";
import { browserTest } from "../../testkit/browser/chromium.ts";
import { subscribeTo } from "../../testkit/browser/push_subscription.ts";
import { eventually } from "../../testkit/inbox.ts";
import { startWebPushService } from "../../testkit/push/web_push.ts";

browserTest("an approval reaches an app in the background by Web Push, and a tap opens its session", async () => {
  using dir = tempDir();
  using service = await startWebPushService();
  writeFileSync(join(dir.path, "ca.pem"), service.cert);
  const bridgeEnv = { DENO_CERT: join(dir.path, "ca.pem") };
  await using web = await startWebStack({ bridgeEnv, bridgeFlags: ["--web-push-url", service.url] });
  const { stack } = web;
  const app = await web.pairedApp(undefined, { permissions: ["notifications"], locale: "zh-CN" });
  const { page } = app;
  await page.addInitScript(subscribeTo, service.subscription);
  await page.reload();
  const device = async () => (await stack.cli.json("devices"))[1];

  await app.tap("设置");
  const mainSwitch = (state) => page.getByRole("switch", { name: "通知", ...state });
  await app.press(mainSwitch());
  await mainSwitch({ checked: true }).waitFor();
  await page.reload();
  await app.tap("设置");
  await mainSwitch({ checked: true }).waitFor();
  await app.tap("关闭");
  await app.setHidden(true);
  await eventually(async () => !(await device()).online);

  const sessionId = await stack.session();
  await stack.prompt(sessionId, "!approve echo pushed");
  const { payload, key } = await service.next();
  assert.partialDeepStrictEqual(payload.notification, {
    title: "Approval needed",
    body: "bash: echo pushed",
    navigate: `${web.hop.url}/#s/${sessionId}`,
  });
  assert.equal(
    key,
    await page.evaluate(() =>
      Uint8Array.fromBase64(localStorage.vapid).toBase64({ alphabet: "base64url", omitPadding: true })
    ),
  );

  const tools = await page.context().newCDPSession(page);
  const registered = new Promise((resolve) =>
    tools.on("ServiceWorker.workerRegistrationUpdated", ({ registrations: [it] }) => it && resolve(it))
  );
  await tools.send("ServiceWorker.enable");
  const { registrationId } = await registered;
  const [worker] = page.context().serviceWorkers();
  // Asking for the list while one is being shown can make Chromium drop it, so the call is watched instead.
  await worker.evaluate(() => {
    const show = registration.showNotification.bind(registration);
    globalThis.shown = new Promise((resolve) => globalThis.onShown = resolve);
    registration.showNotification = (...args) => show(...args).then(() => globalThis.onShown());
  });
  const deliver = () =>
    tools.send("ServiceWorker.deliverPushMessage", {
      origin: web.hop.url,
      registrationId,
      data: JSON.stringify(payload),
    });
  await deliver();
  const shown = await worker.evaluate(async () => {
    await globalThis.shown;
    const [notification] = await registration.getNotifications();
    // Only a real tap may bring a window to the front, or keep the worker alive.
    WindowClient.prototype.focus = ExtendableEvent.prototype.waitUntil = () => {};
    dispatchEvent(new NotificationEvent("notificationclick", { notification }));
    return [notification.title, notification.body];
  });
  assert.deepEqual(shown, ["需要批准", "bash: echo pushed"]);
  await app.setHidden(false);
  await app.sees("echo pushed", ".command");
  await app.inspect("approval-zh");

  const shownCount = () => worker.evaluate(async () => (await registration.getNotifications()).length);
  await worker.evaluate(() => void (globalThis.shown = new Promise((resolve) => globalThis.onShown = resolve)));
  await deliver();
  await worker.evaluate(() => globalThis.shown);
  assert.equal(await shownCount(), 1);
  const { requestId } = await stack.socket.next("s2c.pending.approval");
  await stack.socket.ask("c2s.approval.respond", { requestId, decision: "deny" });
  await eventually(async () => await shownCount() === 0);

  await app.tap("返回");
  web.hop.goDown();
  await page.reload();
  await app.tap("设置");
  await mainSwitch({ checked: true, disabled: true }).waitFor();
  await app.sees("连上 bridge 后才能开启或关闭通知");
  web.hop.isDown = false;
  await app.press(mainSwitch());
  await eventually(async () => (await device()).push.alert === null);
});
