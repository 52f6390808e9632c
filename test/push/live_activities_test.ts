// Live Activities, from the registration to the last push. The stand-ins fail a test in which a push breaks a rule.
import assert from "node:assert/strict";
import { activityEventOf } from "../../src/push/live_activity_state.ts";
import { HOUR, SECOND } from "../../src/runtime/clock.ts";
import { Store } from "../../src/store/store.ts";
import { newToken, startPushLab } from "../../testkit/bridge/push_lab.ts";
import { goalRound, toolCall, toolResult, turnEnd, turnStart } from "../../testkit/dsh/log_events.ts";
import { APPLE, refusal } from "../../testkit/push/apns.ts";
import { activityFault } from "../../testkit/push/live_activity.ts";
import { ENROLL_KEY } from "../../testkit/push/push_relay.ts";

const REGISTER = "c2s.liveActivity.register";
const UNREGISTER = "c2s.liveActivity.unregister";
const todos = (...statuses) => statuses.map((status, index) => ({ content: `Step ${index + 1}`, status }));
const RUNNING = { title: "Title of s1", task: "Step 2", done: 1, total: 3, phase: "running" };
const GONE = { title: "", task: "", done: 0, total: 0, phase: "unavailable" };

/** A lab in which s1 is in the middle of a todo list, and a phone that has not registered yet. */
async function working(options) {
  const lab = await startPushLab(options);
  const server = lab.apple ?? lab.relay;
  const phone = await lab.pairPhone();
  const registration = { activityId: "act1", sessionId: "s1", deviceToken: newToken(), environment: "production" };
  lab.dsh.now = lab.clock.now;
  lab.dsh.sessions[0].running = true;
  lab.dsh.log("s1", turnStart());
  lab.dsh.project("s1", { todos: todos("completed", "in_progress", "pending") });
  return Object.assign(lab, {
    phone,
    registration,
    /** Sends one request on a connection of its own. Resolves to the reply, or to the code of a refusal. */
    async request(type, payload) {
      const socket = await phone.connect();
      const { payload: reply } = await socket.request(type, payload);
      await socket.drop();
      return reply.code ?? reply;
    },
    register: (fields) => lab.request(REGISTER, { ...registration, enrollKey: ENROLL_KEY, ...fields }),
    /** Lets time pass a second at a time. Resolves to the pushes to activities, each with the second in which it came. */
    async pushesIn(seconds) {
      const pushes = [];
      for (let second = 1; second <= seconds; second++) {
        const before = await lab.callsAfter();
        await lab.callsAfter(SECOND);
        for (const { token, body: { aps, notification, deviceToken } } of server.calls.slice(before)) {
          const state = aps?.["content-state"] ?? notification?.contentState;
          if (state) pushes.push({ second, event: (aps ?? notification).event, state, token: token ?? deviceToken });
        }
      }
      return pushes;
    },
    /** The same in short, such as "15 update running". */
    phasesIn: async (seconds) =>
      (await lab.pushesIn(seconds)).map(({ second, event, state }) => `${second} ${event} ${state.phase}`),
    /** Stops the bridge to read what is stored of the phone's activity. */
    async stored() {
      await lab.stop();
      const store = await Store.open(lab.dataDir);
      const [devices, activities] = [await store.list("device"), await store.list("liveActivity")];
      await store.close();
      await lab.start();
      return [devices.get(phone.id).tokens?.liveActivity, activities.get(phone.id)].filter(Boolean);
    },
  });
}

/** The same with an activity that has just had its first push. With `hasGoal`, it follows a goal. */
async function active({ hasGoal, ...options } = {}) {
  const lab = await working(options);
  lab.goal = hasGoal && lab.dsh.changeGoal("s1", { action: "create", request: { objective: "Ship it" } });
  assert.deepEqual(await lab.register({ goalId: lab.goal?.id }), { enabled: true });
  assert.deepEqual(await lab.phasesIn(1), ["1 update running"]);
  return lab;
}

