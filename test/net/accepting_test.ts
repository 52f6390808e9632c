// Real processes whose `accept()` fails: once, by strace's doing, or because they have run out of file descriptors.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { LOOPBACK, NO_DSH, startCommand, tempDir } from "../../testkit/bridge/cli.ts";
import { eventually } from "../../testkit/inbox.ts";
import { findProgram } from "../../testkit/system/programs.ts";
import { call } from "../../testkit/v2/phone.ts";
import { exchange, openRaw } from "../bad_input/wire.ts";

const STRACE = findProgram("strace");
const MAX_DESCRIPTORS = 256;
const WITH_FEW_DESCRIPTORS = ["sh", "-c", `ulimit -n ${MAX_DESCRIPTORS} && exec "$@"`, "sh"];
const isLinux = Deno.build.os === "linux";

/** Each starts a program, and has a request for every socket that it listens on. Each gives an HTTP status. */
const PROGRAMS = {
  async bridge(dir, via) {
    const server = startCommand(["serve", "--data-dir", dir, ...LOOPBACK, "--dsh-url", NO_DSH], { via });
    const [, url, localUrl] = await server.printed(/Serving phones at (\S+), and in plain HTTP at (\S+)\n/);
    const requests = [statusOf(`${url}/phone/health`), statusOf(`${localUrl}/phone/health`), adminStatus(dir)];
    return { ...server, url, requests };
  },
  async relay(dir, via) {
    const flags = ["--data-dir", dir, "--host", "127.0.0.1", "--port", "0", "--metrics-port", "0"];
    const server = startCommand(["relay", "serve", ...flags], { via });
    const [, url] = await server.printed(/Relaying at (\S+),/);
    const [metricsUrl] = await server.printed(/http:\S+\/metrics/);
    const requests = [statusOf(`${url}/healthz`), statusOf(metricsUrl), adminStatus(join(dir, "relay"))];
    return { ...server, url, requests };
  },
};

function statusOf(url) {
  return () =>
    (url.startsWith("https") ? call(url) : exchange(url, { method: "GET", path: new URL(url).pathname }))
      .then(({ status }) => status);
}

function adminStatus(dir) {
  return () => exchange(join(dir, "admin.sock"), { path: "/devices", body: "{}" }).then(({ status }) => status);
}

/** A server that has stopped accepting leaves its callers waiting, so this fails where an `await` would hang. */
async function answered(requests) {
  let statuses;
  Promise.all(requests.map((request) => request().catch(String))).then((all) => statuses = all);
  assert.deepEqual(await eventually(() => statuses), requests.map(() => 200));
}

/** More connections than the server has descriptors. They send nothing. */
async function holdIdleConnections(url) {
  const held = new DisposableStack();
  const sockets = Array.from({ length: MAX_DESCRIPTORS }, () => held.use(openRaw(url)).socket);
  await Promise.all(sockets.map((socket) => once(socket, "connect")));
  return held;
}

for (const [name, start] of Object.entries(PROGRAMS)) {
  Deno.test(`every socket of the ${name} accepts again after a failed accept`, { ignore: !STRACE }, async () => {
    using dir = tempDir();
    using scratch = tempDir();
    const trace = join(scratch.path, "trace");
    // With -D the program is the child, so that it gets the signal that stops it.
    const failing = ["-e", "trace=accept4", "-e", "inject=accept4:error=ECONNABORTED:when=1..9"];
    await using server = await start(dir.path, [STRACE, "-D", "-f", "--seccomp-bpf", "-o", trace, ...failing]);
    await answered(server.requests);
    const failed = readFileSync(trace, "utf8").matchAll(/accept4\((\d+),.*INJECTED/g).map(([, fd]) => fd);
    assert.equal(new Set(failed).size, 3);
  });

  Deno.test(`idle peers that use up the ${name}'s descriptors keep nobody out`, { ignore: !isLinux }, async () => {
    using dir = tempDir();
    await using server = await start(dir.path, WITH_FEW_DESCRIPTORS);
    {
      using _ = await holdIdleConnections(server.url);
      await server.printed(/Out of file descriptors/);
      await answered(server.requests);
    }
    await answered(server.requests);
  });
}
