// The web app opens from the phone's own storage, and then catches up.
import assert from "node:assert/strict";
import { startOtherLab, startWebLab } from "../../testkit/bridge/web_stack.ts";
import { browserTest } from "../../testkit/browser/chromium.ts";
import { FakeDsh, hostSession } from "../../testkit/dsh/fake_dsh.ts";
import { reply, toolCall, toolResult, user } from "../../testkit/dsh/log_events.ts";
import { eventually } from "../../testkit/inbox.ts";

const IDS = Array.from({ length: 23 }, (_, at) => `s${at + 1}`);

/** Runs in the page. It keeps what the app sends in `sent`, and holds back the type that `sessionStorage.held` names. */
function watchRequests() {
  const { send } = WebSocket.prototype;
  globalThis.sent = [];
  WebSocket.prototype.send = function (text) {
    const frame = JSON.parse(text);
    globalThis.sent.push(frame);
    if (frame.type === sessionStorage.held) globalThis.release = () => send.call(this, text);
    else send.call(this, text);
  };
  const { now } = Date;
  Date.now = () => now() + Number(sessionStorage.laterMs ?? 0);
}

browserTest("the copies that the phone keeps", async (t) => {
  await using web = await startWebLab({ dsh: new FakeDsh(IDS.map((id) => hostSession(id))) });
  const { lab, lab: { dsh }, hop, app, app: { page, sees, tap } } = web;
  const sent = (type) => page.evaluate((type) => globalThis.sent.filter((frame) => frame.type === type), type);
  const isStored = async (pattern) => pattern.test(await app.stored());
  const setLater = (ms) => page.evaluate((ms) => sessionStorage.laterMs = ms, ms);
  const live = () => app.lacks(".connecting, .banner");
  async function show(sessionId) {
    await page.goto(`${hop.url}/#s/${sessionId}`);
    await sees(`Title of ${sessionId}`, ".heading");
  }
  await page.addInitScript(watchRequests);
  await page.evaluate(() => navigator.serviceWorker.ready);
  await page.reload();

  await t.step(
    "with no signal, they are readable and show their age, and a draft is written but not sent",
    async () => {
      dsh.log("s1", user("Why?"), reply("Because of the cache"), toolCall("c1", "make clean"));
      dsh.askApproval("s1", "a1", "c1");
      await show("s1");
      await eventually(async () => await isStored(/Because of the cache/) && await isStored(/riskLevel/));
      await setLater(3 * 3600_000 + 60_000);
      hop.goDown();
      await page.context().setOffline(true);
      await page.reload();
      await sees("Because of the cache");
      await sees(/This phone is offline.*Last updated 3 h ago/s, ".banner");
      await sees("You can answer once the computer confirms it");
      assert(await app.button("Allow").isDisabled());
      await app.box.fill("Written in a tunnel");
      assert(await app.button(/^Send/).isDisabled());
      await app.inspect("offline-session");
      await tap("Back");
      await app.inspect("offline-list");
      await tap(/Title of s2\b/);
      await sees("This conversation is not stored on this phone");
      await setLater(0);
    },
  );

  await t.step("a stored approval takes no answer until the bridge has listed it", async () => {
    await page.evaluate(() => sessionStorage.held = "c2s.pending.list");
    await show("s1");
    await page.reload();
    await sees("make clean", ".card");
    hop.isDown = false;
    await page.context().setOffline(false);
    await live();
    await eventually(async () => (await sent("c2s.pending.list")).length === 1);
    assert(await app.button("Allow").isDisabled());
    await page.evaluate(() => (delete sessionStorage.held, globalThis.release()));
    await app.button("Allow").and(page.locator(":enabled")).waitFor();
    assert.equal(await app.box.inputValue(), "Written in a tunnel");
    assert.deepEqual([dsh.prompts, dsh.answers], [[], []]);
  });

  await t.step("what happened meanwhile comes as increments", async () => {
    await page.goto("about:blank");
    dsh.settle("a1");
    dsh.log("s1", reply("And now it is clean"));
    dsh.add(hostSession("fresh"));
    hop.isDown = true;
    await show("s1");
    await sees("Because of the cache");
    hop.isDown = false;
    await sees("And now it is clean");
    await app.lacks(".card");
    await page.getByText("Title of fresh").waitFor({ state: "attached" });
    assert.deepEqual(await sent("c2s.sessions.list"), []);
    assert.equal(typeof (await sent("c2s.session.open"))[0].payload.sinceSeq, "number");
    assert.equal(await page.locator(".row", { hasText: "Because of the cache" }).count(), 1);
  });

  await t.step("a copy of a log that DSH has since replaced is replaced too", async () => {
    await eventually(() => isStored(/And now it is clean/));
    await page.goto("about:blank");
    await lab.stop();
    const { length } = dsh.logOf("s1").splice(0);
    dsh.log("s1", ...Array.from({ length }, (_, at) => reply(`Another log ${at}`)));
    dsh.sessions = dsh.sessions.filter(({ sessionId }) => sessionId !== "fresh");
    await lab.start();
    await show("s1");
    await sees("Another log 0");
    await live();
    assert.doesNotMatch(await page.locator("#app").textContent(), /Because of the cache|Title of fresh/);
  });

  await t.step("they hold the last 20 conversations, and the end of a long one", async () => {
    for (const id of IDS.slice(1, 22)) {
      const long = id === "s22" ? Array.from({ length: 40 }, (_, at) => reply(`Part ${at}. ${"x ".repeat(5000)}`)) : [];
      dsh.log(id, ...long, reply(`Answer in ${id}.`));
      await show(id);
      await sees(`Answer in ${id}.`, ".transcript");
    }
    await eventually(() => isStored(/Part 39/));
    const stored = await app.stored();
    assert.deepEqual(
      stored.match(/(?<="conversation",")s\d+/g).sort(),
      IDS.slice(2, 22).sort(),
    );
    assert(!stored.includes("Part 10.") && stored.length < 300_000, `${stored.length}`);
  });

  await t.step("a result for a call that the copy has left out makes no gap", async () => {
    dsh.log("s23", toolCall("slow", "sleep 99"));
    dsh.log("s23", ...Array.from({ length: 30 }, (_, at) => reply(`Piece ${at}. ${"x ".repeat(5000)}`)));
    await show("s23");
    await eventually(() => isStored(/Piece 29/));
    await page.goto("about:blank");
    dsh.log("s23", toolResult("slow", "woke"), reply("Awake"));
    hop.isDown = true;
    await show("s23");
    await sees("Piece 29.");
    hop.isDown = false;
    await sees("Awake", ".transcript");
    const pieces = async () =>
      (await page.locator(".column").last().textContent()).match(/(?<=Piece )\d+/g).map(Number);
    await eventually(async () => {
      await page.locator(".transcript .scroll").evaluate((it) => it.scrollTop = it.scrollTop > 0 ? 0 : 100);
      return await page.getByText("sleep 99").count() > 0;
    });
    assert.deepEqual(await pieces(), [...Array(30).keys()]);
  });

  await t.step("the list is whole again after another bridge has answered at the address", async () => {
    await using other = await startOtherLab();
    await page.goto("about:blank");
    web.target = other.lab;
    await page.goto(hop.url);
    await sees("This is not the bridge you paired with");
    web.target = lab;
    await tap("Try again");
    await sees("Title of s23");
  });

  await t.step("switched off, they are deleted and no more are made", async () => {
    await page.goto(hop.url);
    await tap("Settings");
    await page.getByLabel("Offline reading").selectOption("off");
    await eventually(async () => !await isStored(/Title of|Answer in/));
    await show("s3");
    await sees("Answer in s3", ".transcript");
    await page.goto(hop.url);
    await tap("Settings");
    assert(!await isStored(/Title of|Answer in/) && await isStored(/Written in a tunnel/));
    await page.getByLabel("Offline reading").selectOption("on");
    await eventually(() => isStored(/Title of s3/));
  });

  await t.step("a device that loses the scope to read keeps none", async () => {
    await show("s3");
    await eventually(() => isStored(/conversation/));
    const [{ deviceId, scopes }] = await lab.admin.devices();
    await lab.admin.setScopes({ id: deviceId, scopes: ["prompt.send"] });
    await sees("may not read sessions");
    await eventually(async () => !await isStored(/Title of|Answer in/));
    await lab.admin.setScopes({ id: deviceId, scopes });
    await eventually(() => isStored(/Answer in s3/));
  });

  await t.step("a store that is full, broken or blocked costs only the speed", async () => {
    await page.addInitScript(() => {
      const [{ put, get }, { open }] = [IDBObjectStore.prototype, IDBFactory.prototype];
      const fails = (how, name) => sessionStorage.fault === how && name === "copies";
      IDBObjectStore.prototype.put = function (...args) {
        if (fails("full", this.name)) throw new DOMException("Full", "QuotaExceededError");
        return put.apply(this, args);
      };
      IDBObjectStore.prototype.get = function (key) {
        return fails("broken", this.name) && key.at(-1) !== "recent" ? this.count(key) : get.call(this, key);
      };
      IDBFactory.prototype.open = function (name) {
        return fails("blocked", name) ? {} : open.call(this, name);
      };
    });
    for (const [at, fault] of ["full", "broken", "blocked"].entries()) {
      await page.evaluate((fault) => sessionStorage.fault = fault, fault);
      await show(`s${at + 3}`);
      await page.reload();
      await sees(`Answer in s${at + 3}`, ".transcript");
      await app.send(fault);
      await eventually(() => dsh.prompts.length === at + 1);
    }
    await page.evaluate(() => delete sessionStorage.fault);
  });

  await t.step("they make room for a prompt that the storage has none for", async () => {
    await show("s6");
    await page.reload();
    await eventually(() => isStored(/Answer in s6/));
    await page.evaluate(() => {
      const { put, clear } = IDBObjectStore.prototype;
      let isFull = true;
      IDBObjectStore.prototype.clear = function () {
        isFull &&= this.name !== "copies";
        return clear.call(this);
      };
      IDBObjectStore.prototype.put = function (...args) {
        if (isFull && this.name === "keyval") throw new DOMException("Full", "QuotaExceededError");
        return put.apply(this, args);
      };
    });
    await app.send("Room at last");
    await eventually(() => JSON.stringify(dsh.prompts).includes("Room at last"));
  });

  await t.step("unpairing leaves nothing", async () => {
    await page.goto(hop.url);
    await page.reload();
    await eventually(() => isStored(/Title of s3/));
    await tap("Settings");
    await tap("Unpair this device");
    await tap("Unpair this device");
    await sees("Your agent, in your pocket");
    assert(!await isStored(/Title of|Answer in|tunnel|identity/));
  });
});

browserTest("a list that is too long is stored from its newest session, and fetched whole again", async () => {
  const sessions = Array.from({ length: 4000 }, (_, at) => hostSession(`s${at}`, { updatedAt: at + 1 }));
  await using web = await startWebLab({ dsh: new FakeDsh(sessions) });
  const { app, app: { page } } = web;
  async function findOldest() {
    await page.getByRole("searchbox").fill("of s0");
    await app.sees("Title of s0", ".sessions");
  }
  await findOldest();
  await eventually(async () =>
    /Title of s3999/.test(await app.stored()) && !/"cursor\\":\d+,\\"asOf/.test(await app.stored())
  );
  const count = (await app.stored()).match(/Title of s/g).length;
  assert(count > 1000 && count < sessions.length, `${count}`);
  await page.reload();
  await findOldest();
});
