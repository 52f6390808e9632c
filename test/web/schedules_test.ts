import assert from "node:assert/strict";
import { startWebLab } from "../../testkit/bridge/web_stack.ts";
import { browserTest } from "../../testkit/browser/chromium.ts";
import { FakeDsh } from "../../testkit/dsh/fake_dsh.ts";
import { eventually } from "../../testkit/inbox.ts";

const MARKUP = "<img src=x onerror=alert(1)> **not bold** `not code`";
const LONG = `${"Go through the open issues, and close those that are done. ".repeat(4)}The end.`;
const inSession = (sessionId) => ({ kind: "session", sessionId });

browserTest("scheduled tasks on a phone", async (t) => {
  const dsh = new FakeDsh().withSchedules();
  // A Monday.
  dsh.now = () => Date.UTC(2091, 0, 1);
  await using web = await startWebLab({ dsh }, { timezoneId: "Europe/Berlin" });
  const { app, app: { page }, hop, lab } = web;
  const store = dsh.scheduleStore;
  const add = (title, timing, target, prompt = `Do ${title}`) => store.create({ title, prompt, timing, target });
  const card = (title) => page.locator(".task", { has: page.getByRole("heading", { name: title }) });
  const tapIn = (title, name) => app.press(card(title).getByRole("button", { name }));
  const lines = async (title) =>
    (await card(title).locator(".about p").allInnerTexts()).map((text) => text.replaceAll("\u202f", " "));
  async function restart() {
    await lab.restart();
    await page.reload();
  }
  const weekly = { time: "09:30:00", time_zone: "Asia/Shanghai", weekdays: [2, 5] };
  let tests;

  await t.step("tasks appear as they are made, in words, in the phone's time, and as plain text", async () => {
    await app.tap("Scheduled tasks");
    await app.sees("Nothing is scheduled");
    tests = await add("Tests", { kind: "every", every_seconds: 3600 }, inSession("s1"), MARKUP);
    await add("Triage", { kind: "weekly", weekly }, inSession("s2"), LONG);
    await add("Digest", { kind: "daily", daily: { time: "18:00:00", time_zone: "Europe/Berlin" } }, { kind: "new" });
    await store.fallDue((await add("Remind", { kind: "after", after_seconds: 60 }, inSession("s1"))).record.id);
    await app.sees("Ended");
    assert.deepEqual(await lines("Tests"), ["Next run Mon, Jan 1, 2091, 2:00 AM", "Every hour", MARKUP]);
    assert.deepEqual((await lines("Digest")).slice(1), ["Every day at 6:00 PM", "Do Digest"]);
    assert.deepEqual(await lines("Remind"), ["Ended", "Once", "Last run Mon, Jan 1, 2091, 1:00 AM", "Do Remind"]);
    await app.inspect("schedules");
    await tapIn("Triage", "Show the whole prompt");
    const triage = ["Next run Tue, Jan 2, 2091, 2:30 AM", "Every Tue, Fri at 9:30 AM (Asia/Shanghai)", LONG];
    assert.deepEqual(await lines("Triage"), triage);
  });

  await t.step("a paused task stays in its place, and one whose run is in doubt runs once", async () => {
    const order = await app.texts(".task h2");
    await tapIn("Tests", "Pause");
    await app.sees("Paused");
    assert.deepEqual([tests.status, await app.texts(".task h2")], ["paused", order]);
    await tapIn("Tests", "Resume");
    await app.lacks("[data-status=paused]");

    const [asked, answer] = [[], Promise.withResolvers()];
    dsh.faults["schedules.run"] = (id, usual) => (asked.push(id), answer.promise.then(() => usual(id)));
    await tapIn("Tests", "Run now");
    await eventually(() => asked.length === 1);
    hop.cut();
    await card("Tests").getByRole("alert").waitFor();
    await tapIn("Tests", "Run now");
    answer.resolve();
    await card("Tests").getByText("Last run").waitFor();
    await page.locator(".task button:disabled").first().waitFor({ state: "detached" });
    assert.deepEqual(asked, [tests.record.id]);
    await tapIn("Tests", "Run now");
    await app.sees("has only just run");
  });

  await t.step("a task leads to its session, which lists only its own, also after a reload", async () => {
    await card("Tests").getByRole("link", { name: "Title of s1" }).click();
    await app.tap("Session details");
    await app.tap("Scheduled tasks");
    await page.reload();
    await app.sees("Remind");
    assert.deepEqual(await app.texts(".task h2"), ["Tests", "Remind"]);
    await tapIn("Remind", "Delete");
    await app.sees("Delete this task?");
    await app.inspect("schedules-delete");
    assert.equal(store.tasks.size, 4);
    await tapIn("Remind", "Delete");
    await card("Remind").waitFor({ state: "detached" });
    await app.tap("Back");
    await app.box.waitFor();
    await page.goBack();
    await app.sees("Triage");
  });

  await t.step("an older DSH offers only Delete, and one without schedules no way to the screen", async () => {
    dsh.withSchedules("0.1.7");
    await dsh.scheduleStore.create({
      title: "Old",
      prompt: "p",
      timing: { kind: "weekly", weekly },
      target: inSession("s1"),
    });
    await restart();
    await app.sees("needs DSH 0.2.2");
    assert.deepEqual(await app.texts(".task button"), ["Delete"]);
    dsh.capabilities.schedules = false;
    await restart();
    await app.sees("This DSH does not offer that.");
    await page.goto(hop.url);
    await app.button("Settings").waitFor();
    await app.sees("Title of s1");
    assert.equal(await app.button("Scheduled tasks").count(), 0);
  });
});
