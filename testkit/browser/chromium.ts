// A real Chromium at the size of a phone.
import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { startTcpHop } from "../net/tcp_hop.ts";
import { findProgram } from "../system/programs.ts";

export const CHROMIUM = Deno.env.get("TEST_CHROMIUM") ?? findProgram("chromium", "chromium-browser", "google-chrome");
/** Set to a folder, the tests save each screen there in both themes. */
const SCREENSHOTS = Deno.env.get("TEST_SCREENSHOTS");

const PHONE = { viewport: { width: 390, height: 780 }, isMobile: true, hasTouch: true, locale: "en-US" };
/** No name resolves, so neither the browser nor a page can reach anything but loopback. */
const OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server", "--disable-quic"];

/** Reported as ignored where there is no browser. */
export function browserTest(name, fn) {
  Deno.test({ name, fn, ignore: !CHROMIUM });
}

/** Disposal fails if a page has thrown, or broken its content security policy. */
export async function startBrowser(args = []) {
  const { chromium } = await import("playwright-core");
  const browser = await chromium.launch({ executablePath: CHROMIUM, args: [...OFFLINE, ...args] });
  const faults = [];
  return {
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
      context.on("weberror", (fault) => faults.push(fault.error().stack));
      context.on("console", (line) => /Content Security Policy/.test(line.text()) && faults.push(line.text()));
      await context.addInitScript(() => addEventListener("click", (event) => globalThis.lastClick = event, true));
      return withHelpers(await context.newPage());
    },
    async [Symbol.asyncDispose]() {
      await browser.close();
      assert.deepEqual(faults, []);
    },
  };
}

/** Runs in the page. A label is a part of its control's target, and a link in a sentence is as large as its words. */
function smallControls() {
  return [...document.querySelectorAll("button, input, select, textarea, summary")]
    .filter((control) => control.checkVisibility({ visibilityProperty: true }))
    .map((control) => [control, (control.closest("label") ?? control).getBoundingClientRect()])
    .filter(([, { width, height }]) => Math.min(width, height) < 43.9)
    .map(([control, { width, height }]) => `${width}×${height} ${control.outerHTML.slice(0, 100)}`);
}

function withHelpers(page) {
  const app = {
    page,
    button: (name) => page.getByRole("button", { name, exact: typeof name === "string" }),
    tap: (name) => app.press(app.button(name).last()),
    /** A control can move between the aim and the click. It then ignores the tap, and a person would tap again. */
    async press(control) {
      do await control.click(); while (
        await page.evaluate(() => globalThis.lastClick?.defaultPrevented).catch(() => false)
      );
    },
    sees: (text, within = "#app") => page.locator(within).getByText(text).filter({ visible: true }).first().waitFor(),
    lacks: (selector) => page.locator(selector).first().waitFor({ state: "detached" }),
    box: page.getByRole("textbox", { name: /^(Message|消息)$/ }),
    async send(text) {
      await app.box.fill(text);
      await app.tap("Send");
    },
    idle: () => app.sees("Idle", ".heading"),
    /** Until no control ignores taps for having just appeared or moved. */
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
        // On a phone the list and a session are shown one at a time, and the list is not the main landmark.
        const { violations } = await page.evaluate(() =>
          axe.run({ rules: { "landmark-one-main": { enabled: false } } })
        );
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

/** A TCP hop that gives the app one address, whatever happens behind it. `target()` is where that leads now. */
export async function startHop(target) {
  const hop = await startTcpHop(() => !hop.isDown && new URL(target()).port, (pair) => {
    const { near, far } = Object.assign(pair, { up: true, down: true });
    near.on("data", (bytes) => pair.up && far.write(bytes));
    far.on("data", (bytes) => pair.down && near.write(bytes));
    for (const [one, other] of [[near, far], [far, near]]) one.on("close", () => pair.down && other.end());
  });
  return Object.assign(hop, {
    isDown: false,
    /** On the connections that are open, loses all that goes "up" to the bridge, or "down". */
    swallow: (...ways) => hop.pairs.forEach((pair) => ways.forEach((way) => pair[way] = false)),
    /** An invitation's link, at this address. */
    link: ({ webUrl }) => `${hop.url}/${new URL(webUrl).hash}`,
  });
}
