// Starts Pebble, the ACME server that Let's Encrypt makes for tests, with a DNS server of its own, all on loopback.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { tempDir } from "../bridge/cli.ts";
import { writeCertificate } from "../net/certificate.ts";
import { start } from "./process.ts";
import { findProgram, freePort, startOnFreePort } from "./programs.ts";

export const PEBBLE = findProgram("pebble-challtestsrv") && findProgram("pebble");

/** A test that is reported as ignored if Pebble is not installed, or `needs` is not. */
export function pebbleTest(name, fn, needs = true) {
  Deno.test({ name, fn, ignore: !PEBBLE || !needs });
}

/**
 * Pebble checks each challenge at `httpPort`. Every name resolves to 127.0.0.1, unless `hasWildcard` is false.
 * `lifetimeSeconds` is that of its certificates.
 */
export async function startPebble({ httpPort, lifetimeSeconds = 90 * 86_400, hasWildcard = true }) {
  await using parts = new AsyncDisposableStack();
  const dir = parts.use(tempDir()).path;
  const api = await writeCertificate(dir, "pebble");
  const loopback = (port) => `127.0.0.1:${port}`;
  let dnsPort, managementPort;

  const dns = parts.use(
    await startOnFreePort(async (port) =>
      start(findProgram("pebble-challtestsrv"), [
        ...["-management", loopback(port), "-dns01", loopback(dnsPort = await freePort())],
        ...["-defaultIPv4", hasWildcard ? "127.0.0.1" : ""],
        ...["-defaultIPv6", "", "-http01", "", "-https01", "", "-tlsalpn01", ""],
      ]), /Starting management server/),
  );
  const server = parts.use(
    await startOnFreePort(async (port) => {
      const pebble = {
        listenAddress: loopback(port),
        managementListenAddress: loopback(managementPort = await freePort()),
        certificate: api.cert,
        privateKey: api.key,
        httpPort,
        tlsPort: 1,
        certificateValidityPeriod: lifetimeSeconds,
      };
      writeFileSync(join(dir, "pebble.json"), JSON.stringify({ pebble }));
      // It refuses some nonces at random, as a real CA may, and asks for every name to be checked anew.
      const env = { PEBBLE_VA_NOSLEEP: "1", PEBBLE_AUTHZREUSE: "0" };
      return start(PEBBLE, ["-config", join(dir, "pebble.json"), "-dnsserver", loopback(dnsPort)], { env });
    }, /ACME directory available/),
  );

  const apiCert = readFileSync(api.cert, "utf8");
  using client = Deno.createHttpClient({ caCerts: [apiCert] });
  const root = await (await fetch(`https://${loopback(managementPort)}/roots/0`, { client })).text();
  const caFile = join(dir, "ca.pem");
  writeFileSync(caFile, `${apiCert}\n${root}`);
  const running = parts.move();
  return {
    url: `https://${loopback(server.port)}/dir`,
    /** What its certificates chain to, in PEM. */
    root,
    /** For DENO_CERT: the root, and the certificate of its own API. */
    caFile,
    /** The paths of the API's certificate and key. */
    api,
    /** How many orders have been placed. */
    orders: () => server.output.stdout.match(/Added order/g)?.length ?? 0,
    async addName(host) {
      const body = JSON.stringify({ host, addresses: ["127.0.0.1"] });
      const response = await fetch(`http://${loopback(dns.port)}/add-a`, { method: "POST", body });
      assert.equal(response.status, 200, await response.text());
    },
    [Symbol.asyncDispose]: () => running.disposeAsync(),
  };
}
