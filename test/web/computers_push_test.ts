// Notifications from two computers, each with its own VAPID key, push service and service worker.
import assert from "node:assert/strict";
import { startOtherLab, startWebLab } from "../../testkit/bridge/web_stack.ts";
import { webPushTo } from "../../testkit/bridge/push_lab.ts";
import { browserTest } from "../../testkit/browser/chromium.ts";
import { subscribeTo } from "../../testkit/browser/push_subscription.ts";
import { toolCall } from "../../testkit/dsh/log_events.ts";
import { eventually } from "../../testkit/inbox.ts";
import { startWebPushService } from "../../testkit/push/web_push.ts";

/** Runs in a worker. Gives it a push, and resolves to what it shows and to the badge that it sets. */
async function receive(payload) {
  const result = {};
  navigator.setAppBadge = (badge) => void (result.badge = badge);
  const show = ServiceWorkerRegistration.prototype.showNotification.bind(registration);
  registration.showNotification = (title, options) => show(result.title = title, options);
  const event = new PushEvent("push", { data: JSON.stringify(payload) });
  await new Promise((resolve) => dispatchEvent(Object.assign(event, { waitUntil: resolve })));
  return result;
}

/** Runs in a worker. Only a real tap may bring a window to the front, or keep the worker alive. */
async function tapNotification() {
  const [notification] = await registration.getNotifications();
  WindowClient.prototype.focus = ExtendableEvent.prototype.waitUntil = () => {};
  dispatchEvent(new NotificationEvent("notificationclick", { notification }));
}

browserTest("each computer's notification names it, counts on the badge, and opens its session", async () => {
  using own = await startWebPushService();
  using added = await startWebPushService();
  await using web = await startWebLab({ name: "laptop", push: webPushTo(own) }, { permissions: ["notifications"] });
  await using desk = await startOtherLab({ name: "desk", push: webPushTo(added) });
  const { app, app: { page } } = web;
  const labs = [web.lab, desk.lab];
  const deviceOn = async ({ admin }) => (await admin.devices())[0];
  const openDeskSettings = async () => {
    await app.tap("Settings");
    // The list has a button of that name too, which would be found while the sheet's script still loads.
    await app.press(page.getByRole("dialog").getByRole("button", { name: /desk/ }));
  };
  await page.addInitScript(subscribeTo, { ...own.subscription, added: added.subscription });
  await page.addInitScript(() => navigator.setAppBadge = (count) => Promise.resolve(globalThis.badge = count));
  await page.reload();
  await app.tap("Settings");
  await app.press(page.getByRole("switch", { name: "Notifications" }));
  await page.getByRole("switch", { name: "Notifications", checked: true }).waitFor();
  await app.tap("Close");

  await app.addComputer(await desk.link());
  await eventually(async () => (await deviceOn(desk.lab))?.push.alert === "web");
  await openDeskSettings();
  await page.getByRole("switch", { name: "Notifications", checked: true }).waitFor();
  await app.tap("Close");
  await app.setHidden(true);
  for (const lab of labs) await eventually(async () => !(await deviceOn(lab)).online);

  for (const [{ dsh }, command] of [[web.lab, "make test"], [desk.lab, "rm -r build"]]) {
    dsh.log("s1", toolCall("c", command));
    dsh.askApproval("s1", "a", "c");
  }
  const pushes = [await own.next(), await added.next()];
  assert.notEqual(pushes[0].key, pushes[1].key);
  const workers = ["/sw.js", "/push.js"].map((path) =>
    page.context().serviceWorkers().find((worker) => worker.url().endsWith(path))
  );
  assert.deepEqual(
    [await workers[0].evaluate(receive, pushes[0].payload), await workers[1].evaluate(receive, pushes[1].payload)],
    [{ title: "🔵 laptop · Approval needed", badge: 1 }, { title: "🟢 desk · Approval needed", badge: 2 }],
  );

  await workers[1].evaluate(tapNotification);
  await app.setHidden(false);
  await app.sees("rm -r build", ".command");
  await workers[0].evaluate(tapNotification);
  await app.sees("make test", ".command");
  await app.tap("Deny");
  await eventually(() => page.evaluate(() => globalThis.badge === 1));

  await page.goto(web.hop.url);
  await openDeskSettings();
  await app.tap("Remove this computer");
  const reloaded = page.waitForEvent("load");
  await app.tap("Remove this computer");
  await reloaded;
  await eventually(() => page.evaluate(() => globalThis.badge === 0));
  const scopes = await page.evaluate(async () =>
    (await navigator.serviceWorker.getRegistrations()).map((it) => it.scope)
  );
  assert.deepEqual(scopes, [`${web.hop.url}/`]);
});
