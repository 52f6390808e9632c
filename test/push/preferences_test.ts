// A device's sound switch and quiet hours, and the notification of a completed goal.
import assert from "node:assert/strict";
import { isQuietAt } from "../../src/push/preferences.ts";
import { HOUR, MINUTE, SECOND } from "../../src/runtime/clock.ts";
import { newToken, startPushLab } from "../../testkit/bridge/push_lab.ts";
import { turnEnd, turnStart } from "../../testkit/dsh/log_events.ts";
import { refusal } from "../../testkit/push/apns.ts";
import { ENROLL_KEY } from "../../testkit/push/push_relay.ts";

const URGENT = ["approval.required", "question.asked", "session.error"];
const GOOD_NEWS = ["goal.completed", "turn.completed"];

const quiet = (startHour, endHour, timeZone = "UTC", enabled = true) => ({
  soundEnabled: true,
  quietHours: { enabled, startMinutes: startHour * 60, endMinutes: endHour * 60, timeZone },
});

function completeGoal({ dsh }, sessionId = "s1") {
  dsh.changeGoal(sessionId, { action: "create", request: { objective: "Ship it" } });
  return dsh.changeGoal(sessionId, { action: "complete" });
}

/** Resolves to the calls that the provider gets for one notice of each category. */
async function playEveryCategory(lab) {
  const [before, askIds] = [await lab.callsAfter(), [crypto.randomUUID(), crypto.randomUUID()]];
  lab.dsh.now = lab.clock.now;
  lab.dsh.askApproval("s1", askIds[0]);
  lab.dsh.askQuestion("s1", askIds[1]);
  completeGoal(lab);
  lab.finish("s1");
  lab.dsh.log("s2", turnStart(), turnEnd({ kind: "error", error: { message: "It broke" } }));
  await lab.callsAfter();
  for (const id of askIds) lab.dsh.settle(id);
  return (lab.apple ?? lab.relay).calls.slice(before);
}

const kindsIn = (calls) => calls.map(({ body }) => body.kind ?? body.notification.category).sort();

Deno.test("quiet hours have their start and not their end, wrap midnight, and follow the zone's summer time", () => {
  const cases = [
    [quiet(22, 7, "Asia/Shanghai"), ["01-01T14:00", "01-01T16:00", "01-01T22:59"], ["01-01T13:59", "01-01T23:00"]],
    [quiet(0, 1), ["01-01T00:00", "01-01T00:59"], ["01-01T01:00", "01-01T12:00", "01-01T23:59"]],
    [quiet(9, 10, "Europe/Berlin"), ["01-01T08:00", "07-01T07:00"], ["01-01T07:00", "07-01T08:00"]],
    [quiet(9, 10, "Asia/Kathmandu"), ["01-01T03:15"], ["01-01T03:14"]],
    // The night in which Berlin's clocks skip from 02:00 to 03:00 is an hour shorter, and has no 02:30.
    [quiet(22, 7, "Europe/Berlin"), ["03-30T21:00", "03-31T01:00", "03-31T04:59"], ["03-30T20:59", "03-31T05:00"]],
    [quiet(2.5, 4, "Europe/Berlin"), ["03-31T01:00", "03-31T01:59"], ["03-31T00:59", "03-31T02:00"]],
    // The night in which they go back from 03:00 to 02:00 is an hour longer, and has 02:30 twice.
    [quiet(22, 7, "Europe/Berlin"), ["10-26T20:00", "10-27T01:00", "10-27T05:59"], ["10-26T19:59", "10-27T06:00"]],
    [quiet(23, 2.5, "Europe/Berlin"), ["10-27T00:29", "10-27T01:29"], ["10-27T00:30", "10-27T00:59", "10-27T01:30"]],
    [quiet(5, 5), ["01-01T04:59", "01-01T05:00", "01-01T17:00"], []],
    [quiet(5, 5, "UTC", false), [], ["01-01T05:00"]],
    // Android has these old names, and a registration takes them.
    [quiet(9, 10, "PST"), ["01-01T17:00"], ["01-01T09:00"]],
    [quiet(9, 10, "SystemV/AST4"), ["01-01T13:00"], ["01-01T09:00"]],
  ];
  for (const [preferences, quietTimes, loudTimes] of cases) {
    const found = [...quietTimes, ...loudTimes].filter((time) => isQuietAt(Date.parse(`2030-${time}Z`), preferences));
    assert.deepEqual(found, quietTimes, JSON.stringify(preferences));
  }
});

