// Drives a real Chromium at the size of a phone, through Playwright, with helpers to tap, read and check the web app.
import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { tempDir } from "../bridge/cli.ts";
import { startTcpHop } from "../net/tcp_hop.ts";
import { findProgram } from "../system/programs.ts";
import { trustRoot } from "./trust.ts";

export const CHROMIUM = Deno.env.get("TEST_CHROMIUM") ?? findProgram("chromium", "chromium-browser", "google-chrome");
/** If this names a folder, the tests save a screenshot of each screen there, in both themes. */
const SCREENSHOTS = Deno.env.get("TEST_SCREENSHOTS");

const PHONE = { viewport: { width: 390, height: 780 }, isMobile: true, hasTouch: true, locale: "en-US" };
/** Only names below .localhost resolve, so neither the browser nor a page can reach anything but loopback. */
const NAMES = "MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1";
const OFFLINE = [`--host-resolver-rules=${NAMES}`, "--no-proxy-server", "--disable-quic"];

const DISABLED_FEATURES = [
  // For each window Chromium would load pages of its own for the address bar, which takes seconds of CPU time.
  "PreloadTopChromeWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,SpareRendererForSitePerProcess",
  // This list replaces Playwright's, so it has those that keep the browser off the network and pages predictable.
  "AimEnabled,LensOverlay,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch",
  "AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,PaintHolding",
  "HttpsFirstBalancedModeAutoEnable,HttpsUpgrades",
];
const CHROMIUM_FLAGS = [...OFFLINE, `--disable-features=${DISABLED_FEATURES.join()}`];

const AXE_RULES = {
  // On a phone the list and a session are shown one at a time, and the list is not the main landmark.
  light: { rules: { "landmark-one-main": { enabled: false } } },
  // The themes differ only in colour.
  dark: { runOnly: ["color-contrast", "link-in-text-block"] },
};

/** Reported as ignored where there is no browser. */
export function browserTest(name, fn) {
  Deno.test({ name, fn, ignore: !CHROMIUM });
}

/** Disposal fails if a page has thrown, or broken its content security policy. `trustedRoot` is in PEM. */
export async function startBrowser(args = [], { trustedRoot } = {}) {
  const { chromium } = await import("playwright-core");
  const home = trustedRoot && tempDir();
  if (home) trustRoot(join(home.path, ".pki/nssdb"), trustedRoot);
  const env = home && { PATH: Deno.env.get("PATH"), HOME: home.path };
  const browser = await chromium.launch({ executablePath: CHROMIUM, args: [...CHROMIUM_FLAGS, ...args], env });
  const pageErrors = [];
  return {
    /** What pages have thrown or broken so far, for a test that expects some. */
    takeErrors: () => pageErrors.splice(0),
    /** The length in milliseconds of each task that the page runs during `work`. */
    async tasksOf({ page }, work) {
      await browser.startTracing(page, { categories: ["disabled-by-default-devtools.timeline"] });
      await work();
      const { traceEvents } = JSON.parse(await browser.stopTracing());
      const threads = traceEvents.filter(({ args }) => args?.name === "CrRendererMain").map(({ tid }) => tid);
      return traceEvents.filter(({ name, tid, dur }) => name === "RunTask" && dur && threads.includes(tid)).map((
        { dur },
      ) => dur / 1000);
    },
    /** A page with storage of its own, as on another phone. */
    async newPhone(options) {
      const context = await browser.newContext({ ...PHONE, deviceScaleFactor: SCREENSHOTS ? 2 : 1, ...options });
      context.setDefaultTimeout(Number(Deno.env.get("TEST_PATIENCE") ?? 60_000));
      context.on("weberror", (event) => pageErrors.push(event.error().stack));
      context.on("console", (line) => /Content Security Policy/.test(line.text()) && pageErrors.push(line.text()));
      await context.addInitScript(() => addEventListener("click", (event) => globalThis.lastClick = event, true));
      return withHelpers(await context.newPage());
    },
    async [Symbol.asyncDispose]() {
      await browser.close();
      home?.[Symbol.dispose]();
      assert.deepEqual(pageErrors, []);
    },
  };
}

/**
 * Runs in the page. Lists the controls that are under 44 px. A control's label counts as part of its target. Links are
 * left out, since one in a sentence is only as large as its words.
 */
function smallControls() {
  return [...document.querySelectorAll("button, input, select, textarea, summary")]
    .filter((control) => control.checkVisibility({ visibilityProperty: true }))
    .map((control) => [control, (control.closest("label") ?? control).getBoundingClientRect()])
    .filter(([, { width, height }]) => Math.min(width, height) < 43.9)
    .map(([control, { width, height }]) => `${width}×${height} ${control.outerHTML.slice(0, 100)}`);
}

