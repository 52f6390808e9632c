// Starts a bridge and a browser for tests of the web app, on a real DSH or on a fake one.
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { buildWebApp } from "../../src/cli/web_build.ts";
import { SCOPES } from "../../src/protocol/constants.ts";
import { systemClock } from "../../src/runtime/clock.ts";
import { startBrowser, startHop } from "../browser/chromium.ts";
import { BUNDLE } from "./cli.ts";
import { startLab } from "./lab.ts";
import { startStack } from "./stack.ts";

/** The real DSH and bridge, and a browser that reaches them through `hop`. */
export async function startWebStack(options) {
  await using parts = new AsyncDisposableStack();
  const stack = parts.use(await startStack(options));
  const hop = parts.use(await startHop(() => stack.bridge.localUrl));
  const browser = parts.use(await startBrowser());
  const running = parts.move();
  return {
    stack,
    hop,
    browser,
    /** A phone that has followed a pairing link, and shows that session or else the list. */
    async pairedApp(sessionId, { flags = [], ...options } = {}) {
      const app = await browser.newPhone(options);
      await app.page.goto(hop.link(await stack.cli.json("pair", ...flags)));
      await app.page.locator(".home").waitFor();
      if (sessionId) await app.page.goto(`${hop.url}/#s/${sessionId}`);
      return app;
    },
    [Symbol.asyncDispose]: () => running.disposeAsync(),
  };
}

let files;

/** A bundle has the web app that went into it beside it, which saves building that again. */
async function webFiles() {
  return BUNDLE ? JSON.parse(readFileSync(join(dirname(BUNDLE), "web.json"), "utf8")) : await buildWebApp();
}

/** The web app's files, built once for all the tests of a file. */
export const webApp = () => files ??= webFiles();

/** The same on a fake `Host`, as `lab`, with one phone that is paired. */
export async function startWebLab(options, phoneOptions) {
  await using parts = new AsyncDisposableStack();
  const lab = parts.use(await startLab({ webApp, clock: systemClock, ...options }));
  const web = { lab, target: lab };
  const hop = web.hop = parts.use(await startHop(() => web.target.localUrl));
  web.browser = parts.use(await startBrowser());
  web.app = await web.browser.newPhone(phoneOptions);
  await web.app.page.goto(hop.link(await lab.admin.invite(SCOPES)));
  await web.app.page.locator(".session").first().waitFor();
  const running = parts.move();
  return Object.assign(web, { webApp, [Symbol.asyncDispose]: () => running.disposeAsync() });
}

/** One more computer on a fake `Host`, at an origin of its own. `link()` makes a pairing link for it. */
export async function startOtherLab(options) {
  await using parts = new AsyncDisposableStack();
  const lab = parts.use(await startLab({ clock: systemClock, ...options }));
  const hop = parts.use(await startHop(() => lab.localUrl));
  const running = parts.move();
  const link = async (scopes = SCOPES) => hop.link(await lab.admin.invite(scopes));
  return { lab, hop, link, [Symbol.asyncDispose]: () => running.disposeAsync() };
}
