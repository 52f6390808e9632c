import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { setTimeout as sleep } from "node:timers/promises";
import { ROOT } from "../testkit/bridge/cli.ts";
import { startWebLab } from "../testkit/bridge/web_stack.ts";
import { reply, toolCall, toolResult, turnEnd, turnStart, user } from "../testkit/dsh/log_events.ts";
import { eventually } from "../testkit/inbox.ts";
import { against, percentile, printTable } from "./figures.ts";

const ROWS = 2000;
const ROUNDS = 3;
const TOKENS = { count: 1000, perSecond: 100, letters: 8 };
const TARGETS = { kb: 120, taskMs: 50 };
/** The page loads these on first use. The service worker fetches them in the background. */
const LAZY = ["scan.js", "math.js", "highlight.js"];

const SECTION = `## Step\n\nThe **handler** reads \`next\`, and [this note](https://example.com) says why. It then:

- checks the path\n- keeps the query\n\n\`\`\`ts\nconst target = new URL(next, base);\nredirect(target.href);\n\`\`\`\n\n`;

/** The web app that the bundle holds, in Chromium, on a fake host. */
export async function webApp() {
  const files = JSON.parse(readFileSync(join(ROOT, "dist/web.json"), "utf8"));
  const kbOf = (names) => names.reduce((sum, name) => sum + Buffer.from(files[name], "base64").length / 1000, 0);
  const all = Object.keys(files).filter((name) => !LAZY.includes(name));
  const html = String(gunzipSync(Buffer.from(files["index.html"], "base64")));
  const first = all.filter((name) => name === "index.html" || (html.includes(`"/${name}"`) && !name.endsWith(".png")));
  const sizes = { "Before the first screen": first, "In all": all };
  printTable(
    "The web app's first load",
    Object.entries(sizes).map(([name, names]) => ({
      Files: name,
      "KB gzipped": kbOf(names).toFixed(0),
      Target: against(kbOf(names), TARGETS.kb),
    })),
  );

  await using web = await startWebLab({ webApp: () => Promise.resolve(files) });
  const { lab: { dsh }, app, app: { page } } = web;
  for (let n = 0; n < ROWS / 4; n++) {
    dsh.log(
      "s1",
      user(`Question ${n}`),
      toolCall(`c${n}`, "npm test"),
      toolResult(`c${n}`, "ok"),
      reply(SECTION),
      reply("Done."),
    );
  }
  await app.tap(/Title of s1/);
  await eventually(() =>
    page.locator(".transcript .scroll").evaluate((it, rows) => {
      it.scrollTop = it.scrollTop > 0 ? 0 : 100;
      return it.querySelectorAll(".row").length === rows;
    }, ROWS)
  );
  await app.tap("Go to the latest");
  await sleep(2000);

  const rows = [];
  for (let round = 1; round <= ROUNDS; round++) {
    const tasks = await web.browser.tasksOf(app, () => playTurn(dsh, round));
    assert.match(await page.locator(".row").last().innerText(), new RegExp(`End of ${round}\\s*$`));
    const longest = Math.max(...tasks);
    const figures = {
      Tasks: tasks.length,
      "p99 ms": percentile(tasks, 0.99).toFixed(1),
      "Longest ms": longest.toFixed(1),
    };
    rows.push({ Round: round, ...figures, Target: against(longest, TARGETS.taskMs) });
  }
  printTable(`Main-thread tasks while a turn streams into ${ROWS} rows, at ${TOKENS.perSecond} tokens a second`, rows);
}

async function playTurn(dsh, round) {
  const text = `${SECTION.repeat(TOKENS.count * TOKENS.letters / SECTION.length)}End of ${round}`;
  dsh.log("s1", turnStart(), user("Go on"), toolCall(`r${round}`, "npm test"), toolResult(`r${round}`, "ok"));
  const stream = dsh.stream("s1");
  for (let at = 0; at < text.length; at += TOKENS.letters) {
    stream.say(text.slice(at, at + TOKENS.letters));
    await sleep(1000 / TOKENS.perSecond);
  }
  stream.finish(reply(text));
  dsh.log("s1", turnEnd());
  await sleep(1000);
}
