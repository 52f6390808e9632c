import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startWebStack } from "../testkit/bridge/web_stack.ts";
import { startPoorLink } from "../testkit/net/poor_link.ts";
import { git } from "../testkit/system/git.ts";
import { against, percentile, printTable } from "./figures.ts";

const OUTPUT_LINES = 50_000;
const DIFF_LINES = 10_000;
const ROUNDS = 3;
/** A quick fling moves about this far in a frame. Each round also jumps, as a drag of the scroll bar does. */
const SCROLL = { frames: 600, pixelsPerFrame: 120, framesPerJump: 20, jumpPixels: 40_000 };
const TARGETS = { taskMs: 50, firstScreenMs: 1500, approvalMs: 1500 };

/** Text that deflates about as well as a real log or program does. */
const noise = (n) => createHash("sha256").update(String(n)).digest("hex");
const lines = (count, line) => Array.from({ length: count }, (_, n) => `${line(n)}\n`).join("");
const logLine = (n) =>
  `\x1b[32mPASS\x1b[0m test/${noise(n).slice(0, 8)}_test.ts > case ${n} \x1b[2m(${n % 97} ms)\x1b[0m`;
const codeLine = (n, word) =>
  `  const item${noise(n).slice(0, 8)} = ${word}(options, "${noise(n).slice(8, 20)}", ${n});`;

/** A long output and a long diff in Chromium, from the real DSH and git. */
export async function webViewer() {
  await using web = await startWebStack();
  const { stack, stack: { socket, dsh: { project } } } = web;
  // Every fourth line changes, which makes five lines of diff for four of the file.
  const code = (word) => lines(DIFF_LINES * 4 / 5, (n) => codeLine(n, n % 4 ? "read" : word));
  writeFileSync(join(project, "big.ts"), code("read"));
  writeFileSync(join(project, "test.log"), lines(OUTPUT_LINES, logLine));
  for (const args of [["init"], ["add", "--all"], ["commit", "--message", "Start"]]) git(project, ...args);
  writeFileSync(join(project, "big.ts"), code("load"));
  const sessionId = await stack.session();
  await stack.prompt(sessionId, "!bash cat test.log");
  const { seq, tool: { callId } } = (await socket.event(sessionId, "tool.start")).data;
  await socket.event(sessionId, "turn.end");
  const views = [
    { name: `${OUTPUT_LINES} lines of output`, hash: `output?seq=${seq}&callId=${callId}`, count: OUTPUT_LINES },
    { name: `A diff of ${DIFF_LINES} lines`, hash: "diff?path=big.ts", count: DIFF_LINES },
  ];
  const show = ({ page }, hash = "") => page.evaluate((it) => void (location.hash = it), `#s/${sessionId}/${hash}`);

  const app = await web.pairedApp(sessionId);
  const scrolled = [];
  for (const { name, hash, count } of views) {
    for (let round = 1; round <= ROUNDS; round++) {
      await show(app, hash);
      await app.page.locator(".view [data-at]").first().waitFor();
      let reached;
      const tasks = await web.browser.tasksOf(app, async () => reached = await app.page.evaluate(scroll, SCROLL));
      assert(reached >= count - 1, `${name}: only reached line ${reached}`);
      const longest = Math.max(...tasks);
      const figures = { "p99 ms": percentile(tasks, 0.99).toFixed(1), "Longest ms": longest.toFixed(1) };
      scrolled.push({ View: name, Round: round, ...figures, Target: against(longest, TARGETS.taskMs) });
      await show(app);
      await app.lacks(".view");
    }
  }
  printTable("Main-thread tasks while scrolling from the first line to the last", scrolled);
  await app.page.close();

  using link = await startPoorLink(stack.bridge.localUrl);
  const slow = await web.browser.newPhone();
  await slow.page.goto(`${link.url}/${new URL((await stack.cli.json("pair")).webUrl).hash}`);
  await slow.page.locator(".session").first().waitFor();
  const timed = [];
  for (const { name, hash } of views) {
    for (let round = 1; round <= ROUNDS; round++) {
      await show(slow);
      await slow.idle();
      // Lets the link drain what the round before has asked for.
      await sleep(3000);
      const shownAt = appearance(slow, ".view [data-at]");
      const openedAt = Date.now();
      await show(slow, hash);
      const firstMs = await shownAt - openedAt;
      await slow.tap("Go to the end");
      const bannerAt = appearance(slow, ".view .banner");
      await stack.prompt(sessionId, "!approve true");
      const { requestId } = await socket.next("s2c.pending.approval");
      const askedAt = Date.now();
      const approvalMs = await bannerAt - askedAt;
      assert(await slow.page.locator(".toolbar .spinner").count(), "The download ended before the approval came");
      await socket.ask("c2s.approval.respond", { requestId, decision: "deny" });
      await socket.event(sessionId, "turn.end");
      timed.push({
        View: name,
        Round: round,
        "First screen ms": firstMs,
        Target: against(firstMs, TARGETS.firstScreenMs),
        "Approval ms": approvalMs,
        "Its target": against(approvalMs, TARGETS.approvalMs),
      });
    }
  }
  printTable("At 50 KB/s and 150 ms: the first screen, and an approval while the rest loads", timed);
}

/** When an element first appears, by the page's own clock. */
function appearance({ page }, selector) {
  return page.evaluate((selector) =>
    new Promise((resolve) => {
      const look = () => document.querySelector(selector) ? resolve(Date.now()) : requestAnimationFrame(look);
      look();
    }), selector);
}

/** Runs in the page. Resolves to the index of the last line. */
async function scroll({ frames, pixelsPerFrame, framesPerJump, jumpPixels }) {
  const view = document.querySelector(".view .scroll");
  const isAtEnd = () => view.scrollTop + view.clientHeight >= view.scrollHeight - 2 && !view.querySelector(".spinner");
  for (let frame = 1; frame < frames || !isAtEnd(); frame++) {
    view.scrollBy(0, frame > frames / 2 && frame % framesPerJump === 0 ? jumpPixels : pixelsPerFrame);
    await new Promise(requestAnimationFrame);
  }
  await new Promise(requestAnimationFrame);
  return Number([...view.querySelectorAll("[data-at]")].at(-1).dataset.at);
}
