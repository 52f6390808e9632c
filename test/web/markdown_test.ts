import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { startWebLab } from "../../testkit/bridge/web_stack.ts";
import { browserTest } from "../../testkit/browser/chromium.ts";
import { reply } from "../../testkit/dsh/log_events.ts";
import { eventually } from "../../testkit/inbox.ts";

const TABLE = `| 方案名称 | 适用场景 | 主要优点 | 主要缺点 | 预计工期 | 费用 |
| - | - | - | - | - | -: |
| 整体迁移 | 数据量较小的系统 | 步骤简单，容易回滚 | 需要停机，而且停机的时间会随着数据量的增长而变长 | 3~5天 | 100 |
`;
const WIDE_TEX = Array.from({ length: 20 }, (_, n) => `a_{${n}}x^{${n}}`).join(" + ");
const MATH = String.raw`**注意：**请先备份。工期3~5天，费用100~200元，~~作废~~。It costs $5 and $10 &amp; more[^cost].

设 \(x_1\) 与 $x_2$ 是 $ax^2+bx+c=0$ 的根[^根]，则

$$x_{1,2} = \frac{-b \pm \sqrt{b^2-4ac}}{2a}$$

\[
\begin{aligned} f(x) &= \sum_{i=1}^n \left(\frac{x_i}{2}\right)^2 \\ A &= \begin{pmatrix} 1 & 0 \\ 0 & \boxed{\pmb{1}} \end{pmatrix} \end{aligned}
\]

$$${WIDE_TEX}$$

Not valid: $\nosuch{x}$, and no note: [^a-z].

[^根]: 假设 $a \ne 0$。
[^cost]: Before tax.`;

