// The flags of `relay serve`, which `relay service install` takes too.
import { type Command, InvalidArgumentError } from "commander";
import { isIP } from "node:net";
import { acmeUrlFlag, flag, parseAddress, parseHost, parsePath, parsePort } from "../flags.ts";

/** Leaves room in a DNS name for the longest label and its dot. */
const MAX_DOMAIN_LENGTH = 253 - 64;

export interface RelayFlags {
  domain?: string;
  host?: string;
  port?: number;
  httpPort?: number;
  publicPort?: number;
  nodeHost?: string;
  acmeUrl: string;
  tlsCert?: string;
  tlsKey?: string;
  metricsPort?: number;
}

export function addRelayFlags(command: Command): Command {
  const port = (name: string, description: string) => flag(`${name} <port>`, description).argParser(parsePort);
  return command
    .addOption(flag("--domain <name>", "give each computer that joins an address below it").argParser(parseDomain))
    .addOption(flag("--host <address>", "listen here (default: 127.0.0.1, or with TLS all)").argParser(parseHost))
    .addOption(port("--port", "listen on this port (default: 8787, or with --domain 443)"))
    .addOption(flag("--tls-cert <file>", "serve TLS with this certificate chain, in PEM").argParser(parsePath))
    .addOption(flag("--tls-key <file>", "and this key").argParser(parsePath))
    .addOption(port("--metrics-port", "serve Prometheus metrics on this port of 127.0.0.1"))
    .optionsGroup("With --domain:")
    .addOption(port("--http-port", "answer the certificate authority's checks on this port (default: 80)"))
    .addOption(port("--public-port", "the port that phones use, if a proxy is in front (default: --port)"))
    .addOption(flag("--node-host <address>", "where other nodes reach this one's --port").argParser(parseHost))
    .addOption(acmeUrlFlag());
}

/** Also takes the name as it stands in an address or in a wildcard DNS record, and a name in any script. */
function parseDomain(text: string): string {
  const url = parseAddress(text.trim().replace(/^\*\./, ""), "https");
  const domain = url?.hostname.replace(/\.$/, "") ?? "";
  if (url?.port) throw new InvalidArgumentError("Give the name alone, and the port with --port.");
  const isName = domain.split(".").every((label) => /^[a-z\d-]{1,63}$/.test(label)) && !isIP(domain);
  if (!isName || domain.length > MAX_DOMAIN_LENGTH || url?.href !== `${url?.origin}/`) {
    throw new InvalidArgumentError("It must be a domain name, such as relay.example.com.");
  }
  return domain;
}
