// `bridge relay serve`: reads the relay's flags and TLS files, and runs it until the process is asked to stop.
import { isIPv6 } from "node:net";
import { type RelayStorage, startRelay } from "../../daemon/relay_node.ts";
import { isLoopback } from "../../net/interfaces.ts";
import { systemClock as clock } from "../../runtime/clock.ts";
import { createLog } from "../../runtime/log.ts";
import { UsageError } from "../../runtime/usage_error.ts";
import { readTlsFiles, watchTlsFiles } from "../certificates.ts";
import { parseHost, parsePort, parseProviderUrl } from "../flags.ts";
import { untilStopped } from "../signals.ts";
import type { RelayFlags } from "./flags.ts";
import { relaySettings, relayVariable } from "./settings.ts";

const DEFAULT_PORTS = { plain: 8787, https: 443, http: 80 };

/** Checks the flags and reads the files that they name. It starts nothing, so `relay service install` uses it too. */
export async function relayServeSettings(flags: RelayFlags) {
  const { domain, httpPort, publicPort, nodeHost, tlsCert, tlsKey } = flags;
  if ((tlsCert === undefined) !== (tlsKey === undefined)) throw new UsageError("Give both --tls-cert and --tls-key");
  if (domain === undefined && (httpPort ?? publicPort ?? nodeHost) !== undefined) {
    throw new UsageError("--http-port, --public-port and --node-host need --domain");
  }
  const settings = relaySettings();
  const tlsFiles = tlsCert !== undefined && tlsKey !== undefined ? { cert: tlsCert, key: tlsKey } : undefined;
  const tls = tlsFiles && await readTlsFiles(tlsFiles);
  // Tokens must not cross a network in the clear by default.
  const host = flags.host ?? relayVariable("host", parseHost) ?? (tls || domain ? undefined : "127.0.0.1");
  const port = flags.port ?? relayVariable("port", parsePort) ?? DEFAULT_PORTS[domain ? "https" : "plain"];
  const site = domain === undefined ? undefined : {
    domain,
    httpPort: httpPort ?? DEFAULT_PORTS.http,
    publicPort,
    nodeHost,
    acmeUrl: parseProviderUrl(flags.acmeUrl, "--acme-url"),
  };
  if (port !== 0 && port === site?.httpPort) throw new UsageError("--port and --http-port must differ");
  return { settings, tlsFiles, address: { host, port, tls }, site, metricsPort: flags.metricsPort };
}

export async function serveRelay(storage: RelayStorage, flags: RelayFlags): Promise<void> {
  const { tlsFiles, ...options } = await relayServeSettings(flags);
  const { settings, address: { host, tls } } = options;
  const full = createLog((line) => console.error(line));
  const log = ["debug", "info"].includes(settings.logLevel) ? full : { ...full, info() {} };
  const stopped = untilStopped(log);

  await using relay = await startRelay({ ...storage, ...options, clock, log });
  if (tlsFiles && tls) stopped.then(watchTlsFiles(tlsFiles, { loaded: tls, onChange: relay.setCertificate, log }));
  if (relay.movedTo) {
    log.warn(`These records were copied to ${relay.movedTo}. What was revoked there is still good here.`);
  }
  if (relay.metricsPort) log.info(`Metrics are at http://127.0.0.1:${relay.metricsPort}/metrics`);
  const name = flags.domain ?? (isIPv6(host ?? "") ? `[${host}]` : host ?? "0.0.0.0");
  const isPlain = !tls && !flags.domain;
  const url = `${isPlain ? "http" : "https"}://${name}:${relay.port}`;
  if (relay.httpPort) log.info(`Answering the certificate authority's checks on port ${relay.httpPort}`);
  log.info(`Relaying at ${url}, with its records in ${relay.recordsLocation}`);
  if (isPlain && !isLoopback(new URL(url))) log.warn("This is plain HTTP. Only a proxy that adds TLS should reach it.");
  if (await relay.hasNoConnector()) {
    log.info("No desktop has a token yet. Run `bridge relay issue-connector --name NAME`.");
  }
  await stopped;
  log.info("Stopping");
}
