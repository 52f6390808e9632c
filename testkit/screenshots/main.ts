// `deno task screenshots`: writes docs/images/, from the web app in Chromium on the real DSH with the scripted model.
// The text is set in Inter and Noto Sans CJK SC where those are installed.
import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { ROOT } from "../bridge/cli.ts";
import { startWebStack } from "../bridge/web_stack.ts";
import { createExampleProject } from "../example_project.ts";
import { eventually } from "../inbox.ts";
import { DSH, installDsh } from "../install.ts";
import { sessionsIn } from "./sessions.ts";

const LANGUAGES = [
  { locale: "en-US", folder: "docs/images", say: (english) => english },
  { locale: "zh-CN", folder: "docs/images/zh", say: (_english, chinese) => chinese },
];

await installDsh();
/** DSH brings this image library. A palette makes a screenshot a third of the size. */
const sharp = createRequire(DSH)("sharp");
for (const language of LANGUAGES) await photograph(language);

async function photograph({ locale, folder, say }) {
  await using web = await startWebStack();
  const { stack, hop } = web;
  const app = await web.pairedApp(undefined, {
    locale,
    timezoneId: morningZone(),
    deviceScaleFactor: 2,
    reducedMotion: "reduce",
  });
  const { page } = app;
  const ids = await playSessions(stack, sessionsIn(say));
  const show = (name, view = "") => page.goto(`${hop.url}/#s/${ids[name]}${view}`);
  mkdirSync(join(ROOT, folder), { recursive: true });

  async function save(name, colorScheme = "light") {
    await page.emulateMedia({ colorScheme });
    await app.settled();
    await page.evaluate(shortenHome, stack.dsh.home);
    assert(!(await page.locator("body").innerText()).includes(stack.root), `${name} shows a temporary folder`);
    await page.mouse.move(0, 0);
    await sharp(await page.screenshot()).png({ palette: true, dither: 0 }).toFile(join(ROOT, folder, `${name}.png`));
    console.log(`${folder}/${name}.png`);
  }

  await show("answered");
  await app.sees("4.99", ".markdown");
  await page.goto(`${hop.url}/#`);
  await app.sees("npm install zod", ".home");
  await app.sees(say("Discount codes work", "优惠码已经可用"), ".home");
  await save("sessions");

  await show("asking");
  await app.sees("npm install zod", ".card");
  await page.locator(".branch").waitFor();
  await page.locator(".row.tool summary").last().click();
  await app.lacks(".row.tool details[open]");
  await save("approval", "dark");

  await show("failed");
  await app.sees("30 passed, 1 failed", ".output");
  await page.locator(".branch").waitFor();
  await save("failure");

  await show("failed", "/diff?path=src/cart.js");
  await page.locator(".view ins .hljs-keyword").first().waitFor();
  const line = page.locator(".view .code-line", { hasText: "goods > 5000" });
  await eventually(async () => (await line.click(), await page.locator("dialog").count()));
  await page.locator("dialog textarea").fill(
    say("Keep >= here: 50.00 ships free.", "这里要保留 >=，满 50.00 就免运费。"),
  );
  await app.tap(say("Done", "完成"));
  await app.lacks("dialog");
  await save("diff");

  await show("working");
  await app.sees(say("The conversion is in", "换算已经写好"), ".markdown");
  await app.box.fill(say("Cover Swiss francs too.", "顺便也支持瑞士法郎。"));
  await app.tap(say("Send after this turn", "本轮结束后发送"));
  await app.button(say("Add to this turn", "插入本轮")).first().waitFor();
  await app.box.blur();
  await save("steering", "dark");
}

/** Plays each session until it ends, asks or hangs, and returns their ids by name. */
async function playSessions({ dsh, model, socket, prompt }, sessions) {
  for (const project of new Set(Object.values(sessions).map(({ project }) => project))) {
    createExampleProject(join(dsh.home, project));
  }
  const ids = {};
  for (const [name, session] of Object.entries(sessions)) {
    const { sessionId } = await socket.ask("c2s.session.create", { cwd: join(dsh.home, session.project) });
    await socket.ask("c2s.session.rename", { sessionId, title: session.title }, "s2c.session.renamed");
    await socket.open(sessionId);
    // The usage is for the context gauge, which would stand at 0%.
    model.scripts.set(session.prompt, session.script.map((line) => `!usage 180000\n${line}`).join("\n"));
    await prompt(sessionId, session.prompt);
    if (name !== "working" && name !== "asking") await socket.event(sessionId, "turn.end");
    ids[name] = sessionId;
  }
  return ids;
}

/** Runs in the page. DSH's home is a temporary folder, which is shown as `~`. */
function shortenHome(home) {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) texts.currentNode.data = texts.currentNode.data.replaceAll(home, "~");
}

/** A time zone in which it is now between 10 and 11, so that the list shows working hours whenever this runs. */
function morningZone() {
  const hoursBehindUtc = (new Date().getUTCHours() + 1) % 24 - 11;
  return `Etc/GMT${hoursBehindUtc < 0 ? "" : "+"}${hoursBehindUtc}`;
}