Deno.test("the stand-ins refuse what the spec says that the push relay refuses", () => {
  const faultOf = (fields, state) =>
    activityFault({ event: "update", timestamp: 100, contentState: { ...RUNNING, ...state }, ...fields }, 100_000);
  assert.equal(faultOf(), undefined);
  const wrong = [
    [{ timestamp: 100_000 }],
    [{ timestamp: 40 }],
    [{ event: "end" }],
    [{ sessionId: "s1" }],
    [{}, { phase: "ended" }],
    [{}, { sessionId: "s1" }],
    [{}, { task: undefined }],
    [{}, { title: "x".repeat(101) }],
    [{}, { done: 4 }],
    [{}, { goalText: "Ship it" }],
    [{}, { goalId: "g", goalPhase: "paused" }],
    [{ event: "end" }, { goalId: "g", goalPhase: "complete", phase: "failed" }],
  ];
  assert.deepEqual(wrong.filter((args) => !faultOf(...args)), []);
});

Deno.test("every state of a session has the phase that the spec gives it", () => {
  const session = { title: "T", status: "running", todos: { done: 0, total: 1 }, todoItems: todos("pending") };
  const goal = (phase, activation) => ({
    goal: { id: "g", objective: "O", phase, activation, roundsStarted: 0, maxGoalRounds: 1, createdAt: 1 },
  });
  const [idle, both] = [{ status: "idle" }, { pendingApproval: true, pendingQuestion: true }];
  const cases = [
    [undefined, { ...both, todos: null, todoItems: null }, "end unavailable"],
    [undefined, { ...both, ...idle }, "update approval"],
    [undefined, { pendingQuestion: true }, "update question"],
    [undefined, goal("complete"), "update running"],
    [undefined, { ...idle, ...goal("active", "armed") }, "end ended"],
    [undefined, { status: "error" }, "end failed"],
    ["g", { ...both, ...goal("complete") }, "end ended"],
    ["g", { ...both, ...goal("blocked") }, "end failed"],
    ["g", { ...both, ...goal("paused") }, "update unavailable"],
    ["g", { ...both, ...goal("active", "disarmed") }, "update approval"],
    ["g", { pendingQuestion: true, ...goal("active", "armed") }, "update question"],
    ["g", goal("active", "disarmed"), "update unavailable"],
    ["g", { ...idle, todos: null, todoItems: null, ...goal("active", "armed") }, "update running"],
    ["g", goal("active"), "update running"],
    ["g", { status: "error", ...goal("active") }, "update unavailable"],
    ["g", { goal: null }, "end unavailable"],
    ["other", goal("active", "armed"), "end unavailable"],
    ["g", {}, undefined],
  ];
  for (const [goalId, fields, expected] of cases) {
    const found = activityEventOf({ ...session, ...fields }, goalId);
    assert.equal(found && `${found.event} ${found.state.phase}`, expected, JSON.stringify([goalId, fields]));
    if (found) {
      assert.equal(activityFault({ event: found.event, timestamp: 0, contentState: found.state }, 0), undefined);
    }
  }
});

Deno.test("APNs gets an update and an end with the topic, priority and dates of each, in seconds", async () => {
  await using lab = await working();
  lab.clock.tick(500);
  await lab.register({ deviceToken: lab.registration.deviceToken.toUpperCase() });
  await lab.pushesIn(1);
  const first = Math.floor(lab.clock.now() / 1000);
  lab.dsh.log("s1", turnEnd());
  await lab.pushesIn(15);
  const [update, end] = lab.apple.calls;
  const common = { "apns-topic": `${APPLE.topic}.push-type.liveactivity`, "apns-push-type": "liveactivity" };
  assert.equal(update.token, lab.registration.deviceToken);
  assert.partialDeepStrictEqual([update, end].map(({ headers }) => ({ ...headers })), [
    { ...common, "apns-priority": "5", "apns-expiration": String(first + 720) },
    { ...common, "apns-priority": "10", "apns-expiration": String(first + 735) },
  ]);
  const ended = { ...RUNNING, phase: "ended" };
  assert.deepEqual([update.body, end.body], [
    { aps: { timestamp: first, event: "update", "content-state": RUNNING, "stale-date": first + 720 } },
    { aps: { timestamp: first + 15, event: "end", "content-state": ended, "dismissal-date": first + 315 } },
  ]);
});