/** Runs in the page. */
async function allStored() {
  const done = (request) => new Promise((resolve) => request.onsuccess = () => resolve(request.result));
  const found = [{ ...localStorage }];
  for (const { name } of await indexedDB.databases()) {
    const database = await done(indexedDB.open(name));
    for (const table of database.objectStoreNames) {
      const store = database.transaction(table).objectStore(table);
      found.push(await Promise.all([done(store.getAllKeys()), done(store.getAll())]));
    }
    database.close();
  }
  return JSON.stringify(found);
}

function withHelpers(page) {
  let devTools;
  const app = {
    page,
    button: (name) => page.getByRole("button", { name, exact: typeof name === "string" }),
    tap: (name) => app.press(app.button(name).last()),
    /** The app ignores a tap on a control that has just moved. This then taps again, as a person would. */
    async press(control) {
      do await control.click(); while (
        await page.evaluate(() => globalThis.lastClick?.defaultPrevented).catch(() => false)
      );
    },
    /** A tap that carries `ms` as its time, so that it counts as made then however slow the machine is. */
    async tapAt(point, ms) {
      devTools ??= await page.context().newCDPSession(page);
      const tap = { ...point, button: "left", clickCount: 1, timestamp: ms / 1000 };
      for (const type of ["mousePressed", "mouseReleased"]) {
        await devTools.send("Input.dispatchMouseEvent", { ...tap, type });
      }
    },
    sees: (text, within = "#app") => page.locator(within).getByText(text).filter({ visible: true }).first().waitFor(),
    lacks: (selector) => page.locator(selector).first().waitFor({ state: "detached" }),
    box: page.getByRole("textbox", { name: /^(Message|消息)$/ }),
    async send(text) {
      await app.box.fill(text);
      await app.tap("Send");
    },
    /** Goes from the list to "Add a computer", and submits `link`. */
    async addComputer(link) {
      await app.tap(/^(Settings|设置)$/);
      await app.tap(/^(Add a computer|添加电脑)$/);
      await page.getByRole("textbox").fill(link);
      await page.getByRole("textbox").press("Enter");
    },
    /** All that the page has in localStorage and IndexedDB, as text. */
    stored: () => page.evaluate(allStored),
    /** Puts the page in the background, or brings it back. */
    setHidden: (value) =>
      page.evaluate((value) => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
      }, value),
    idle: () => app.sees("Idle", ".heading"),
    /** Waits until no control ignores taps for having just appeared or moved. */
    async settled() {
      await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve))));
      await app.lacks("[aria-disabled=true]");
    },
    /** The texts of the rows that match. */
    texts: (selector) => page.locator(selector).allInnerTexts(),
    /** Checks the screen as it is with axe, in both themes, and that a finger can hit each control. */
    async inspect(name) {
      await app.settled();
      assert.deepEqual(await page.evaluate(smallControls), [], name);
      const { source } = (await import("axe-core")).default;
      await page.evaluate(`if (!window.axe) { ${source} }`);
      for (const colorScheme of ["dark", "light"]) {
        await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
        const options = { resultTypes: ["violations"], ...AXE_RULES[colorScheme] };
        const { violations } = await page.evaluate((options) => axe.run(options), options);
        if (SCREENSHOTS) {
          mkdirSync(SCREENSHOTS, { recursive: true });
          await page.screenshot({ path: join(SCREENSHOTS, `${name}-${colorScheme}.png`) });
        }
        assert.deepEqual(violations.map(({ id, nodes }) => `${name}, ${colorScheme}: ${id} ${nodes[0].html}`), []);
      }
    },
  };
  return app;
}

/**
 * A TCP proxy that gives the app one fixed address, even if the bridge restarts. `target()` is the bridge's URL now.
 */
export async function startHop(target) {
  const hop = await startTcpHop(() => !hop.isDown && new URL(target()).port, (pair) => {
    const { downstream, upstream } = Object.assign(pair, { up: !hop.isBlackHole, down: !hop.isBlackHole });
    downstream.on("data", (bytes) => pair.up && upstream.write(bytes));
    upstream.on("data", (bytes) => pair.down && downstream.write(bytes));
    for (const [one, other] of [[downstream, upstream], [upstream, downstream]]) {
      one.on("close", () => pair.down && other.end());
    }
  });
  return Object.assign(hop, {
    isDown: false,
    /** Drops the open connections, and refuses new ones until `isDown` is unset. */
    goDown() {
      hop.isDown = true;
      hop.cut();
    },
    /** While set, new connections are accepted, and then lose all bytes. */
    isBlackHole: false,
    /** Makes the open connections silently lose all bytes that go "up" to the bridge, or "down" to the browser. */
    swallow: (...ways) => hop.pairs.forEach((pair) => ways.forEach((way) => pair[way] = false)),
    /** An invitation's link, at this address. */
    link: ({ webUrl }) => `${hop.url}/${new URL(webUrl).hash}`,
  });
}