browserTest("replies in the web app", async (t) => {
  // A service worker has the typesetter in its cache, so that no fetch of it could fail.
  await using web = await startWebLab({}, { viewport: { width: 320, height: 780 }, serviceWorkers: "block" });
  const { lab: { dsh }, app, app: { page, sees } } = web;
  const fetched = [];
  page.on("request", (request) => fetched.push(new URL(request.url()).pathname));
  dsh.log("s1", reply("Hello"));
  await app.tap(/Title of s1/);
  await sees("Hello");
  const last = page.locator(".markdown").last();
  const textsOf = (selector) => last.locator(selector).allTextContents();
  async function show(text, end) {
    dsh.log("s1", reply(text));
    await sees(end, ".markdown");
  }

  await t.step("a formula shows its TeX until the typesetter can be fetched", async () => {
    assert.deepEqual(fetched.filter((path) => /math|highlight/.test(path)), []);
    await page.route("**/math.js", (route) => route.abort());
    const failed = page.waitForEvent("requestfailed");
    await show(MATH, "Before tax");
    await failed;
    assert.deepEqual((await textsOf(".formula > code")).slice(0, 2), ["x_1", "x_2"]);
    await last.locator(".footnotes math").waitFor();
    await eventually(async () => await last.locator("math").count() === 7);
    assert.deepEqual(await textsOf(".formula > code"), ["\\nosuch{x}"]);
    assert.deepEqual([await textsOf("strong"), await textsOf("del")], [["注意："], ["作废"]]);
    await sees("It costs $5 and $10 & more");
    const overflows = await last.locator(".display").evaluateAll((all) =>
      all.map((it) => [it.scrollWidth > it.clientWidth, it.scrollHeight > it.clientHeight])
    );
    assert.deepEqual(overflows, [[false, false], [false, false], [true, false]]);
    assert.match(await last.locator("mtd").first().evaluate((it) => getComputedStyle(it).textAlign), /right/);
    await app.inspect("math-320");
  });

  await t.step("footnotes are numbered as they stream, and lead within their own reply", async () => {
    assert.deepEqual(await textsOf("sup"), ["1", "2"]);
    assert.match((await textsOf(".footnotes li")).join(), /^Before tax.*假设/);
    await sees("no note: [^a-z].");
    const stream = dsh.stream("s1");
    const text = `Claim[^cost]${"\n\nFiller".repeat(30)}\n\n[^cost]: Second`;
    stream.say(text.slice(0, -15));
    await sees("Claim[^cost]");
    stream.say(text.slice(-15));
    await sees("Second");
    const before = [page.url(), await page.evaluate(() => history.length)];
    await last.getByRole("link", { name: "Footnote 1", exact: true }).click();
    assert.match(await page.locator(":focus").textContent(), /^Second/);
    await last.getByRole("link", { name: /^Back/ }).press("Enter");
    assert.equal(await last.locator("sup :focus").count(), 1);
    assert.deepEqual([page.url(), await page.evaluate(() => history.length)], before);
    stream.finish(reply(text));
    await page.reload();
    await sees("Second");
  });

  await t.step("a wide table scrolls, and its short cells stay on one line", async () => {
    await show(
      `${TABLE}\n| a | b |\n| - | - |\n| 1 | 2 |\n\n\`\`\`py\ndef f(x):  # 注释\n    return "a" * 2\n\`\`\``,
      "注释",
    );
    const lines = await last.locator("table").first().locator("th, td").evaluateAll((cells) =>
      cells.map((cell) => {
        const range = new Range();
        range.selectNodeContents(cell);
        return range.getClientRects().length;
      })
    );
    assert.deepEqual(lines, [1, 1, 1, 1, 1, 1, 1, 1, 1, 3, 1, 1]);
    const scrolls = await last.locator(".table").evaluateAll((all) => all.map((it) => it.scrollWidth > it.clientWidth));
    assert.deepEqual(scrolls, [true, false]);
    await last.locator(".hljs-keyword").first().waitFor();
    await app.inspect("table-320");
  });

  await t.step("code is coloured only when it comes near the view", async () => {
    await show(`\`\`\`js\nlet far;\n\`\`\`${"\n\nFiller".repeat(150)}\n\n\`\`\`js\nconst near = 1;\n\`\`\``, "near");
    await page.reload();
    await last.locator(".hljs-number").waitFor();
    assert.deepEqual(await textsOf(".hljs-keyword"), ["const"]);
    await last.locator("pre").first().scrollIntoViewIfNeeded();
    await eventually(async () => (await textsOf(".hljs-keyword")).length === 2);
    await app.tap("Go to the latest");
  });

  const growing = [
    ["code", "pre", `\`\`\`js\nlet a = "${"wide ".repeat(30)}";\n`, "let more;\n", "```"],
    ["code in a list", "pre", `1. Run\n   \`\`\`js\n   let ${"a".repeat(99)};\n`, "   let more;\n", "   ```"],
    ["a table", ".table", TABLE, "| more | 2 | 3 | 4 | 5 | 6 |\n", ""],
    ["a formula", ".display", `$$\n${WIDE_TEX}\n`, "+ more\n", "$$"],
  ];
  for (const [name, selector, start, more, end] of growing) {
    await t.step(`${name} keeps its scroll, its colour and the selection while it streams`, async () => {
      const stream = dsh.stream("s1");
      stream.say(`Before ${name}\n\n${start}`);
      await sees(`Before ${name}`);
      if (selector === "pre") await last.locator(".hljs-keyword").waitFor();
      await last.locator(selector).evaluate((it) => {
        it.scrollLeft = 60;
        getSelection().selectAllChildren(it.closest(".markdown").firstChild);
        globalThis.keyword = it.querySelector(".hljs-keyword") ?? it;
      });
      for (let n = 1; n <= 3; n++) {
        stream.say(more);
        await eventually(async () => (await last.textContent()).split("more").length > n);
      }
      stream.say(`${end}\n\nAfter ${name}`);
      stream.finish(reply(`Before ${name}\n\n${start}${more.repeat(3)}${end}\n\nAfter ${name}.`));
      await sees(`After ${name}.`);
      if (selector === "pre") await last.locator(".hljs-keyword").nth(3).waitFor();
      if (selector === ".display") await last.locator("math").waitFor();
      const kept = await last.locator(selector).evaluate((
        it,
      ) => [it.scrollLeft, `${getSelection()}`.trim(), keyword.isConnected]);
      assert.deepEqual(kept, [60, `Before ${name}`, true]);
    });
  }

  await t.step("a path opens its file", async () => {
    await show(
      "见src/a.ts:12、`README.md`、[说明](./文档/说明.md) 和 `https://a.example/b.ts`，not `console.log`.",
      "说明",
    );
    const hrefs = await last.locator("a").evaluateAll((all) =>
      all.map((it) => decodeURIComponent(it.getAttribute("href")))
    );
    assert.deepEqual(hrefs, [
      "#s/s1/file?path=src/a.ts&line=12",
      "#s/s1/file?path=README.md",
      "#s/s1/file?path=./文档/说明.md",
      "https://a.example/b.ts",
    ]);
    await last.getByRole("link", { name: "src/a.ts:12" }).click();
    assert.deepEqual(await page.evaluate(() => [location.hash, history.state]), [
      "#s/s1/file?path=src%2Fa.ts&line=12",
      { hasBack: true },
    ]);
    await page.goBack();
  });

  /** Picks PNGs that go from black to red along their length, so that a part's colours tell where it is from. */
  async function pick(...sizes) {
    const urls = await page.evaluate((sizes) =>
      sizes.map(([width, height]) => {
        const context = Object.assign(document.createElement("canvas"), { width, height }).getContext("2d");
        context.fillStyle = context.createLinearGradient(0, 0, ...width > height ? [width, 0] : [0, height]);
        ["#000", "#f00"].forEach((colour, at) => context.fillStyle.addColorStop(at, colour));
        context.fillRect(0, 0, width, height);
        return context.canvas.toDataURL();
      }), sizes);
    const files = urls.map((url) => ({
      name: "shot.png",
      mimeType: "image/png",
      buffer: Buffer.from(url.split(",")[1], "base64"),
    }));
    await page.locator("input[type=file]").setInputFiles(files);
    await page.waitForFunction(() => !document.querySelector("input[type=file]").value);
    return await page.locator(".attached img").evaluateAll((all) =>
      Promise.all(all.map(async (image) => {
        await image.decode();
        const { naturalWidth: width, naturalHeight: height } = image;
        const context = new OffscreenCanvas(width, height).getContext("2d");
        context.drawImage(image, 0, 0);
        const [from, to] = [[0, 0], [width - 1, height - 1]].map((at) => context.getImageData(...at, 1, 1).data[0]);
        return { size: `${width}×${height}`, from, to };
      }))
    );
  }
  async function removeAll() {
    while (await page.locator(".attached li").count() > 0) await app.tap(/^Remove/);
    assert.equal(await page.locator(".composer .note").count(), 0);
  }

  await t.step("a long screenshot is sent as overlapping parts", async () => {
    for (const [size, expected] of [[[1080, 12000], "693×2000"], [[12000, 1080], "2000×693"]]) {
      const parts = await pick(size);
      assert.deepEqual(parts.map(({ size }) => size), Array(4).fill(expected));
      assert(parts[0].from < 4 && parts[3].to > 251);
      assert(
        parts.slice(1).every(({ from }, at) => parts[at].to > from && parts[at].to - from < 8),
        JSON.stringify(parts),
      );
      await sees("cut into 4 overlapping parts", ".composer");
      if (size[0] < size[1]) await removeAll();
    }
    await app.tap("Send");
    await app.lacks(".composer .note");
    await eventually(() => dsh.prompts.length > 0);
    assert.equal(dsh.prompts[0].content.filter(({ type }) => type === "image").length, 4);
  });

  await t.step("the composer warns of an image that was shrunk much or cut short", async () => {
    const parts = await pick([1080, 12000], [1170, 2532], [300, 200]);
    assert.deepEqual(parts.map(({ size }) => size), ["400×2000", "400×2000", "924×2000", "300×200"]);
    assert.deepEqual(await app.texts(".composer .note"), [
      "shot.png: only the first 87% fits in this message. Crop it to send the rest.",
    ]);
    await app.inspect("long-screenshot");
    await removeAll();
    await pick([5000, 2100]);
    await sees("shrunk to 40%", ".composer .warning");
  });
});