for (const viaRelay of [false, true]) {
  const provider = viaRelay ? "the push relay" : "APNs";

  Deno.test(`${provider}: changes share a push every 15 s, no change is sent every 4 minutes, and the end once`, async () => {
    await using lab = await active({ viaRelay });
    lab.dsh.log("s1", toolCall("c1", "make"));
    lab.dsh.askApproval("s1", "a1", "c1");
    const token = lab.registration.deviceToken;
    const state = { ...RUNNING, task: "make", phase: "approval" };
    assert.deepEqual(await lab.pushesIn(260), [15, 255].map((second) => ({ second, event: "update", state, token })));
    lab.dsh.settle("a1");
    lab.dsh.log("s1", toolResult("c1", "ok"));
    lab.dsh.project("s1", { todos: todos("completed", "completed", "pending") });
    assert.deepEqual((await lab.pushesIn(10)).map(({ state }) => state), [{ ...RUNNING, task: "Step 3", done: 2 }]);
    lab.dsh.log("s1", turnEnd({ kind: "error", error: { message: "It broke" } }), turnStart());
    assert.deepEqual(await lab.phasesIn(260), ["15 end failed"]);
  });

  Deno.test(`${provider}: a goal's activity outlasts its turns and a pause, and ends with the goal`, async () => {
    await using lab = await active({ viaRelay, hasGoal: true });
    const objective = "字😀".repeat(200);
    lab.dsh.changeGoal("s1", { action: "edit", request: { objective, maxGoalRounds: 9 } });
    lab.dsh.project("s1", { title: objective });
    lab.dsh.log("s1", goalRound(lab.goal, 2), turnEnd(), turnStart());
    const [{ state }] = await lab.pushesIn(15);
    const goal = { goalId: lab.goal.id, goalPhase: "active", goalRounds: 2, goalMaxRounds: 9, goalStartedAt: 1 };
    assert.partialDeepStrictEqual(state, { phase: "running", ...goal });
    for (const text of [state.title, state.goalText]) assert.match(text, /^(字😀){33,}字?…$/u);
    for (
      const [action, pushed] of [["pause", "update unavailable"], ["resume", "update running"], [
        "complete",
        "end ended",
      ]]
    ) {
      lab.dsh.changeGoal("s1", { action });
      assert.deepEqual(await lab.phasesIn(15), [`15 ${pushed}`]);
    }
  });

  Deno.test(`${provider}: --no-push-preview lets no text from DSH out, not even of an end stored before it`, async () => {
    const options = { viaRelay, hasGoal: true };
    await using lab = await active({ ...options, preview: false });
    lab.dsh.log("s1", toolCall("c1", "make"));
    assert.deepEqual(await lab.pushesIn(15), []);
    const server = lab.apple ?? lab.relay;
    assert.doesNotMatch(server.calls.map(({ bytes }) => bytes).join(), /Title of|Step|Ship it/);

    await using before = await active(options);
    before.dsh.changeGoal("s1", { action: "complete" });
    before.clock.tick(100);
    await before.stop();
    await using after = await working({ viaRelay, preview: false, dataDir: before.dataDir });
    // Another stand-in has another address, at which the bridge has yet to enrol.
    if (viaRelay) await after.register();
    const end = (await after.pushesIn(15)).find(({ event }) => event === "end");
    assert.partialDeepStrictEqual(end.state, { title: "DSH session", task: "", done: 1, total: 3, phase: "ended" });
    assert(!("goalText" in end.state));
  });

  Deno.test(`${provider}: a token that is no longer valid clears the registration`, async () => {
    await using lab = await active({ viaRelay });
    const invalid = { status: 200, body: { outcome: "invalid-token", reason: "ExpiredToken" } };
    (lab.apple ?? lab.relay).script.push(viaRelay ? invalid : refusal(410, "ExpiredToken"));
    lab.dsh.askQuestion("s1", "q1");
    assert.deepEqual(await lab.phasesIn(16), ["15 update question"]);
    assert.deepEqual(await lab.stored(), []);
  });
}