Deno.test("a completed goal is pushed with its objective, is not time-sensitive, and has its own switch", async () => {
  await using lab = await startPushLab();
  const phone = await lab.offlinePhone({ categories: { "turn.completed": false, "goal.completed": true } });
  await lab.offlinePhone({ categories: { "goal.completed": false } });
  // An older app has one switch for all that has finished.
  await lab.offlinePhone({ categories: { "turn.completed": false } });
  const { id } = completeGoal(lab);
  assert.equal(await lab.callsAfter(), 1);
  const [{ token, body: { aps, kind, notificationId } }] = lab.apple.calls;
  assert.deepEqual([token, kind, notificationId], [phone.token, "goal.completed", `goal-${id}:s1`]);
  assert.deepEqual(aps.alert, { title: "Goal complete: Title of s1", body: "Ship it" });
  assert.deepEqual([aps.sound, aps["interruption-level"]], ["default", undefined]);
});

for (const viaRelay of [false, true]) {
  const [provider, fields] = viaRelay ? ["the push relay", { enrollKey: ENROLL_KEY }] : ["APNs", {}];
  const isSilent = ({ body }) => viaRelay ? body.notification.soundEnabled === false : !body.aps.sound;

  Deno.test(`${provider}: sound off silences only good news, and outlasts a new token and a restart`, async () => {
    await using lab = await startPushLab({ viaRelay, preview: false });
    const phone = await lab.onlinePhone({ ...fields, preferences: { soundEnabled: false } });
    await phone.socket.ask("c2s.push.register", { deviceToken: newToken() });
    const widget = { deviceToken: newToken(), preferences: { soundEnabled: true } };
    await phone.socket.ask("c2s.widget.push.register", widget);
    await lab.restart();
    const calls = await playEveryCategory(lab);
    assert.deepEqual([kindsIn(calls.filter(isSilent)), kindsIn(calls.filter((call) => !isSilent(call)))], [
      GOOD_NEWS,
      URGENT,
    ]);
    assert.doesNotMatch(JSON.stringify(calls.map(({ body }) => body)), /Ship it/);
  });

  Deno.test(`${provider}: quiet hours across midnight drop good news for good, and nothing else`, async () => {
    await using lab = await startPushLab({ viaRelay });
    await lab.offlinePhone({ ...fields, preferences: quiet(23, 1) });
    await lab.restart();
    const calls = await playEveryCategory(lab);
    assert.deepEqual([kindsIn(calls), calls.filter(isSilent)], [URGENT, []]);
    assert.equal(await lab.callsAfter(), await lab.callsAfter(HOUR));
    assert.deepEqual(kindsIn(await playEveryCategory(lab)), [...URGENT, ...GOOD_NEWS].sort());
  });
}

Deno.test("quiet hours are each device's own, and are judged again when a push is retried", async () => {
  await using lab = await startPushLab();
  const [sleeper, other] = [await lab.offlinePhone({ preferences: quiet(1, 7) }), await lab.offlinePhone()];
  lab.clock.tick(HOUR - SECOND / 2);
  lab.apple.script.push(refusal(500, "InternalServerError"));
  lab.finish("s1");
  await lab.callsAfter(20 * MINUTE);
  assert.deepEqual(lab.apple.calls.map(({ token }) => token).sort(), [sleeper.token, other.token].sort());
  assert.equal(lab.apple.calls[0].token, sleeper.token);
});
