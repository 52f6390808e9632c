// Runs a test in WebKit and in Firefox. Each is started at the size of a phone, and can reach nothing but loopback.
//
// These are desktop builds with a mouse, so touch is not covered. On Debian they need the packages `webkit2gtk-driver`,
// `xvfb` and `firefox-esr`. With TEST_ENGINES=required, an engine that is not installed fails its test.
import assert from "node:assert/strict";
import { tempDir } from "../bridge/cli.ts";
import { startTcpHop } from "../net/tcp_hop.ts";
import { FIREFOX, startFirefox } from "./firefox.ts";
import { userOf } from "./user.ts";
import { startWebKit, WEBKIT } from "./webkit.ts";

/** `family` is what the app calls the browser. */
const ENGINES = [
  { name: "WebKit", family: "Safari", program: WEBKIT, start: startWebKit },
  { name: "Firefox", family: "Firefox", program: FIREFOX, start: startFirefox },
];
const ARE_REQUIRED = Deno.env.get("TEST_ENGINES") === "required";
const VIEWPORT = { width: 390, height: 780 };
/** Without these, GTK starts buses and daemons that outlive the browser, and asks the system bus if it is online. */
const NO_DESKTOP = {
  DBUS_SESSION_BUS_ADDRESS: "disabled:",
  DBUS_SYSTEM_BUS_ADDRESS: "disabled:",
  NO_AT_BRIDGE: "1",
  GSETTINGS_BACKEND: "memory",
};

/** An engine that is not installed is reported as ignored, unless it is required. */
export function testEachEngine(name, fn) {
  for (const engine of ENGINES) {
    Deno.test(`${name} in ${engine.name}`, { ignore: !engine.program && !ARE_REQUIRED }, (t) => {
      assert(engine.program, `${engine.name} is not installed`);
      return fn(t, engine);
    });
  }
}

/** Only Firefox takes a `trustedRoot`, which is in PEM. */
export async function startEngine({ start }, { trustedRoot } = {}) {
  await using parts = new AsyncDisposableStack();
  const home = parts.use(tempDir()).path;
  // The proxy for every other address, which drops each connection.
  const deadEnd = parts.use(await startTcpHop(() => undefined));
  const folders = { HOME: home, TMPDIR: home, XDG_RUNTIME_DIR: home };
  const env = { ...NO_DESKTOP, ...folders, PATH: Deno.env.get("PATH"), LANG: "C.UTF-8" };
  const browser = parts.use(await start({ home, env, proxyPort: deadEnd.port, viewport: VIEWPORT, trustedRoot }));
  const running = parts.move();
  return { ...browser, ...userOf(browser), [Symbol.asyncDispose]: () => running.disposeAsync() };
}