Deno.test("an activity ends with nothing in it when its goal is cleared, or its session is archived", async () => {
  await using lab = await active({ hasGoal: true });
  lab.dsh.changeGoal("s1", { action: "clear" });
  lab.dsh.changeGoal("s1", { action: "create", request: { objective: "Another" } });
  assert.partialDeepStrictEqual((await lab.pushesIn(15)).map(({ event, state }) => [event, JSON.stringify(state)]), [
    ["end", JSON.stringify(GONE)],
  ]);
  await lab.register({ activityId: "act2", deviceToken: newToken() });
  lab.dsh.emit({ type: "archived", archivedSessionIds: ["s1"] });
  assert.deepEqual((await lab.pushesIn(1)).map(({ event, state }) => [event, state]), [["end", GONE]]);
});

Deno.test("a registration is checked, and a refused one leaves the activity as it was", async () => {
  await using lab = await active({ hasGoal: true });
  const cases = [
    [{ activityId: "act2", sessionId: "none" }, "E_NOT_FOUND"],
    [{ activityId: "act2", goalId: "none" }, "E_NOT_FOUND"],
    [{ activityId: "act2", sessionId: "s2", goalId: lab.goal.id }, "E_NOT_FOUND"],
    [{ sessionId: "s2" }, "E_PROTOCOL"],
    [{ goalId: "other" }, "E_PROTOCOL"],
    [{ environment: undefined }, "E_PROTOCOL"],
  ];
  for (const [fields, code] of cases) assert.equal(await lab.register({ deviceToken: newToken(), ...fields }), code);
  assert.deepEqual(await lab.request(UNREGISTER, { activityId: "act0" }), {});
  lab.dsh.changeGoal("s1", { action: "pause" });
  const [{ token, state }] = await lab.pushesIn(15);
  assert.deepEqual([token, state.goalPhase], [lab.registration.deviceToken, "paused"]);

  assert.deepEqual(await lab.request(UNREGISTER, { activityId: "act1" }), {});
  lab.dsh.changeGoal("s1", { action: "resume" });
  assert.deepEqual([await lab.pushesIn(15), await lab.stored()], [[], []]);
});

Deno.test("a new token keeps the goal, the end and the eight hours, and a new activity starts afresh", async () => {
  await using lab = await active({ hasGoal: true });
  const pushedTo = async (fields) => {
    const deviceToken = newToken();
    await lab.register({ deviceToken, ...fields });
    return (await lab.pushesIn(15)).map(({ token, event, state }) => [token === deviceToken, event, state.goalPhase]);
  };
  lab.clock.jump(7 * HOUR);
  assert.deepEqual(await pushedTo(), [[true, "update", "active"]]);
  lab.dsh.changeGoal("s1", { action: "block" });
  assert.deepEqual(await lab.phasesIn(1), ["1 end failed"]);
  lab.dsh.changeGoal("s1", { action: "resume" });
  assert.deepEqual(await pushedTo(), [[true, "end", "blocked"]]);
  lab.clock.jump(HOUR - 34 * SECOND);
  await lab.pushesIn(1);
  assert.equal((await lab.stored()).length, 2);
  await lab.pushesIn(1);
  assert.deepEqual(await lab.stored(), []);
  assert.deepEqual(await pushedTo({ activityId: "act2" }), [[true, "update", undefined]]);
  lab.clock.jump(8 * HOUR);
  assert.deepEqual(await lab.pushesIn(1), []);
});

