import { startBrowser, startHop } from "./browser.ts";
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
