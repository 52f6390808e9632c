import assert from "node:assert/strict";
import { HostError } from "../../src/host/errors.ts";
import { startWebLab } from "../../testkit/bridge/web_stack.ts";
import { browserTest } from "../../testkit/browser/chromium.ts";
import { reply, user } from "../../testkit/dsh/log_events.ts";
import { eventually } from "../../testkit/inbox.ts";

const DESKTOP = { isMobile: false, hasTouch: false };
const SAMPLE =
  `# Title\r\n\r\nOne *two*\nthree\n\n1. a\n\n2. b\n   - c\n\n   more\n\nName\n---\n\n\`\`\`js\nlet a;\n\nlet b;\n\`\`\`

| a | b |\n| - | -: |\n| 1 | 2 |\n\n> quoted\nlazily\n\n    indented\n\n    still\n\nSee [this][ref].\n\nA[^1] $x$\n$$\na\n=\n\nb\n\nc\n$$\n\n[^1]: Note\n\n    more\n\nB\n\nC\n\n[ref]: https://example.com/\n\nEnd`;

browserTest("a conversation in the web app", async (t) => {
  await using web = await startWebLab({}, DESKTOP);
  const { lab: { dsh }, app, app: { page, sees } } = web;
  for (let n = 0; n < 150; n++) dsh.log("s1", user(`Question ${n}`), reply(`Answer ${n}\n\n${"word ".repeat(n % 40)}`));
  await app.tap(/Title of s1/);
  await sees("Answer 149");
  const scroller = page.getByRole("region", { name: "Conversation" });
  const frame = () => page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve))));

  for (const overflowAnchor of ["auto", "none"]) {
    await t.step(`older rows come in without a jump, with scroll anchoring ${overflowAnchor}`, async () => {
      const moved = await scroller.evaluate(async (it, overflowAnchor) => {
        it.style.overflowAnchor = overflowAnchor;
        const first = it.querySelector(".row");
        it.scrollTop = 300;
        const { top } = first.getBoundingClientRect();
        while (it.querySelector(".row") === first) await new Promise(requestAnimationFrame);
        return first.getBoundingClientRect().top - top;
      }, overflowAnchor);
      assert(Math.abs(moved) <= 1, `It moved by ${moved}`);
    });
  }

  await t.step("a reader who has scrolled up is left there, and every row is there once", async () => {
    await scroller.evaluate((it) => it.scrollTop = 0);
    await sees("Question 0");
    await frame();
    const before = await scroller.evaluate((it) => it.scrollTop);
    dsh.log("s1", reply("Latest"));
    await sees("Latest");
    await frame();
    assert.equal(await scroller.evaluate((it) => it.scrollTop), before);
    assert.deepEqual(
      await page.locator(".bubble").allTextContents(),
      Array.from({ length: 150 }, (_, n) => `Question ${n}`),
    );
    await app.tap("Go to the latest");
    await page.locator(".to-end").waitFor({ state: "hidden" });
  });

  await t.step("Markdown that is streamed ends as it is when drawn whole", async () => {
    const stream = dsh.stream("s1");
    const last = () => page.locator(".markdown").last();
    for (const piece of SAMPLE.match(/[^]{1,3}/g)) {
      stream.say(piece);
      await frame();
    }
    await last().getByText("End").waitFor();
    const enhanced = () => Promise.all([".hljs-keyword", "math"].map((it) => last().locator(it).nth(1).waitFor()));
    await enhanced();
    const streamed = await last().innerHTML();
    stream.finish(reply(SAMPLE));
    await page.reload();
    await sees("End");
    await enhanced();
    assert.equal(streamed, await last().innerHTML());
    assert.match(streamed, /<td align="right">2.*<a href="https:\/\/example.com\/"/s);
  });

  await t.step("typing several lines does not leave the end", async () => {
    await app.box.fill("one\ntwo\nthree\nfour");
    await app.box.pressSequentially("!!");
    await frame();
    assert.equal(await page.locator(".to-end").count(), 0);
    await app.box.fill("");
  });

  await t.step("a slow drag leaves the end of a stream", async () => {
    const stream = dsh.stream("s1");
    stream.say("Growing");
    await sees("Growing");
    for (let n = 0; n < 10; n++) {
      // As far as a finger at 100 pixels a second comes in a frame.
      await scroller.evaluate((it) => it.scrollTop -= 2);
      await frame();
      const before = await scroller.evaluate((it) => it.scrollTop);
      stream.say(`\n\nLine ${n}`);
      await sees(`Line ${n}`);
      await frame();
      assert.equal(await scroller.evaluate((it) => it.scrollTop), before);
    }
    stream.finish(reply("Grown"));
    await app.tap("Go to the latest");
  });

  await t.step("the second tap of two on the way to the end approves nothing", async () => {
    dsh.askApproval("s1", "unseen");
    await app.button("Allow").click({ trial: true });
    await scroller.evaluate((it) => it.scrollTop -= 2000);
    await app.button("Go to the latest").dblclick({ delay: 50 });
    await frame();
    assert.deepEqual([await page.locator(".card").count(), dsh.answers], [1, []]);
    dsh.settle("unseen");
  });

  await t.step("a draft is the same in two tabs", async () => {
    const tab = await page.context().newPage();
    await tab.goto(page.url());
    await tab.getByLabel("Message", { exact: true }).fill("typed there");
    await eventually(async () => await app.box.inputValue() === "typed there");
    await tab.close();
  });

  await t.step("a session that cannot be read again says so, until it can", async () => {
    dsh.faults.page = () => Promise.reject(new HostError("invalid", "The log is locked"));
    dsh.log("s1", { type: "step/end", data: {} });
    web.hop.cut();
    await sees("The log is locked");
    delete dsh.faults.page;
    await app.tap("Try again");
    await app.lacks(".fault");
  });

  await t.step("a notice about another session leads to that session", async () => {
    // On a busy machine, checking the screen takes longer than a toast stays.
    await page.evaluate(() => {
      const later = setTimeout;
      globalThis.setTimeout = (run, ms) => later(run, ms === 6000 ? 600_000 : ms);
    });
    dsh.askApproval("s2", "a1");
    await sees("Approval needed", ".toast");
    await app.inspect("toast");
    await app.tap(/Approval needed/);
    await sees("Title of s2", ".heading");
    dsh.settle("a1");
    await app.lacks(".card");
  });

  await t.step("free text takes the place of a single choice", async () => {
    dsh.askQuestion("s2", "q1");
    await app.press(page.getByRole("radio"));
    await page.getByLabel("Something else").fill("都不要");
    await app.tap("Answer");
    await app.lacks(".card");
    assert.deepEqual(dsh.answers, [["q1", { answers: [{ id: "q", selected: [], custom: "都不要" }] }]]);
  });

  await t.step("nothing is under a notch or a home bar", async () => {
    const tools = await page.context().newCDPSession(page);
    await tools.send("Emulation.setSafeAreaInsetsOverride", { insets: { top: 59, bottom: 34 } });
    await eventually(async () => (await page.locator(".detail .bar").boundingBox()).y === 59);
    const { y, height } = await page.locator(".entry").boundingBox();
    assert.equal(y + height, page.viewportSize().height - 34);
  });

  await t.step("Enter sends, but not while it chooses a character", async () => {
    await app.box.focus();
    const ime = await page.context().newCDPSession(page);
    await ime.send("Input.imeSetComposition", { text: "nihao", selectionStart: 5, selectionEnd: 5 });
    await ime.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Enter", windowsVirtualKeyCode: 13 });
    await ime.send("Input.insertText", { text: "你好" });
    // As in Safari, where the key comes after the composition has ended.
    await ime.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Enter", windowsVirtualKeyCode: 229 });
    await app.box.press("Shift+Enter");
    await app.box.pressSequentially("x");
    await app.box.press("Enter");
    await eventually(() => dsh.prompts.length > 0);
    assert.deepEqual(dsh.prompts.map(({ content }) => content[0].text), ["你好\nx"]);
  });
});
