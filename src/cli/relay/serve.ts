// `bridge relay serve`: reads the relay's flags and TLS files, and runs it until the process is asked to stop.
import { createPrivateKey, X509Certificate } from "node:crypto";
import { isIPv6 } from "node:net";
import { type RelayStorage, startRelay } from "../../daemon/relay_node.ts";
import { isLoopback } from "../../net/interfaces.ts";
import { systemClock as clock } from "../../runtime/clock.ts";
import { readSmallFile } from "../../runtime/files.ts";
import { createLog } from "../../runtime/log.ts";
import { UsageError } from "../../runtime/usage_error.ts";
import { readCertificates } from "../certificates.ts";
import { parseHost, parsePort } from "../flags.ts";
import { untilStopped } from "../signals.ts";
import { relaySettings, relayVariable } from "./settings.ts";

const DEFAULT_PORT = 8787;

interface RelayFlags {
  host?: string;
  port?: number;
  tlsCert?: string;
  tlsKey?: string;
  metricsPort?: number;
}

export async function serveRelay(storage: RelayStorage, flags: RelayFlags): Promise<void> {
  const settings = relaySettings();
  const tls = await readTls(flags);
  // Tokens must not cross a network in the clear by default.
  const host = flags.host ?? relayVariable("host", parseHost) ?? (tls ? undefined : "127.0.0.1");
  const port = flags.port ?? relayVariable("port", parsePort) ?? DEFAULT_PORT;
  const full = createLog((line) => console.error(line));
  const log = ["debug", "info"].includes(settings.logLevel) ? full : { ...full, info() {} };
  const stopped = untilStopped(log);

  const { metricsPort } = flags;
  await using relay = await startRelay({ ...storage, address: { host, port, tls }, metricsPort, settings, clock, log });
  if (relay.movedTo) {
    log.warn(`These records were copied to ${relay.movedTo}. What was revoked there is still good here.`);
  }
  if (relay.metricsPort) log.info(`Metrics are at http://127.0.0.1:${relay.metricsPort}/metrics`);
  const url = `${tls ? "https" : "http"}://${isIPv6(host ?? "") ? `[${host}]` : host ?? "0.0.0.0"}:${relay.port}`;
  log.info(`Relaying at ${url}, with its records in ${relay.recordsLocation}`);
  if (!tls && !isLoopback(new URL(url))) log.warn("This is plain HTTP. Only a proxy that adds TLS should reach it.");
  if (await relay.hasNoConnector()) {
    log.info("No desktop has a token yet. Run `bridge relay issue-connector --name NAME`.");
  }
  await stopped;
  log.info("Stopping");
}

async function readTls({ tlsCert, tlsKey }: RelayFlags): Promise<{ cert: string; key: string } | undefined> {
  if (tlsCert === undefined && tlsKey === undefined) return undefined;
  if (tlsCert === undefined || tlsKey === undefined) throw new UsageError("Give both --tls-cert and --tls-key");
  const cert = await readCertificates(tlsCert, "the certificate");
  const pem = await readSmallFile(tlsKey, "the key");
  let key;
  try {
    key = createPrivateKey(pem);
  } catch {
    throw new Error(`${tlsKey} is not a private key in PEM without a passphrase`);
  }
  if (!new X509Certificate(cert).checkPrivateKey(key)) {
    throw new Error(`${tlsKey} is not the key of the first certificate in ${tlsCert}`);
  }
  return { cert, key: key.export({ type: "pkcs8", format: "pem" }).toString() };
}
