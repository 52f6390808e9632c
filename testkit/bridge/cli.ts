// Runs the real `bridge` command line for tests, in child processes.
import assert from "node:assert/strict";
import { join } from "node:path";
import DENO_FLAGS from "../../packaging/deno_flags.json" with { type: "json" };
import { HEAP_FLAGS } from "../../src/cli/service/self.ts";
import { eventually } from "../inbox.ts";
import { start } from "../system/process.ts";
import { Phone } from "../v2/phone.ts";

export const ROOT = join(import.meta.dirname, "../..");
/** Nothing listens on port 1, and the default address could be somebody's real DSH. */
export const NO_DSH = "http://127.0.0.1:1";
/** Every bridge in a test has this for Apple, the push relay and the CA, unless the test gives it a stand-in. */
export const NO_PROVIDER = "https://127.0.0.1:1";
export const LOOPBACK = ["--host", "127.0.0.1", "--port", "0", "--local-port", "0"];

// The tests' own calls of fetch would hand even a loopback address to the developer's proxy.
for (const name of ["NO_PROXY", "no_proxy"]) Deno.env.set(name, `127.0.0.1,.localhost,${Deno.env.get(name) ?? ""}`);

/** Set to a bundle's path, the tests run that instead of the source, with the permissions that it ships with. */
export const BUNDLE = Deno.env.get("TEST_BUNDLE");
export const PROGRAM = BUNDLE ? [...DENO_FLAGS, BUNDLE] : ["-A", ...HEAP_FLAGS, join(ROOT, "main.ts")];

/** Runs Deno with none of the developer's own settings for the bridge or the model. `via` goes before it. */
export function startDeno(args, { env, cwd, via = [] } = {}) {
  const inherited = Object.entries(Deno.env.toObject()).filter(([name]) => !/^(BRIDGE|DEEPSEEK|DSH_RELAY)_/.test(name));
  const providers = { BRIDGE_APNS_URL: NO_PROVIDER, BRIDGE_PUSH_RELAY_URL: NO_PROVIDER, BRIDGE_ACME_URL: NO_PROVIDER };
  const own = { ...Object.fromEntries(inherited), ...providers };
  const [program, ...rest] = [...via, Deno.execPath(), ...args];
  return start(program, rest, { cwd, clearEnv: true, env: { ...own, DENO_NO_UPDATE_CHECK: "1", ...env } });
}

let startProgram = (args, options) => startDeno(["run", "--quiet", ...PROGRAM, ...args], options);

export function startCommand(args, options) {
  return startProgram(args, options);
}

/** From now on `start(args, {env})` runs every command, so that the testkit can drive an installed bridge. */
export function replaceProgram(start) {
  startProgram = start;
}

export function tempDir() {
  const path = Deno.realPathSync(Deno.makeTempDirSync({ prefix: "bridge-" }));
  return { path, [Symbol.dispose]: () => Deno.removeSync(path, { recursive: true }) };
}

/** The commands of one data directory. */
export function commands(dataDir) {
  const run = (...args) => startCommand([...args, "--data-dir", dataDir]).exited;
  async function json(...args) {
    const { code, stdout, stderr } = await run(...args, "--json");
    assert.equal(code, 0, stderr);
    return JSON.parse(stdout);
  }
  let address;

  /** Starts `bridge serve`. Phones that were paired before follow it to its new port. */
  async function serveWith(flags, env) {
    const server = startCommand(["serve", "--data-dir", dataDir, ...LOOPBACK, ...flags], { env });
    const [, url, localUrl] = await server.printed(/Serving phones at (\S+), and in plain HTTP at (\S+)\n/);
    address = url;
    return { ...server, url, localUrl };
  }

  return {
    dataDir,
    run,
    json,
    serveWith,
    serve: (dshUrl = NO_DSH, ...flags) => serveWith(["--dsh-url", dshUrl, ...flags]),
    /** The `dsh` part of the status, once it passes `test`. */
    dshStatus: (test) => eventually(() => json("status").then(({ dsh }) => test(dsh) && dsh)),
    async pairPhone(name, ...flags) {
      const { code, tlsFingerprint } = await json("pair", ...flags);
      const phone = new Phone(() => address, name);
      const { status, pin } = await phone.pair(code);
      assert.deepEqual({ status, pin }, { status: 201, pin: tlsFingerprint });
      return phone;
    },
  };
}
