// Deliverables and the changes of turns in the web app, on the stand-in for a DSH that logs them.
import assert from "node:assert/strict";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../testkit/bridge/cli.ts";
import { startWebStack } from "../../testkit/bridge/web_stack.ts";
import { browserTest } from "../../testkit/browser/chromium.ts";
import { eventually } from "../../testkit/inbox.ts";

const tool = (name, call) => `!tool ${name} ${JSON.stringify(call)}`;

browserTest("what a turn has left behind, in the web app", async (t) => {
  await using web = await startWebStack({ host: { front: "current" } });
  const { stack, hop, stack: { root } } = web;
  const sessionId = await stack.session();
  const app = await web.pairedApp(sessionId, { viewport: { width: 320, height: 640 } });
  const { page, sees, tap } = app;
  const link = (name) => page.locator(".resources").getByRole("link", { name });
  /** The transcript from its end, as far as `expected` goes. */
  const endsWith = (...expected) =>
    eventually(async () => {
      const texts = await page.locator(".row:not(.system)").allInnerTexts();
      return expected.every((pattern, at) => pattern.test(texts.at(at - expected.length) ?? ""));
    });
  const chart = join(root, "chart.png");
  writeFileSync(chart, readFileSync(join(ROOT, "src/web/static/icon-192.png")));

  await t.step("deliverables show at once, and move below the last reply with the changes", async () => {
    const files = [{ path: "docs/<b>报告.md", description: "What was found" }, { path: chart }];
    const script = [
      tool("write", { file_path: "docs/<b>报告.md", content: "# Findings\nAll is well.\n" }),
      tool("write", { file_path: "main.js", content: "run();\n" }),
      tool("present", { files }),
      "!wait presented\n!say Here it is",
    ];
    await stack.prompt(sessionId, script.join("\n"));
    await link("<b>报告.md What was found").waitFor();
    stack.model.release("presented");
    await endsWith(/Here it is/, /报告\.md.*chart\.png/s, /2 files changed\s*\+3 −0/);
    assert.equal(await page.locator(".resources").count(), 2);
  });

  await t.step("a deliverable opens, also from outside the project and after a reload", async () => {
    await link("报告.md").dblclick();
    await page.getByRole("heading", { name: "Findings" }).waitFor();
    await tap("Show the source");
    await sees("All is well.", ".view .lines");
    await page.goBack();
    await link("chart.png").click();
    await page.reload();
    await eventually(() => page.locator("img.whole").evaluate((image) => image.naturalWidth === 192));
    await tap("Save or share");
    await page.locator("dialog").getByText("Save").first().waitFor();
    rmSync(chart);
    await page.reload();
    await sees("There is no such file.");
    await page.goto(`${hop.url}/#s/${sessionId}`);
  });

  await t.step("a changed file opens as that turn's diff", async () => {
    await page.locator(".resources summary").click();
    await app.inspect("resources");
    await link("main.js").click();
    await sees("run();", ".view .lines");
    await app.inspect("turn diff");
    await page.goBack();
  });

  await t.step("what came during a drop shows after it, and older pages bring their own", async () => {
    hop.swallow("up", "down");
    const edit = tool("edit", { file_path: "main.js", old_string: "run", new_string: "walk" });
    await stack.socket.event(sessionId, "turn.end");
    const calls = Array.from({ length: 55 }, (_, i) => `!todos [{"content":"${i}","status":"pending"}]`);
    await stack.turn(sessionId, [...calls, edit, "!say Edited"].join("\n"));
    hop.cut();
    await endsWith(/Edited/, /1 file changed\s*\+1 −1/);
    await page.reload();
    await endsWith(/Edited/, /1 file changed/);
    assert.equal(await link("chart.png").count(), 0);
    await tap("Earlier messages");
    await link("chart.png").waitFor({ state: "attached" });
  });

  await t.step("the changes of a turn that was stopped come after its calls", async () => {
    await stack.prompt(
      sessionId,
      `${tool("write", { file_path: "main.js", content: "walk();\nstop();\n" })}\n!bash sleep 100`,
    );
    await stack.socket.event(sessionId, "tool.start", ({ tool }) => tool.name === "bash");
    await stack.socket.ask("c2s.session.cancel", { sessionId });
    await endsWith(/Wrote/, /sleep 100/, /1 file changed/);
  });

  await t.step("in Chinese", async () => {
    const zh = await web.pairedApp(sessionId, { locale: "zh-CN" });
    await zh.page.locator(".resources summary", { hasText: "1 个文件" }).last().click();
    await zh.inspect("resources zh");
    await zh.page.close();
  });

  await t.step("once DSH has restarted, a diff says that it is gone and deliverables stay", async () => {
    await page.locator(".resources summary").last().click();
    await link("main.js").last().click();
    await sees("walk();", ".view .lines");
    await stack.stopDsh();
    await stack.startDsh();
    await stack.linked(true);
    await page.reload();
    await sees("DSH no longer has this diff.");
    await page.goBack();
    await tap("Earlier messages");
    await link("chart.png").waitFor({ state: "attached" });
    assert.equal(await page.locator(".resources summary").count(), 0);
  });
});
