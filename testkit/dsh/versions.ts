// The kinds of DSH that the end-to-end tests run against.
import { resolve } from "node:path";

/** A path, or a name on PATH. A path is made absolute because DSH starts in a directory of its own. */
const INSTALLED = Deno.env.get("TEST_DSH");

/**
 * `front` is the mode of a proxy (see front/front.ts) that makes the pinned DSH look like a newer one. `command` is a
 * DSH to run in place of the pinned one.
 */
export const HOSTS = INSTALLED
  ? [{ name: "installed DSH", command: INSTALLED.includes("/") ? resolve(INSTALLED) : INSTALLED }]
  : [{ name: "DSH 0.1.0" }, { name: "0.1.2 front", front: "0.1.2" }, { name: "current front", front: "current" }];

/** Declares `body(host, t)` as a test for each host. */
export function testEachHost(name, body) {
  for (const host of HOSTS) Deno.test(`${name} (${host.name})`, (t) => body(host, t));
}