Deno.test("an activity goes on after a restart, and its end is neither lost in one nor repeated", async () => {
  await using lab = await active();
  await lab.restart();
  assert.deepEqual(await lab.phasesIn(15), ["15 update running"]);
  lab.dsh.log("s1", turnEnd(), turnStart());
  await lab.restart();
  assert.deepEqual(await lab.phasesIn(15), ["15 end ended"]);
  await lab.restart();
  await lab.register();
  assert.deepEqual(await lab.phasesIn(30), []);
});

Deno.test("nothing is sent while DSH is down, and a turn that died with it ends the activity as failed", async () => {
  await using lab = await active();
  await lab.dshDown();
  const deviceToken = newToken();
  assert.deepEqual(await lab.register({ deviceToken }), { enabled: true });
  assert.equal(await lab.register({ activityId: "act2" }), "E_INTERNAL");
  assert.deepEqual(await lab.pushesIn(250), []);
  const log = Promise.withResolvers();
  lab.dsh.faults.page = (request, usual) => log.promise.then(() => usual(request));
  lab.dsh.sessions[0].running = false;
  await lab.dshUp();
  assert.deepEqual(await lab.pushesIn(2), []);
  log.resolve();
  const pushes = await lab.pushesIn(5);
  assert.deepEqual(pushes.map(({ token, event, state }) => [token, event, state.phase]), [[
    deviceToken,
    "end",
    "failed",
  ]]);
});

Deno.test("nothing is sent during a pause or without a scope, and an end in that time is sent after it", async () => {
  await using lab = await active();
  const scopes = ["notifications.register", "sessions.read", "interactions.respond"];
  lab.dsh.askQuestion("s1", "q1");
  for (const missing of scopes) {
    await lab.admin.setScopes({ id: lab.phone.id, scopes: scopes.filter((scope) => scope !== missing) });
    assert.deepEqual(await lab.phasesIn(15), []);
  }
  await lab.admin.setScopes({ id: lab.phone.id, scopes });
  assert.deepEqual(await lab.phasesIn(1), ["1 update question"]);
  await lab.admin.setPaused(true);
  lab.dsh.settle("q1");
  lab.dsh.log("s1", turnEnd(), turnStart());
  assert.deepEqual(await lab.phasesIn(20), []);
  await lab.admin.setPaused(false);
  assert.deepEqual(await lab.phasesIn(1), ["1 end ended"]);
});

Deno.test("a revocation clears the activity, and quiet hours do not hold it back", async () => {
  await using lab = await active();
  const quietHours = { enabled: true, startMinutes: 0, endMinutes: 0, timeZone: "UTC" };
  await lab.request("c2s.push.register", { deviceToken: newToken(), preferences: { soundEnabled: false, quietHours } });
  lab.dsh.log("s1", toolCall("c1", "make"));
  assert.deepEqual(await lab.phasesIn(15), ["15 update running"]);
  await lab.admin.revoke(lab.phone.id);
  lab.dsh.log("s1", turnEnd());
  assert.deepEqual([await lab.pushesIn(15), await lab.stored()], [[], []]);
});

Deno.test("a failed push is tried again with the newest state, less and less often, and the end does not wait", async () => {
  await using lab = await active({ viaRelay: true });
  lab.relay.script.push({ status: 502 }, { status: 502 }, { status: 502 }, undefined, { status: 400 });
  lab.dsh.askQuestion("s1", "q1");
  assert.deepEqual(await lab.phasesIn(20), ["15 update question"]);
  lab.dsh.settle("q1");
  assert.deepEqual(await lab.phasesIn(100), [10, 40, 100].map((second) => `${second} update running`));
  lab.dsh.log("s1", toolCall("c1", "make"));
  assert.deepEqual(await lab.phasesIn(300), ["15 update running"]);
  lab.dsh.log("s1", turnEnd());
  assert.deepEqual(await lab.phasesIn(1), ["1 end ended"]);
});

