// Several computers in one app, on fake hosts whose sessions have the same ids.
import assert from "node:assert/strict";
import { SCOPES } from "../../src/protocol/constants.ts";
import { startOtherLab, startWebLab } from "../../testkit/bridge/web_stack.ts";
import { browserTest, startHop } from "../../testkit/browser/chromium.ts";
import { FakeDsh, hostSession } from "../../testkit/dsh/fake_dsh.ts";
import { reply, toolCall } from "../../testkit/dsh/log_events.ts";
import { eventually } from "../../testkit/inbox.ts";

const dshWith = (title) => new FakeDsh([hostSession("s1", { title })]);

function askToRun({ dsh }, id, command) {
  dsh.log("s1", toolCall(id, command));
  dsh.askApproval("s1", id, id);
}

browserTest("several computers in one app", async (t) => {
  await using web = await startWebLab({ name: "laptop", dsh: dshWith("Fix the login") });
  await using desk = await startOtherLab({ name: "书房 <b>desk", dsh: dshWith("Train the model") });
  const { lab, hop, app, app: { page, sees, tap, texts } } = web;
  const picker = (name) => page.locator(".computers:visible").last().getByRole("button", { name });
  const card = (command) => page.locator(".card", { hasText: command });
  const policy = async () => /connect-src ([^;]*)/.exec((await page.reload()).headers()["content-security-policy"])[1];
  async function submit(link) {
    await page.getByRole("textbox").fill(link);
    await tap("Pair");
  }

  await t.step("with one computer, no name or colour shows", async () => {
    askToRun(lab, "a0", "ls");
    await tap(/Fix the login/);
    await card("ls").waitFor();
    assert.equal(await page.locator(".computer, .computers").count(), 0);
    lab.dsh.settle("a0");
    await tap("Back");
  });

  await t.step("a link that cannot be added names the cause, and leaves the page no freer to connect", async () => {
    const { webUrl } = await desk.lab.admin.invite(SCOPES);
    await app.addComputer(webUrl);
    await sees(/self-signed certificate, so it cannot be added.*--tunnel tailscale/);
    await sees(`This app comes from ${new URL(hop.url).host}. That computer is trusted with the keys`);
    await app.inspect("add-self-signed");
    await submit(desk.hop.link({ webUrl }).replace("127.0.0.1", "*"));
    await sees("That link is mistyped");
    await submit(desk.hop.link({ webUrl }).replace(/c=./, "c=x."));
    await sees("That code has expired, has been used, or is mistyped");
    await desk.lab.restart();
    await submit(desk.hop.link({ webUrl }));
    await sees("That computer did not take the link");
    assert.equal(await policy(), "'self'");
    await page.goBack();
    await sees("Fix the login");
  });

  await t.step("a link adds a computer, and the page may connect to that origin and no other", async () => {
    const link = await desk.link();
    await app.addComputer(` ${link.replace(/(.{50})/, "$1\n")} `);
    await sees("Train the model");
    assert.deepEqual(await texts(".session .computer"), ["laptop", "书房 <b>desk"]);
    assert.deepEqual((await desk.lab.admin.devices()).map(({ origin }) => origin), [hop.url]);
    assert.equal(await policy(), `'self' ${desk.hop.url} ${desk.hop.url.replace("http", "ws")}`);
    assert.equal(page.url(), `${hop.url}/`);
    assert.doesNotMatch(await app.stored() + await page.evaluate(() => JSON.stringify(history.state)), /pair\?/);
  });

  await t.step("the same computer is not added again at another address", async () => {
    using other = await startHop(() => desk.lab.localUrl);
    await picker(/desk.*Connected/).waitFor();
    await app.addComputer(other.link(await desk.lab.admin.invite(SCOPES)));
    await sees("That computer is already here");
    await tap("Cancel");
    assert.equal((await desk.lab.admin.devices()).length, 1);
  });

  await t.step("one inbox has both computers' cards, and an answer goes to the one that asked", async () => {
    askToRun(lab, "same", "make test");
    askToRun(desk.lab, "same", "rm -r checkpoints");
    await sees("2 waiting for you");
    assert.equal(await page.title(), "(2) bridge");
    await app.inspect("two-computers");
    await tap(/2 waiting for you/);
    assert.deepEqual(await texts(".card > .computer"), ["laptop", "书房 <b>desk"]);
    await app.inspect("two-inbox");
    await picker(/laptop/).click();
    await card("rm -r").waitFor({ state: "detached" });
    await picker("All").click();
    await app.press(card("rm -r").getByRole("button", { name: "Allow" }));
    await card("rm -r").waitFor({ state: "detached" });
    assert.deepEqual([lab.dsh.answers.length, desk.lab.dsh.answers.length], [0, 1]);
    await app.press(card("make test").getByRole("button", { name: "Deny" }));
    await sees("Nothing is waiting for you");
    await tap("Back");
  });

  await t.step("sessions with the same id keep their own conversation, draft and links", async () => {
    desk.lab.dsh.log("s1", reply("Loss is falling, see `src/train.py`"));
    await tap(/Train the model/);
    await sees("Loss is falling");
    assert.deepEqual(await texts(".heading .computer"), ["书房 <b>desk"]);
    const url = page.url();
    assert((await page.getByRole("link", { name: "src/train.py" }).evaluate(({ href }) => href)).startsWith(url));
    await app.box.fill("For the desk");
    askToRun(lab, "a2", "git push");
    await sees("laptop", ".toast");
    await app.inspect("two-toast");
    await app.press(page.locator(".toast button").first());
    await card("git push").waitFor();
    assert.equal(await app.box.inputValue(), "");
    await app.box.fill("For the laptop");
    await app.inspect("two-session");
    lab.dsh.settle("a2");
    await page.goBack();
    await page.reload();
    assert.equal(await app.box.inputValue(), "For the desk");
    await tap("Send");
    await eventually(() => desk.lab.dsh.prompts.length === 1);
    assert.deepEqual(lab.dsh.prompts, []);
    await app.box.fill("A secret for the desk");
    await tap("Back");
  });

  await t.step("a search covers both, and the filter narrows the list and picks the computer of a sheet", async () => {
    await page.setViewportSize({ width: 1200, height: 780 });
    await tap(/Train the model/);
    assert.deepEqual(await texts("[aria-current=true] .title"), ["Train the model"]);
    await app.inspect("two-wide");
    await page.setViewportSize({ width: 390, height: 780 });
    await tap("Back");
    await page.getByRole("searchbox").fill("falling");
    await app.press(page.locator(".hits", { hasText: "desk" }).locator(".hit"));
    await sees("Train the model", ".heading");
    await tap("Back");
    await app.inspect("two-search");
    await page.getByRole("searchbox").fill("");
    await picker(/desk/).click();
    await eventually(async () => (await texts(".session .title")).join() === "Train the model");
    await tap("New session");
    assert.equal(await picker(/desk/).getAttribute("aria-pressed"), "true");
    await app.inspect("two-new-session");
    await picker(/laptop/).click();
    await page.goBack();
    await app.lacks("dialog");
    await tap("Archived sessions");
    assert.equal(await picker(/desk/).getAttribute("aria-pressed"), "true");
    await tap("Back");
    await picker("All").click();
  });

  await t.step("a computer that is silent holds up no other", async () => {
    desk.hop.isBlackHole = true;
    await page.reload();
    askToRun(lab, "a3", "npm ci");
    await tap(/1 waiting for you/);
    await app.press(card("npm ci").getByRole("button", { name: "Allow" }));
    await eventually(() => lab.dsh.answers.length === 2);
    desk.hop.isBlackHole = false;
    desk.hop.goDown();
    await sees("Not known what waits");
    await tap("Back");
    await picker(/desk.*Out of reach · Seen just now/).waitFor();
    assert.equal(await page.locator(".banner").count(), 0);
    await sees("Train the model");
    await app.inspect("two-one-down");
    desk.hop.isDown = false;
    await picker(/desk/).click();
    await picker(/desk.*Connected/).waitFor();
  });

  await t.step("the app opens and answers while the computer that serves it is off", async () => {
    hop.goDown();
    await page.reload();
    askToRun(desk.lab, "a4", "nvidia-smi");
    desk.lab.dsh.log("s1", reply("So $x^2$ it is"));
    await tap(/Train the model/);
    await page.locator("math").waitFor();
    await app.press(card("nvidia-smi").getByRole("button", { name: "Allow" }));
    await eventually(() => desk.lab.dsh.answers.length === 2);
    hop.isDown = false;
    await tap("Back");
  });

  await t.step("a forced reload, which passes the service worker by, still reaches both", async () => {
    const tools = await page.context().newCDPSession(page);
    for (let time = 0; time < 2; time++) {
      await page.evaluate(() => globalThis.isOldPage = true);
      await tools.send("Page.reload", { ignoreCache: true });
      await page.waitForFunction(() => !globalThis.isOldPage && navigator.serviceWorker.controller);
      await picker(/desk.*Connected/).waitFor();
    }
    assert(web.browser.takeErrors().every((error) => /Content Security Policy/.test(error)));
  });

  await t.step("two computers with one name are told apart by their addresses", async () => {
    await using twin = await startOtherLab({ name: "Laptop", dsh: dshWith("Not what it seems") });
    await app.addComputer(await twin.link(["sessions.read"]));
    await sees(`Laptop (${new URL(twin.hop.url).host})`);
    await sees(`laptop (${new URL(hop.url).host})`);
    const other = await page.context().newPage();
    await other.goto(hop.url);
    await other.getByText("Not what it seems").waitFor();
    await page.bringToFront();
    await tap("Settings");
    await picker(/Laptop/).click();
    await app.inspect("two-settings");
    await tap("Remove this computer");
    await sees("Unpair this device from Laptop");
    await Promise.all([page.waitForEvent("load"), other.waitForEvent("load"), tap("Remove this computer")]);
    assert.deepEqual(await twin.lab.admin.devices(), []);
    await other.getByText("Train the model").waitFor();
    assert.equal(await other.locator(".session").count(), 2);
    await other.close();
    await sees("Train the model");
    assert.doesNotMatch(await app.stored(), /Not what it seems|Laptop/);
    assert(!(await policy()).includes(twin.hop.url));
  });

  await t.step("a computer that revoked the phone while it was away is wiped from it, and no other is", async () => {
    await eventually(async () => /Loss is falling/.test(await app.stored()));
    await page.goto("about:blank");
    await desk.lab.admin.revoke((await desk.lab.admin.devices())[0].deviceId);
    await page.goto(hop.url);
    await picker(/desk.*Not paired/).click();
    await sees("This device is no longer paired");
    await eventually(async () => !/Train the model|Loss is falling|A secret/.test(await app.stored()));
    assert.match(await app.stored(), /For the laptop/);
    await app.inspect("two-revoked");
    await tap("Pair again");
    await submit(await desk.link());
    await sees("Train the model");
    await sees("Fix the login");
  });

  await t.step("a pairing whose reply is lost needs no new code", async () => {
    await using server = await startOtherLab({ name: "server", dsh: dshWith("Rotate the logs") });
    const link = await server.link();
    const { admin } = server.lab;
    await page.context().route("**/phone/pair", async (route) => {
      await route.fetch();
      await route.abort();
    }, { times: 1 });
    await app.addComputer(link);
    await sees("Rotate the logs");
    assert.equal((await admin.devices()).length, 1);
  });

  await t.step("so does one whose computer then sleeps over the app's next start", async () => {
    await using sleeper = await startOtherLab({ name: "sleeper", dsh: dshWith("Wake up") });
    await page.context().route("**/phone/pair", async (route) => {
      await route.fetch();
      sleeper.hop.goDown();
      await route.abort();
    }, { times: 1 });
    await app.addComputer(await sleeper.link());
    await sees("Cannot reach the bridge. Check");
    await tap("Cancel");
    const isProbe = (request) => request.url() === `${sleeper.hop.url}/phone/health`;
    await Promise.all([page.waitForEvent("requestfailed", isProbe), page.reload()]);
    sleeper.hop.isDown = false;
    await page.reload();
    await sees("Wake up");
  });

  await t.step("a computer that no longer knows the phone offers to pair again, and the old copies go", async () => {
    await using reset = await startOtherLab({ name: "reset", dsh: dshWith("Before the reset") });
    await app.addComputer(await reset.link());
    await eventually(async () => /Before the reset/.test(await app.stored().catch(() => "")));
    await using fresh = await startOtherLab({ name: "reset", dsh: dshWith("After the reset") });
    reset.lab.localUrl = fresh.lab.localUrl;
    reset.hop.cut();
    await picker(/reset/).click();
    await sees("does not let this app in");
    await tap("Pair again");
    await submit(reset.hop.link(await fresh.lab.admin.invite(SCOPES)));
    await sees("After the reset");
    assert.doesNotMatch(await app.stored(), /Before the reset/);
  });

  await t.step("in Chinese, at 320 px", async () => {
    await page.setViewportSize({ width: 320, height: 640 });
    askToRun(desk.lab, "a5", "rm -r build");
    await tap("Settings");
    await page.getByLabel("Language").selectOption("zh");
    await picker(/server.*连不上/).waitFor();
    await app.inspect("computers-zh");
    await tap(/Train the model/);
    await app.inspect("computers-session-zh");
    await tap("返回");
    await tap("设置");
    await app.inspect("computers-settings-zh");
    await tap("添加电脑");
    await app.inspect("computers-add-zh");
  });
});
