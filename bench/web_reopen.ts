import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { SCOPES } from "../src/protocol/constants.ts";
import { startOtherLab, webApp } from "../testkit/bridge/web_stack.ts";
import { startBrowser } from "../testkit/browser/chromium.ts";
import { FakeDsh, hostSession } from "../testkit/dsh/fake_dsh.ts";
import { reply, toolCall, toolResult, user } from "../testkit/dsh/log_events.ts";
import { startPoorLink } from "../testkit/net/poor_link.ts";
import { against, median, medianRatio, printTable } from "./figures.ts";

const ROUNDS = 9;
const SESSIONS = 60;
const CPU_SLOWDOWN = 4;
const TARGETS = { shownMs: 300, liveMs: 1000, ratio: 1.2 };
const ANSWER = "The **handler** reads `next`, and then:\n\n- checks the path\n- keeps the query\n\nAll tests pass.";

/** What each screen has once it shows the stored copy, and once it shows what happened while the app was closed. */
const SCREENS = {
  List: { hash: "", shown: ".session", live: (round) => [".session", `News ${round}`] },
  Conversation: { hash: "#s/s0", shown: ".row", live: (round) => [".row", `Reply ${round}`] },
};

/** Runs in the page. Notes the time from the start of the navigation to the frame that has drawn each of the two. */
function watchScreen() {
  if (location.href === "about:blank") return;
  const { shown, live: [selector, text], count } = JSON.parse(sessionStorage.wanted ?? '{"live":[]}');
  const has = {
    shown: () => document.querySelector(shown),
    live: () => [...document.querySelectorAll(selector)].filter((it) => it.textContent.includes(text)).length >= count,
  };
  const timeOf = (isThere) =>
    new Promise((resolve) => {
      // A task that is posted from a frame's callback runs once that frame has been laid out and painted.
      const look = () => isThere() ? setTimeout(() => resolve(performance.now())) : requestAnimationFrame(look);
      requestAnimationFrame(look);
    });
  if (shown) globalThis.times = Promise.all([timeOf(has.shown), timeOf(has.live)]);
}

async function startComputer(name) {
  await using parts = new AsyncDisposableStack();
  const dsh = new FakeDsh(
    Array.from({ length: SESSIONS }, (_, at) => hostSession(`s${at}`, { cwd: `/project${at % 5}` })),
  );
  for (let n = 0; n < 30; n++) {
    dsh.log("s0", user(`Question ${n}`), toolCall(`c${n}`, "npm test"), toolResult(`c${n}`, "ok"), reply(ANSWER));
  }
  const { lab, hop } = parts.use(await startOtherLab({ name, dsh, webApp }));
  const { url } = parts.use(await startPoorLink(hop.url));
  const running = parts.move();
  const link = async () => `${url}/${new URL((await lab.admin.invite(SCOPES)).webUrl).hash}`;
  return { dsh, hop, url, link, [Symbol.asyncDispose]: () => running.disposeAsync() };
}

/** A phone that has used the app with these computers before. */
async function usedPhone(browser, [own, ...added]) {
  const app = await browser.newPhone();
  await app.page.addInitScript(watchScreen);
  await app.page.goto(await own.link());
  await app.sees("Title of s0");
  for (const [at, computer] of added.entries()) {
    await app.addComputer(await computer.link());
    await app.page.locator(".home .computers small", { hasText: "Connected" }).nth(at + 1).waitFor();
  }
  await app.page.evaluate(() => navigator.serviceWorker.ready);
  await app.page.goto(`${own.url}/#s/s0`);
  await app.sees("Question 29");
  await sleep(3000);
  return { ...app, tools: await app.page.context().newCDPSession(app.page) };
}

/** Closes the app, lets something happen on each computer in `awake`, and opens the app again. */
async function reopen({ page, tools }, awake, { hash, shown, live }, round) {
  const count = hash ? 1 : awake.length;
  await page.evaluate((wanted) => sessionStorage.wanted = JSON.stringify(wanted), { shown, live: live(round), count });
  await page.goto("about:blank");
  await tools.send("ServiceWorker.enable");
  await tools.send("ServiceWorker.stopAllWorkers");
  for (const { dsh } of awake) {
    dsh.add(hostSession(`new${round}`, { title: `News ${round}`, updatedAt: Date.now() }));
    dsh.log("s0", reply(`Reply ${round}`));
  }
  await sleep(500);
  await tools.send("Emulation.setCPUThrottlingRate", { rate: CPU_SLOWDOWN });
  await page.goto(`${awake[0].url}/${hash}`, { waitUntil: "commit" });
  await sleep(2000);
  const [shownMs, liveMs] = await page.evaluate(() => globalThis.times);
  await tools.send("Emulation.setCPUThrottlingRate", { rate: 1 });
  assert(shownMs < liveMs, "The first screen did not come from the phone's storage");
  await sleep(2500);
  await page.evaluate(() => delete sessionStorage.wanted);
  return { shownMs, liveMs };
}

/** A second open of the web app at 50 KB/s and 150 ms, in Chromium, on fake hosts. The two phones take turns. */
export async function webReopen() {
  await using parts = new AsyncDisposableStack();
  const computers = [];
  for (const name of ["laptop", "desk", "server", "lab", "asleep"]) {
    computers.push(parts.use(await startComputer(name)));
  }
  const browser = parts.use(await startBrowser());
  const phones = [];
  for (const paired of [computers.slice(0, 1), computers]) {
    const app = await usedPhone(browser, paired);
    phones.push({ app, awake: paired.slice(0, 4) });
  }
  computers.at(-1).hop.isBlackHole = true;

  const rows = [];
  let round = 100;
  for (const [name, screen] of Object.entries(SCREENS)) {
    const [one, five] = [[], []];
    for (let turn = 0; turn < ROUNDS; turn++) {
      for (const [at, { app, awake }] of phones.entries()) {
        [one, five][at].push(await reopen(app, awake, screen, round++));
      }
    }
    for (const [key, what] of [["shownMs", "last picture"], ["liveMs", "live"]]) {
      const [ones, fives] = [one, five].map((times) => times.map((it) => it[key]));
      const ratio = medianRatio(fives, ones);
      rows.push({
        Screen: `${name}, ${what}`,
        "One computer, ms": median(ones).toFixed(0),
        Target: against(median(ones), TARGETS[key]),
        "Five, one silent, ms": median(fives).toFixed(0),
        Ratio: ratio.toFixed(2),
        "Its target": against(ratio, TARGETS.ratio),
      });
    }
  }
  printTable(`A second open, with ${SESSIONS} sessions a computer and the CPU slowed ${CPU_SLOWDOWN} times`, rows);
}
