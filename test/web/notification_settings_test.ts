// The choices for notifications, from a tap in the settings to the notification that the service worker shows.
import assert from "node:assert/strict";
import { PushRelay } from "../../src/push/push_relay.ts";
import { NO_PROVIDER } from "../../testkit/bridge/cli.ts";
import { startWebLab } from "../../testkit/bridge/web_stack.ts";
import { browserTest } from "../../testkit/browser/chromium.ts";
import { subscribeTo } from "../../testkit/browser/push_subscription.ts";
import { turnEnd, turnStart } from "../../testkit/dsh/log_events.ts";
import { eventually } from "../../testkit/inbox.ts";
import { startWebPushService } from "../../testkit/push/web_push.ts";

/** Runs in the page. `localStorage.zone` replaces the zone that the browser reports. */
function fakeZone() {
  const { resolvedOptions } = Intl.DateTimeFormat.prototype;
  Intl.DateTimeFormat.prototype.resolvedOptions = function () {
    return { ...resolvedOptions.call(this), timeZone: localStorage.zone ?? "Europe/Berlin" };
  };
}

/**
 * Runs in the worker. Gives it a push as Chromium or as Safari does, and resolves to what it shows once the event is
 * over. Safari's event has no `data`, and its `showNotification` never settles.
 */
async function handle([payload, isSafari]) {
  let shown, finished;
  registration.showNotification = (title, options) => {
    shown = { title, ...options };
    return isSafari ? new Promise(() => {}) : Promise.resolve();
  };
  const event = new PushEvent("push", isSafari ? {} : { data: JSON.stringify(payload) });
  Object.defineProperty(event, "notification", { value: isSafari ? payload.notification : undefined });
  event.waitUntil = (work) => finished = work;
  dispatchEvent(event);
  await finished;
  return shown;
}

browserTest("the choices for notifications", async (t) => {
  using service = await startWebPushService();
  const web = { testUrl: new URL(service.url), caCerts: [service.cert] };
  let store;
  const provider = (given) => PushRelay.load({ store: store = given, url: new URL(NO_PROVIDER) });
  await using rig = await startWebLab({ push: { preview: true, web, provider } }, { permissions: ["notifications"] });
  const { lab, hop, app } = rig;
  const { page } = app;
  const toggle = (name) => page.getByRole("switch", { name, exact: true });
  const states = () => page.getByRole("switch").evaluateAll((all) => all.map(({ checked }) => +checked).join(""));
  const [{ deviceId }] = await lab.admin.devices();
  /** Waits until the bridge has stored these switches and preferences. */
  const bridgeHas = (muted, soundEnabled, quietHours) =>
    eventually(async () => {
      const { tokens, pushPreferences } = (await store.list("device")).get(deviceId);
      return JSON.stringify([tokens?.alert?.muted, pushPreferences]) ===
        JSON.stringify([muted, { soundEnabled, quietHours }]);
    });
  const night = { enabled: true, startMinutes: 1320, endMinutes: 420, timeZone: "Europe/Berlin" };
  async function reload() {
    await page.reload();
    await app.tap(/^(Settings|设置)$/);
    await page.getByRole("switch").nth(7).waitFor();
  }

  await t.step("a subscription from before there were choices stays on, with everything ringing", async () => {
    const { webPushKey } = (await lab.connect()).welcome;
    await page.context().addInitScript(subscribeTo, service.subscription);
    await page.context().addInitScript(fakeZone);
    await page.evaluate(
      (key) => localStorage.vapid = Uint8Array.fromBase64(key, { alphabet: "base64url" }).toBase64(),
      webPushKey,
    );
    await reload();
    assert.equal(await states(), "11111110");
    await bridgeHas([], true);
  });

  await t.step("a double tap flips a switch once, and turns and goals have a switch each", async () => {
    await app.settled();
    const { x, y, width, height } = await toggle("Finished turns").boundingBox();
    const now = Date.now();
    for (const ms of [now, now + 150]) await app.tapAt({ x: x + width / 2, y: y + height / 2 }, ms);
    await bridgeHas(["turn.completed"], true);
    assert.equal(await states(), "11101110");
  });

  await t.step("quiet hours are in the browser's zone, and a cleared time changes nothing", async () => {
    await app.press(toggle("Quiet hours"));
    await bridgeHas(["turn.completed"], true, night);
    const until = page.getByLabel("Until");
    await until.fill("06:30");
    await until.fill("");
    await until.blur();
    assert.equal(await until.inputValue(), "06:30");
    await bridgeHas(["turn.completed"], true, { ...night, endMinutes: 390 });
    await app.sees("Approvals, questions and errors always ring");
    await app.inspect("notification-settings");
  });

  await t.step("a new zone reaches the bridge, and one that it does not know costs only the quiet hours", async () => {
    for (const timeZone of ["Asia/Shanghai", "Etc/Unknown"]) {
      await page.evaluate((zone) => localStorage.zone = zone, timeZone);
      await app.setHidden(false);
      const isKnown = timeZone !== "Etc/Unknown";
      await bridgeHas(["turn.completed"], true, isKnown ? { ...night, endMinutes: 390, timeZone } : undefined);
    }
    await app.sees("does not know the time zone Etc/Unknown");
  });

  await t.step("a change without signal says so, outlasts a reload, and is sent when the signal is back", async () => {
    hop.goDown();
    for (const name of ["Quiet hours", "Sound", "Finished turns", "Errors"]) await app.press(toggle(name));
    await page.evaluate(() => localStorage.language = "zh");
    await reload();
    assert.equal(await states(), "11111000");
    await app.sees("尚未生效");
    await app.inspect("notification-settings-unsent-zh");
    hop.isDown = false;
    await page.evaluate(() => dispatchEvent(new Event("online")));
    await bridgeHas(["session.error"], false);
    await app.lacks(".unsent");
  });

  await t.step("the worker shows a finished turn silently and an approval with sound, in Safari too", async () => {
    await app.setHidden(true);
    await eventually(async () => !(await lab.admin.devices())[0].online);
    lab.dsh.log("s2", turnStart(), turnEnd({ kind: "error", error: { message: "Muted" } }));
    lab.dsh.log("s1", turnStart(), turnEnd());
    const { payload: finished } = await service.next();
    lab.dsh.askApproval("s1", "a1");
    const { payload: approval } = await service.next();
    const [worker] = page.context().serviceWorkers();
    for (const isSafari of [false, true]) {
      for (const [payload, title, silent] of [[finished, "已完成：Title of s1", true], [approval, "需要批准", false]]) {
        const { tag, navigate } = payload.notification;
        const shown = await worker.evaluate(handle, [payload, isSafari]);
        assert.partialDeepStrictEqual(shown, { title, silent, tag, ...isSafari && { navigate } });
      }
    }
    // A push from an earlier release can still be on its way.
    const { title, body, navigate } = approval.notification;
    const shown = await worker.evaluate(handle, [{ ...approval, notification: { title, body, navigate } }, false]);
    assert.partialDeepStrictEqual(shown, { title: "需要批准", tag: "apr-a1", data: { isAsk: true } });
  });
});