Deno.test("a push that the relay's throttle has held up goes with a fresh timestamp", async () => {
  await using lab = await active({ viaRelay: true });
  await lab.offlinePhone();
  lab.relay.script.push({ status: 429, headers: { "retry-after": "120" } });
  lab.dsh.askQuestion("s1", "q1");
  assert.deepEqual((await lab.pushesIn(125)).map(({ second, state }) => [second >= 120, state.phase]), [[
    true,
    "question",
  ]]);
});

Deno.test("too many pushes to an activity do not hold back the phone's approvals", async () => {
  await using lab = await active();
  await lab.request("c2s.push.register", { deviceToken: newToken(), environment: "production" });
  await lab.offline(lab.phone);
  lab.apple.script.push(refusal(429, "TooManyRequests"));
  lab.dsh.log("s1", toolCall("c1", "make"));
  await lab.pushesIn(15);
  lab.dsh.askApproval("s1", "a1", "c1");
  assert.equal(await lab.callsAfter(), 3);
  assert.deepEqual(await lab.phasesIn(30), ["30 update approval"]);
});

Deno.test("a relay that has had too much of an activity still gets an approval, and no updates for long", async () => {
  await using lab = await active({ viaRelay: true });
  await lab.request("c2s.push.register", { deviceToken: newToken(), environment: "production" });
  await lab.offline(lab.phone);
  lab.relay.script.push({ status: 429 });
  lab.dsh.log("s1", toolCall("c1", "make"));
  await lab.pushesIn(15);
  const before = await lab.callsAfter();
  lab.finish("s2");
  lab.dsh.askApproval("s1", "a1", "c1");
  await lab.callsAfter();
  assert.deepEqual(lab.relay.calls.slice(before).map(({ body }) => body.notification.category), ["approval.required"]);
  await lab.callsAfter(890 * SECOND);
  assert.deepEqual(await lab.phasesIn(11), ["10 update approval"]);
});

Deno.test("a turn that outlives a lost connection to DSH ends the activity, however soon the next one starts", async () => {
  await using lab = await active();
  await lab.dshDown();
  await lab.dshUp();
  lab.dsh.log("s1", turnEnd(), turnStart());
  assert.deepEqual((await lab.pushesIn(20)).map(({ event, state }) => [event, state.phase]), [["end", "ended"]]);
});

Deno.test("a registration that is overtaken while the bridge enrols is refused, and the later request stands", async () => {
  for (const isUnregistered of [false, true]) {
    await using lab = await working({ viaRelay: true });
    const enrolment = Promise.withResolvers();
    lab.relay.script.push(enrolment.promise);
    const socket = await lab.phone.connect();
    const first = socket.request(REGISTER, { ...lab.registration, enrollKey: ENROLL_KEY });
    await lab.relay.next();
    const later = { ...lab.registration, activityId: "act2", deviceToken: newToken() };
    const reply = await (isUnregistered ? socket.ask(UNREGISTER, { activityId: "act1" }) : socket.ask(REGISTER, later));
    assert.deepEqual(reply, isUnregistered ? {} : { enabled: false });
    enrolment.resolve();
    assert.equal((await first).payload.code, "E_BUSY");
    assert.deepEqual((await lab.pushesIn(2)).map(({ token }) => token), isUnregistered ? [] : [later.deviceToken]);
  }
});

Deno.test("a registration is kept while push is not ready, and is served once the relay lets the bridge enrol", async () => {
  await using lab = await working({ viaRelay: true });
  assert.deepEqual(await lab.register({ enrollKey: undefined }), { enabled: false });
  assert.deepEqual([await lab.pushesIn(5), lab.relay.calls], [[], []]);
  lab.relay.script.push({ status: 503 });
  assert.deepEqual(await lab.register(), { enabled: false });
  assert.deepEqual((await lab.pushesIn(70)).map(({ state }) => state), [RUNNING]);
});

Deno.test("with --no-push a registration is answered as not enabled, and nothing is stored", async () => {
  await using lab = await working({ push: undefined });
  assert.deepEqual(await lab.register(), { enabled: false });
  assert.deepEqual([await lab.pushesIn(2), await lab.stored()], [[], []]);
});
