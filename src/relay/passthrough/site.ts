// The two public ports of a relay with a domain. On the TLS port, the name that a caller asks for decides where the
// connection goes: to the relay itself, or unopened to a computer. The HTTP port answers a certificate authority (CA).
import { createServer, type Socket } from "node:net";
import type { Duplex } from "node:stream";
import type { Certificate } from "../../net/certificates/tls_server.ts";
import { isSpecificAddress } from "../../net/interfaces.ts";
import { listen, openPort, serveStreams } from "../../net/listener.ts";
import type { Port } from "../../net/port.ts";
import { refuseUpgrade, type Routes } from "../../net/routes.ts";
import { UnauthenticatedPool } from "../../net/unauthenticated_pool.ts";
import { SECOND } from "../../runtime/clock.ts";
import { Label } from "../reach/wire.ts";
import type { RelayContext } from "../server/context.ts";
import { networkOf } from "../server/limits.ts";
import { readOpening } from "./opening.ts";
import { OwnCertificate } from "./own_certificate.ts";
import { Streams } from "./streams.ts";

/** For a ClientHello to arrive whole. It leaves a poor link time to send a lost packet again. */
const OPENING_WAIT_MS = 5 * SECOND;
/**
 * A CA asks for this protocol in a TLS-ALPN-01 check. A computer's stream is plain TCP, so whoever could intercept it
 * could pass that check, and get a certificate for the computer's name.
 */
const ACME_PROTOCOL = "acme-tls/1";
const CHALLENGE = /^\/\.well-known\/acme-challenge\/([\w-]{1,128})$/;

/** Shared, since a closure would keep its scope for as long as the socket lasts. */
function ignore(): void {}

export interface SiteSettings {
  domain: string;
  httpPort: number;
  /** The port in the relay's address, if it is not the one that it listens on. */
  publicPort?: number | undefined;
  /** Where the other nodes of a cluster reach this one. */
  nodeHost?: string | undefined;
  acmeUrl: URL;
}

interface SiteOptions extends SiteSettings, Port {
  /** From `--tls-cert`. Without it the relay gets a certificate itself. */
  tls?: Certificate | undefined;
  maxPlainConnections: number;
}

/** `routes` are served at the domain's own name. */
export async function openSite(routes: Routes, options: SiteOptions, context: RelayContext) {
  const { domain, host, httpPort, publicPort, nodeHost, maxPlainConnections } = options;
  const { routing, settings, metrics, clock, log } = context;
  using parts = new DisposableStack();
  const certificate = parts.use(await OwnCertificate.load(options, context));
  const pool = new UnauthenticatedPool<Duplex>(maxPlainConnections);
  const own = parts.adopt(serveStreams(routes, { tls: certificate.first }, pool), (own) => own.close());
  const streams = parts.adopt(new Streams(context), (streams) => streams.stop());

  function labelOf(name: string): string | undefined {
    const label = Label.safeParse(name.slice(0, -domain.length - 1)).data;
    return name === `${label}.${domain}` ? label : undefined;
  }

  async function accept(socket: Socket): Promise<void> {
    const cancelWait = clock.after(OPENING_WAIT_MS, () => socket.destroy());
    const leavePool = () => pool.delete(socket.off("close", leavePool));
    socket.on("error", ignore).on("close", leavePool);
    pool.add(socket, networkOf(socket.remoteAddress ?? ""))?.destroy();
    const opening = await readOpening(socket, settings.trustProxyHeaders).finally(cancelWait);
    if ("ticket" in opening && !await streams.acceptComputer(socket, opening)) throw new Error("No such ticket");
    leavePool();
    if ("ticket" in opening || socket.destroyed) return;
    const { hello: { serverName, protocols, bytes }, proxiedAddress } = opening;
    const address = proxiedAddress ?? socket.remoteAddress ?? "";
    if (serverName === domain) {
      socket.unshift(bytes);
      return own.accept(socket, address);
    }
    const label = labelOf(serverName);
    if (!label || protocols.includes(ACME_PROTOCOL)) return streams.refuse(socket, "unknown_name");
    streams.acceptPhone(socket, { label, address: networkOf(address), clientHello: bytes });
  }

  const server = createServer({ noDelay: true, allowHalfOpen: true }, (socket) =>
    accept(socket).catch(() => {
      metrics.stream("bad_opening");
      socket.destroy();
    }));
  parts.defer(() => server.close());
  const { port, stopAccepting } = await openPort(server, pool, { ...options, log });
  parts.defer(stopAccepting);
  routing.ownAddress = { host: nodeHost ?? (isSpecificAddress(host) ? host : undefined), port };
  const url = new URL(`https://${domain}:${publicPort ?? port}`);

  /** Only the account that a computer has named passes a check for its label, and only while it is connected. */
  async function answerHttp(request: Request): Promise<Response> {
    const { hostname, pathname } = new URL(request.url);
    const label = labelOf(hostname);
    if (!label && hostname !== domain) return new Response(null, { status: 404 });
    const [, token] = CHALLENGE.exec(pathname) ?? [];
    if (!token) return Response.redirect(`https://${hostname}${url.port && `:${url.port}`}/`, 308);
    const account = label ? await routing.accountOf(label) : certificate.accountThumbprint;
    return account ? new Response(`${token}.${account}`) : new Response(null, { status: 404 });
  }

  const http = await listen(
    { fetch: answerHttp, upgrade: ({ stream }) => refuseUpgrade(stream, 404) },
    { host, port: httpPort, flag: "--http-port", log },
  );
  parts.defer(() => http.close());
  await certificate.serve(url, (tls) => own.setCertificate(tls));
  const running = parts.move();
  return {
    port,
    httpPort: http.port,
    setCertificate: (tls: Certificate) => own.setCertificate(tls),
    close: () => running.dispose(),
  };
}
