// Starts WebKitGTK and controls it over plain WebDriver. It has no headless mode, so it gets an X server of its own.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { eventually } from "../inbox.ts";
import { start } from "../system/process.ts";
import { findProgram, startOnFreePort } from "../system/programs.ts";
import { openSession } from "./webdriver.ts";

const XVFB = findProgram("Xvfb");
export const WEBKIT = XVFB && findProgram("WebKitWebDriver");

const SETTINGS = {
  // Its sandbox needs namespaces that a container does not give. It loads only the app.
  WEBKIT_DISABLE_SANDBOX_THIS_IS_DANGEROUS: "1",
  // Without a GPU, compositing is emulated on the cores that the other tests need.
  WEBKIT_DISABLE_COMPOSITING_MODE: "1",
};

/** A window cannot be narrower than its toolbar, which is wider than a phone. */
const NARROW_TOOLBAR = "* { min-width: 0; padding: 0; margin: 0; }";

export async function startWebKit({ home, env, proxyPort, viewport }) {
  const styles = join(home, ".config", "gtk-3.0");
  mkdirSync(styles, { recursive: true });
  writeFileSync(join(styles, "gtk.css"), NARROW_TOOLBAR);
  await using parts = new AsyncDisposableStack();
  const xvfb = parts.use(start(XVFB, ["-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1024x1024x24"]));
  const [, display] = await xvfb.printed(/^(\d+)\n/);
  const options = { clearEnv: true, env: { ...env, ...SETTINGS, DISPLAY: `:${display}` } };
  const driver = await startOnFreePort((port) => start(WEBKIT, ["--host=127.0.0.1", `--port=${port}`], options), /^/);
  // Stopping the X server also ends a browser that has outlived its driver.
  parts.defer(() => Promise.all([driver.stop(), xvfb.stop()]));

  const proxy = `127.0.0.1:${proxyPort}`;
  const command = await openSession(driver.port, {
    proxy: { proxyType: "manual", httpProxy: proxy, sslProxy: proxy, noProxy: ["127.0.0.1"] },
  });
  const evaluate = (expression) => command("execute/sync", { script: `return ${expression}`, args: [] });
  const toolbar = await evaluate("outerHeight - innerHeight");
  await command("window/rect", { width: viewport.width, height: viewport.height + toolbar });
  await eventually(() => evaluate(`innerWidth === ${viewport.width}`));

  const running = parts.move();
  return {
    open: (url) => command("url", { url }),
    reload: () => command("refresh"),
    evaluate,
    perform: (source) => command("actions", { actions: [source] }),
    [Symbol.asyncDispose]: () => running.disposeAsync(),
  };
}
