// The push registrations in ./formats are not only read, but still get their pushes.
import assert from "node:assert/strict";
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { parseRecord } from "../../src/store/records.ts";
import { Store } from "../../src/store/store.ts";
import { tempDir } from "../../testkit/bridge/cli.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { startPushLab, webPushTo } from "../../testkit/bridge/push_lab.ts";
import { startWebPushService } from "../../testkit/push/web_push.ts";
import facts from "./formats/1/facts.json" with { type: "json" };
import webPush from "./formats/1/web_push.json" with { type: "json" };
import { call } from "../../testkit/v2/phone.ts";
import addedComputer from "./formats/added_computer.json" with { type: "json" };
import liveActivity from "./formats/live_activity.json" with { type: "json" };

const SCOPES = ["notifications.register", "sessions.read", "interactions.respond"];

async function restartWith(lab, ...writes) {
  for (const { kind, value } of writes) assert.deepEqual(parseRecord(kind, value), value);
  await lab.stop();
  const store = await Store.open(lab.dataDir);
  await store.commit(...writes).finally(() => store.close());
  await lab.start();
}

Deno.test("the iOS app's tokens of format 1 get alerts with sound, but for the muted kind, and widget pushes", async () => {
  using dir = tempDir();
  copyFileSync(join(import.meta.dirname, "formats/1/bridge.db"), join(dir.path, "bridge.db"));
  await using lab = await startPushLab({ dataDir: dir.path });
  await lab.admin.setScopes({ id: facts.devices[0].deviceId, scopes: SCOPES });
  await lab.admin.setPaused(false);
  lab.finish("s1");
  lab.dsh.askApproval("s1", "a1");
  await lab.callsAfter(1000);
  assert.deepEqual(lab.apple.calls.map(({ token, body }) => [token, body.kind, body.aps.sound]), [
    [facts.tokens.alert.token, "approval.required", "default"],
    [facts.tokens.widget.token, undefined, undefined],
  ]);
});

Deno.test("a browser's subscription of format 1 gets a push with sound, under the key that it was made for", async () => {
  using service = await startWebPushService();
  await using lab = await startLab({ push: webPushTo(service) });
  // Only the stand-in's address and keys let the test read the push.
  const { endpoint: token, keys } = service.subscription;
  const device = {
    ...webPush.device,
    scopes: SCOPES,
    tokens: { alert: { ...webPush.device.tokens.alert, token, keys } },
  };
  await restartWith(lab, { kind: "vapid", value: webPush.vapid }, { kind: "device", id: "browser", value: device });
  lab.dsh.askApproval("s1", "a1");
  const { key, payload } = await service.next();
  assert.deepEqual([key, payload.notificationId, payload.notification.silent], [webPush.webPushKey, "apr-a1", false]);
});

Deno.test("a stored device from another computer's web app is let in from there, and its pushes link there", async () => {
  using service = await startWebPushService();
  await using lab = await startLab({ push: webPushTo(service) });
  const { endpoint: token, keys } = service.subscription;
  const { origin, appUrl, computerId } = addedComputer;
  const alert = { ...webPush.device.tokens.alert, token, keys, appUrl, computerId };
  const value = { ...webPush.device, scopes: SCOPES, origin, tokens: { alert } };
  await restartWith(lab, { kind: "device", id: "browser", value });
  assert.equal((await call(`${lab.url}/phone/health`, { headers: { origin } })).status, 200);
  lab.dsh.askApproval("s1", "a1");
  assert.equal((await service.next()).payload.notification.navigate, `${appUrl}/#@${computerId}/s/s1`);
});

Deno.test("a stored Live Activity gets the end that its newest token has not had", async () => {
  await using lab = await startPushLab();
  const { token, activity, pushPreferences } = liveActivity;
  const device = { ...webPush.device, scopes: SCOPES, tokens: { liveActivity: token }, pushPreferences };
  await restartWith(lab, { kind: "device", id: "phone", value: device }, {
    kind: "liveActivity",
    id: "phone",
    value: activity,
  });
  assert.equal(await lab.callsAfter(15_000), 1);
  const [{ token: sentTo, body: { aps } }] = lab.apple.calls;
  assert.deepEqual([sentTo, aps.event, aps["content-state"]], [token.token, "end", activity.end]);
});
