// Seeing an agent's work in the web app, on the real DSH and git: tool cards, output, changes, comments and files.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../testkit/bridge/cli.ts";
import { startWebStack } from "../../testkit/bridge/web_stack.ts";
import { browserTest } from "../../testkit/browser/chromium.ts";
import { createExampleProject } from "../../testkit/example_project.ts";
import { eventually } from "../../testkit/inbox.ts";
import { git } from "../../testkit/system/git.ts";

const tool = (name, call) => `!tool ${name} ${JSON.stringify(call)}`;
const numbered = (count, line) => Array.from({ length: count }, (_, at) => line(at + 1)).join("\n");
const PNG = readFileSync(join(ROOT, "src/web/static/icon-192.png"));

browserTest("the agent's work in the web app", async (t) => {
  await using web = await startWebStack();
  const { stack, hop, stack: { socket, dsh: { project } } } = web;
  createExampleProject(project);
  const write = (path, data) => writeFileSync(join(project, path), data);
  const sessionId = await stack.session();
  const options = { viewport: { width: 320, height: 640 }, permissions: ["clipboard-read", "clipboard-write"] };
  const app = await web.pairedApp(sessionId, options);
  const { page, sees, tap, texts } = app;
  const turn = (...lines) => stack.turn(sessionId, lines.join("\n"));
  const show = (view = "") => page.goto(`${hop.url}/#s/${sessionId}${view}`);
  const follow = (name) => page.getByRole("link", { name }).last().click();
  const back = () => page.locator(".view").getByRole("button", { name: "Back" }).click();
  const lineWith = (hasText) => page.locator(".view .code-line", { hasText });
  const copied = async () => {
    await tap("Copy");
    await app.button("Copied").waitFor();
    return await page.evaluate(() => navigator.clipboard.readText());
  };
  async function unfold(hasText, result) {
    const summary = page.locator("summary", { hasText }).last();
    await summary.click();
    await summary.locator("..").getByText(result).first().waitFor();
  }
  /** Taps until the sheet opens, since a line ignores taps at first. */
  async function comment(line, text) {
    await eventually(async () => (await line.click(), await page.locator("dialog").count()));
    await page.locator("dialog textarea").fill(text);
    await app.inspect("comment");
    await tap("Done");
    await sees(text, ".view .lines");
  }

  await t.step("routine calls fold, and a failed command shows how it ended", async () => {
    await turn("!demo");
    await sees("A cart costs", ".markdown");
    await page.locator(".row.tool").last().scrollIntoViewIfNeeded();
    await sees("30 passed, 1 failed", ".output");
    const card = await page.locator(".row.tool").last().innerText();
    assert.match(
      card,
      /^Command\s+Import it[^]*cart\.tmp\nmv cart\.tmp src\/cart\.js\nnode test\.js\n[^]*FAIL free ship/,
    );
    assert.match(card, /Exit code 1 · \d+\.\d s/);
    assert.deepEqual(await texts(".run summary"), ["Searched once, read 2 files, ran 1 command"]);
    assert.deepEqual((await texts(".row.tool summary")).slice(0, 2).map((text) => text.replace(/\s+/g, " ")), [
      "Wrote src/discount.js +5 −0",
      "Edited src/cart.js +4 −3",
    ]);
    await app.inspect("failed-command");
  });

  await t.step("a card that is unfolded fetches its result even if that is out of view", async () => {
    const summary = page.locator("summary", { hasText: "Wrote" });
    // As when a card above it has filled, and pushed it past the edge.
    await summary.evaluate((it) => {
      it.scrollIntoView();
      it.style.marginBottom = "200vh";
    });
    await summary.click();
    await summary.locator("..").locator("ins").first().waitFor();
    await summary.evaluate((it) => it.removeAttribute("style"));
    await summary.click();
  });

  await t.step("a search shows its matches, a read numbered lines, and an edit its diff", async () => {
    await unfold("Searched once", "subtotal");
    await unfold(/^Searched\s*subtotal/, "const shipping");
    await unfold(/^Read\s*src\/cart/, "Lines 1 to 9 of 9");
    assert.deepEqual(await texts(".matches .number"), ["2", "7", "8"]);
    await page.locator(".run .hljs-keyword").first().waitFor();
    await app.inspect("read-and-search");
    await unfold("Edited", "const goods");
    await sees("const goods", ".tool-body ins");
    assert.deepEqual(
      await texts(".tool-body ins:has-text('function total') .changed").then((all) => all.join("")),
      ", code",
    );
    await app.inspect("edit");
    assert.doesNotMatch(await page.locator(".transcript").innerText(), /<\/?(path|content|type)>|\{"/);
    await follow(/^7\s*const shipping/);
    await sees("7", ".view .current .number");
    await back();
    await sees("Lines 1 to 9 of 9");
  });

  await t.step("one tap gives all the output, in colour, to find in and to copy", async () => {
    await follow(/All output/);
    await sees("PASS 1 at 1.00", ".view");
    const colors = await page.locator(".view .ansi-fg").evaluateAll((all) =>
      all.map((it) => getComputedStyle(it).color)
    );
    assert.equal(new Set(colors).size, 2);
    await tap("Find");
    await page.getByRole("searchbox", { name: "Find" }).fill("fail");
    await sees("1/2", ".find");
    await tap("Next match");
    await sees("30 passed", ".view .current");
    await app.inspect("output");
    assert.match(await copied(), /^PASS 1 at 1\.00\n[\w .,\n]*\n30 passed, 1 failed$/);
    await page.goBack();
    await app.lacks(".view");
  });

  await t.step("output past DSH's cut is all there, after a reload and a cut link too", async () => {
    await turn(String.raw`!bash printf 'fetching 1%%\r'; printf 'fetching 100%%\n'; seq -f '第 %g 行' 1 50000; exit 3`);
    await tap("Go to the latest");
    await sees("Exit code 3", ".output");
    await follow(/第 50000 行/);
    await page.reload();
    await sees("fetching 100%", ".view .lines");
    hop.goDown();
    await tap("Go to the end");
    await sees("This loads when the connection is back");
    hop.isDown = false;
    await app.lacks(".view > .note");
    await tap("Go to the end");
    await sees("第 50000 行", ".view .lines");
    assert(await page.locator(".terminal-line").count() < 300);
    assert.equal(await copied(), `fetching 100%\n${numbered(50000, (n) => `第 ${n} 行`)}`);
    await back();
  });

  await t.step("a long new file is paged, and an image is shown", async () => {
    write("logo.png", PNG);
    const content = numbered(450, (n) => `export const value${n} = "${"wide ".repeat(20)}";`);
    await turn(tool("write", { file_path: "src/long.js", content }), tool("read_image", { file_path: "logo.png" }));
    await eventually(() => page.locator(".tool-body img").evaluate((it) => it.naturalWidth === 192));
    await unfold(/long\.js\s*\+450/, "Show the whole diff");
    await follow("Show the whole diff");
    await tap("Go to the end");
    await sees("value450", ".view .lines");
    const overflow = () => page.locator(".view .scroll").evaluate((it) => it.scrollWidth > it.clientWidth);
    assert.equal(await overflow(), false);
    await tap("Wrap lines");
    assert.equal(await overflow(), true);
    await sees("value448", ".view .lines");
    await tap("Wrap lines");
    await back();
  });

  await t.step("the header and the Changes screen show what git sees, and follow each turn", async () => {
    await eventually(async () => /discounts\s+\+460 −4/.test(await page.locator(".branch").innerText()));
    await page.locator(".branch").dblclick();
    const files = async () => (await texts(".view .item")).map((text) => text.replace(/\s+/g, " "));
    await sees("5 files changed");
    assert.deepEqual(await files(), [
      "New logo.png Binary",
      "Edited cart.js src/ +5 −3",
      "New discount.js src/ +5 −0",
      "New long.js src/ +450 −0",
      "Deleted old_prices.js src/ +0 −1",
    ]);
    await app.inspect("changes");
    await follow(/cart\.js/);
    await page.locator(".view ins .hljs-keyword").first().waitFor();
    assert.deepEqual(await texts(".view .added .number"), ["1", "7", "8", "9", "10"]);
    await turn("!bash echo '// 完' >> src/cart.js");
    await sees("// 完", ".view ins");
    await app.inspect("diff");
  });

  await t.step("comments gather across files, outlive a reload, and go as one prompt", async () => {
    await comment(lineWith("goods > 5000"), "这里应该是 >=");
    await comment(lineWith(">= 5000"), "This was right");
    await tap("Next: discount.js");
    await comment(lineWith("const CODES"), "Read these from a file");
    await page.reload();
    await sees("Read these from a file", ".view .lines");
    await app.inspect("commented");
    await tap("Review 3 comments");
    await app.inspect("review");
    await app.button("Send to the agent").dblclick();
    await app.lacks(".view");
    await socket.event(sessionId, "turn.end");
    await app.idle();
    const prompts = (await texts(".row.user .bubble")).filter((text) => text.includes("review comments"));
    assert.deepEqual(prompts.map((text) => text.split("\n\n").slice(1)), [[
      "src/cart.js:7 (a removed line, by its old number)\n>   const shipping = subtotal(items) >= 5000 ? 0 : 499;",
      "This was right",
      "src/cart.js:9\n>   const shipping = goods > 5000 ? 0 : 499;",
      "这里应该是 >=",
      'src/discount.js:1\n> const CODES = { WELCOME: 0.1, "双十一": 0.25 };',
      "Read these from a file",
    ]]);
    await page.goBack();
    await sees("const CODES", ".view");
    assert.equal(await page.locator(".review-bar").count(), 0);
  });

  await t.step("what the agent has committed shows against the base", async () => {
    git(project, "add", "--all");
    git(project, "commit", "--message", "Add discounts");
    await show("/changes");
    await sees("Nothing differs from the last commit.");
    await tap("Since main");
    await sees("5 files changed");
    await follow(/logo\.png/);
    await sees("This is a binary file");
    await back();
    await sees("5 files changed");
  });

  await t.step("files can be browsed, found, read and saved, and none is run", async () => {
    write("page.html", "<script>document.title = 'ran'</script>\n");
    write("old.txt", Buffer.from([0xc4, 0xe3, 0xba, 0xc3]));
    write("../secret", "secret");
    symlinkSync("../secret", join(project, "link.txt"));
    await tap("Files");
    await sees("README.md", ".view");
    await app.inspect("files");
    await follow(/README/);
    await sees("注意：", ".view .markdown strong");
    await app.inspect("file-markdown");
    await follow("src/cart.js");
    await sees("export function total", ".view .lines");
    await app.inspect("file-code");
    await tap("Save or share");
    const [download] = await Promise.all([page.waitForEvent("download"), tap("Save")]);
    assert.equal(download.suggestedFilename(), "cart.js");
    assert.deepEqual(readFileSync(await download.path()), readFileSync(join(project, "src/cart.js")));
    await show("/files");
    await page.getByRole("searchbox", { name: "Find a file by name" }).fill("LOGO");
    await app.lacks(".view .item:has-text('README')");
    await follow(/logo\.png/);
    await eventually(() => page.locator(".view img").evaluate((it) => it.naturalWidth === 192));
    await back();
    assert.equal(await page.getByRole("searchbox", { name: "Find a file by name" }).inputValue(), "LOGO");
    for (
      const [path, text] of [
        ["page.html", "document.title = 'ran'"],
        ["old.txt", "not UTF-8 text"],
        ["link.txt", "outside the session's folder"],
        ["../secret", "outside the session's folder"],
        ["discount.js", "src/"],
      ]
    ) {
      await show(`/file?path=${path}`);
      await sees(text, ".view");
    }
    assert.notEqual(await page.title(), "ran");
  });

  await t.step("a path in a reply opens its file at that line, also after the bridge has restarted", async () => {
    await turn("!say See src/long.js:400");
    await stack.bridge.stop();
    await stack.startBridge();
    await show();
    await follow("src/long.js:400");
    await sees("value400", ".view .current");
    assert(await page.locator(".view .current").evaluate((it) => it.getBoundingClientRect().top < innerHeight));
  });

  await t.step("an approval shows over a file, and a double tap on the way to it does not answer it", async () => {
    const phone = await stack.phone.connect();
    await phone.ask("c2s.session.sendPrompt", { sessionId, text: "!approve touch allowed" });
    await sees("Needs approval", ".view");
    const allow = await page.locator(".card .primary").evaluate((it) => it.getBoundingClientRect().toJSON());
    await eventually(() => page.locator(".card .primary").evaluate((it) => !it.hasAttribute("aria-disabled")));
    const firstTapAt = Date.now();
    await follow("Needs approval");
    await app.lacks(".view");
    await app.tapAt({ x: allow.x + 20, y: allow.y + 20 }, firstTapAt + 200);
    assert.deepEqual(await page.evaluate(() => [lastClick.target.textContent, lastClick.defaultPrevented]), [
      "Allow",
      true,
    ]);
    await tap("Deny");
    await app.idle();
    assert(!existsSync(join(project, "allowed")));
    await page.locator(".row.tool", { hasText: "touch allowed" }).locator(".outcome[data-state=error]").waitFor();
    assert.equal((await texts(".row.tool summary b")).at(-1), "Command", "a denied command is not said to have run");
  });

  await t.step("in Chinese on a desktop, and without git or the scope", async () => {
    const desk = { locale: "zh-CN", viewport: { width: 1200, height: 800 }, isMobile: false };
    const other = await web.pairedApp(sessionId, desk);
    await other.page.goto(`${hop.url}/#s/${sessionId}/diff?path=src/cart.js&against=base`);
    await other.sees("点按某一行");
    await other.inspect("diff-desktop-zh");
    const cwd = join(project, "../plain");
    mkdirSync(cwd);
    const { sessionId: plain } = await (await stack.phone.connect()).ask("c2s.session.create", { cwd });
    await other.page.goto(`${hop.url}/#s/${plain}/changes`);
    await other.sees("会话的文件夹不在 git 仓库中。");
    const watcher = await web.pairedApp(sessionId, { flags: ["--scopes", "sessions.read"] });
    await watcher.sees("See src/long.js:400", ".markdown");
    assert.equal(await watcher.page.locator(".branch, .markdown a").count(), 0);
    await watcher.page.goto(`${hop.url}/#s/${sessionId}/changes`);
    await watcher.sees("must be allowed to read sessions and to send prompts");
  });
});
