// Starts a headless Firefox and controls it over WebDriver BiDi, which Firefox speaks without a separate driver.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { start } from "../system/process.ts";
import { findProgram } from "../system/programs.ts";
import { trustRoot } from "./trust.ts";
import { openBidiSession } from "./webdriver.ts";

export const FIREFOX = findProgram("firefox-esr", "firefox");

/** All but loopback goes to the proxy, with no way around it, and no DNS server is asked. */
const offline = (proxyPort) => ({
  "network.proxy.type": 1,
  "network.proxy.http": "127.0.0.1",
  "network.proxy.http_port": proxyPort,
  "network.proxy.ssl": "127.0.0.1",
  "network.proxy.ssl_port": proxyPort,
  "network.proxy.allow_bypass": false,
  "network.proxy.failover_direct": false,
  "network.dns.disabled": true,
  "network.trr.mode": 5,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "datareporting.policy.dataSubmissionEnabled": false,
  "dom.push.connection.enabled": false,
});

export async function startFirefox({ home, env, proxyPort, viewport, trustedRoot }) {
  await using parts = new AsyncDisposableStack();
  if (trustedRoot) trustRoot(home, trustedRoot);
  const lineOf = ([name, value]) => `user_pref("${name}", ${JSON.stringify(value)});\n`;
  writeFileSync(join(home, "user.js"), Object.entries(offline(proxyPort)).map(lineOf).join(""));
  const flags = ["--headless", "--no-remote", "--profile", home, "--remote-debugging-port", "0"];
  const firefox = parts.use(start(FIREFOX, flags, { clearEnv: true, env: { ...env, MOZ_CRASHREPORTER_DISABLE: "1" } }));
  const [, url] = await firefox.printed(/WebDriver BiDi listening on (\S+)\n/);
  const { command } = parts.use(await openBidiSession(url));

  const { context } = await command("browsingContext.create", { type: "tab" });
  const inTab = (method, params) => command(method, { context, ...params });
  await inTab("browsingContext.setViewport", { viewport });

  async function evaluate(expression) {
    const params = { expression, target: { context }, awaitPromise: true };
    const { result, exceptionDetails } = await command("script.evaluate", params);
    if (exceptionDetails) throw new Error(exceptionDetails.text);
    return result.value;
  }

  const running = parts.move();
  return {
    open: (url) => inTab("browsingContext.navigate", { url, wait: "complete" }),
    reload: () => inTab("browsingContext.reload", { wait: "complete" }),
    evaluate,
    perform: (source) => inTab("input.performActions", { actions: [source] }),
    [Symbol.asyncDispose]: () => running.disposeAsync(),
  };
}
