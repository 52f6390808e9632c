// Starts Pebble, the ACME server that Let's Encrypt makes for tests, with a DNS server of its own.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { tempDir } from "../bridge/cli.ts";
import { eventually } from "../inbox.ts";
import { writeCertificate } from "../net/certificate.ts";
import { start } from "./process.ts";
import { findProgram, freePort, startOnFreePort } from "./programs.ts";

export const PEBBLE = findProgram("pebble-challtestsrv") && findProgram("pebble");

/** A test that is reported as ignored if Pebble is not installed, or `needs` is not. */
export function pebbleTest(name, fn, needs = true) {
  Deno.test({ name, fn, ignore: !PEBBLE || !needs });
}

/** The name in the certificate of its API, for callers that do not come by loopback. */
const API_NAME = "dsh-deeppilot";

/**
 * Pebble checks each challenge at `httpPort`. Every name resolves to its own address, unless `hasWildcard` is false.
 * `lifetimeSeconds` is that of its certificates. `host` puts it on a host of `../net/namespaces.ts` and not on loopback:
 * `via` runs a command there, at `address`, and its DNS server then has port 53.
 */
export async function startPebble({ httpPort, lifetimeSeconds = 90 * 86_400, hasWildcard = true, host }) {
  await using parts = new AsyncDisposableStack();
  const dir = parts.use(tempDir()).path;
  const api = await writeCertificate(dir, "pebble");
  const { address = "127.0.0.1", via = [] } = host ?? {};
  const at = (port) => `${address}:${port}`;
  const run = ([program, ...args], options) => start(program, args, options);
  let dnsPort, managementPort;

  const dns = parts.use(
    await startListener(host, 8055, async (port) =>
      run([
        ...[...via, findProgram("pebble-challtestsrv")],
        ...["-management", at(port), "-dns01", at(dnsPort = host ? 53 : await freePort())],
        ...["-defaultIPv4", hasWildcard ? address : ""],
        ...["-defaultIPv6", "", "-http01", "", "-https01", "", "-tlsalpn01", ""],
      ]), /Starting management server/),
  );
  async function changeDns(path, change) {
    const response = await fetch(`http://${at(dns.port)}/${path}`, { method: "POST", body: JSON.stringify(change) });
    assert.equal(response.status, 200, await response.text());
  }
  const addName = (host) => changeDns("add-a", { host, addresses: [address] });
  if (host) await addName(API_NAME);
  const apiUrl = (port) => `https://${host ? API_NAME : address}:${port}`;

  const server = parts.use(
    await startListener(host, 14000, async (port) => {
      const pebble = {
        listenAddress: at(port),
        managementListenAddress: at(managementPort = host ? 15000 : await freePort()),
        certificate: api.cert,
        privateKey: api.key,
        httpPort,
        tlsPort: 1,
        certificateValidityPeriod: lifetimeSeconds,
      };
      writeFileSync(join(dir, "pebble.json"), JSON.stringify({ pebble }));
      // It refuses some nonces at random, as a real CA may, and asks for every name to be checked anew.
      const env = { PEBBLE_VA_NOSLEEP: "1", PEBBLE_AUTHZREUSE: "0" };
      return run([...via, PEBBLE, "-config", join(dir, "pebble.json"), "-dnsserver", at(dnsPort)], { env });
    }, /ACME directory available/),
  );

  const apiCert = readFileSync(api.cert, "utf8");
  using client = Deno.createHttpClient({ caCerts: [apiCert] });
  const root = await (await fetch(`${apiUrl(managementPort)}/roots/0`, { client })).text();
  const caFile = join(dir, "ca.pem");
  writeFileSync(caFile, `${apiCert}\n${root}`);
  const running = parts.move();
  return {
    url: `${apiUrl(server.port)}/dir`,
    /** What its certificates chain to, in PEM. */
    root,
    /** For DENO_CERT: the root, and the certificate of its own API. */
    caFile,
    /** The paths of the API's certificate and key. */
    api,
    /** How many orders have been placed. */
    orders: () => server.output.stdout.match(/Added order/g)?.length ?? 0,
    addName,
    removeName: (host) => changeDns("clear-a", { host }),
    setWildcard: (isSet) => changeDns("set-default-ipv4", { ip: isSet ? address : "" }),
    [Symbol.asyncDispose]: () => running.disposeAsync(),
  };
}

/** As `startOnFreePort`, but a host of the test's own has every port free, and so gets `port`. */
async function startListener(host, port, start, isReady) {
  if (!host) return await startOnFreePort(start, isReady);
  const server = await start(port);
  await eventually(() => Deno.connect({ hostname: host.address, port }).then((it) => (it.close(), true), () => false));
  return { ...server, port };
}
