// Starts the bridge: opens the store, connects to DSH, opens the ports and the admin socket, and wires them together.
// Disposing of the result stops them all.
import { HostLink } from "../host/link.ts";
import type { HostSource } from "../host/source.ts";
import { loadTlsIdentity } from "../net/certificates/identity.ts";
import { listen } from "../net/listener.ts";
import { requireFree } from "../net/port.ts";
import { PublicAddress } from "../net/public_address.ts";
import type { Tunnel } from "../net/tunnel/tunnel.ts";
import type { WebAppSource } from "../net/web_app.ts";
import { PhoneServer } from "../phone/server.ts";
import type { AppleProvider } from "../push/provider.ts";
import { WebPush, type WebPushOptions } from "../push/web_push.ts";
import type { ConnectorSettings } from "../relay/connector/connector.ts";
import { type Clock, SECOND, within } from "../runtime/clock.ts";
import { computerName } from "../runtime/computer_name.ts";
import type { Log } from "../runtime/log.ts";
import { Sessions } from "../sessions/sessions.ts";
import { Audit } from "../store/audit/audit.ts";
import { ownDataDir } from "../store/data_dir.ts";
import { Store } from "../store/store.ts";
import { loadTurns } from "../store/turns.ts";
import { Addresses, portsOf } from "./addresses.ts";
import type { Admin } from "./admin/api.ts";
import { bridgeAdmin } from "./admin/bridge_admin.ts";
import { serveAdmin } from "./admin/socket.ts";
import { keepAwake } from "./keep_awake.ts";
import { Reach } from "./reach.ts";

/**
 * How long the start waits for DSH before it opens the ports. Phones reconnect the moment a port opens, and would
 * otherwise be told that DSH is down when it is not.
 */
const FIRST_LINK_WAIT_MS = 3 * SECOND;

export interface BridgeOptions {
  dataDir: string;
  /** What phones call this computer. Without it, the host name. */
  name?: string | undefined;
  host?: string | undefined;
  port: number;
  localPort: number;
  publicUrl?: URL | undefined;
  tunnel?: Tunnel | undefined;
  /** The directory of the certificate authority, which is used once the bridge has joined a relay. */
  acmeUrl: URL;
  /** The path of macOS's `caffeinate`. Without it, the computer may sleep. */
  caffeinate?: string | undefined;
  source(store: Store): Promise<HostSource>;
  /** Without it, push is off. */
  push?: {
    provider(store: Store): Promise<AppleProvider>;
    preview: boolean;
    web?: Pick<WebPushOptions, "testUrl" | "caCerts">;
  } | undefined;
  webApp?: WebAppSource;
  /** False keeps phones from reading git and the files of sessions. */
  files?: boolean;
  relay?: ConnectorSettings | undefined;
  clock: Clock;
  log: Log;
}

interface Bridge extends AsyncDisposable {
  admin: Admin;
}

export async function startBridge(options: BridgeOptions): Promise<Bridge> {
  const { dataDir, host, publicUrl, tunnel, caffeinate, webApp, files: servesFiles = true, clock, log } = options;
  const startedAt = clock.now();
  // Undone last to first, on a stop or if a later step of the start fails.
  await using parts = new AsyncDisposableStack();
  parts.use(await ownDataDir(dataDir, "`bridge status` shows it, and `bridge pair --qr` pairs a phone with it."));
  // The ports are opened last, but checked now, so that a start which is going to fail does not launch DSH first.
  const [tlsPort, localPort] = portsOf(options);
  for (const it of [tlsPort, localPort]) await requireFree(it);
  const store = parts.adopt(await Store.open(dataDir), (store) => store.close());
  const audit = parts.adopt(new Audit({ dataDir, clock, log }), (audit) => audit.close());
  const identity = await loadTlsIdentity(store, clock.now());
  const { fingerprint, ...tls } = identity;

  const sessions = parts.adopt(new Sessions(clock, await loadTurns(store, log)), (sessions) => sessions.stop());
  if (caffeinate) parts.use(keepAwake({ caffeinate, sessions, clock, log }));
  const source = parts.use(await options.source(store));
  const link = new HostLink({
    clock,
    log,
    connect: (signal) => source.connect(signal),
    onUp: (host) => sessions.attach(host),
    onDown: () => sessions.detach(),
  });
  parts.defer(() => link.stop());
  const push = options.push &&
    {
      ...options.push,
      provider: await options.push.provider(store),
      webPush: await WebPush.load({ ...options.push.web, store, clock }),
    };
  const publicAddress = publicUrl && await PublicAddress.load({ url: publicUrl, fingerprint, store, log });
  const relayed = () => reach.address;
  const addresses: Addresses = new Addresses({ host, port: () => port, fingerprint, publicAddress, tunnel, relayed });
  const where = { publicUrl: () => addresses.publicUrl, routes: addresses.routes.bind(addresses), relayed };
  const served = { computerName: options.name ?? computerName(), sessions, push, webApp, servesFiles };
  const phones = await PhoneServer.load({ ...where, ...served, store, audit, dataDir, clock, log });
  const routes = phones.routesFor("relay");
  const reach: Reach = new Reach({ routes, identity, acmeUrl: options.acmeUrl, store, clock, log });
  // Stopped after the phones, so that those who come through the relay are told too.
  parts.defer(() => reach.stop());
  parts.defer(() => phones.stop());
  await reach.load();
  const connector = parts.adopt(
    options.relay &&
      new (await import("../relay/connector/connector.ts")).Connector(options.relay, { sessions, audit, clock, log }),
    (it) => it?.stop(),
  );
  await within(clock, FIRST_LINK_WAIT_MS, link.connect());

  const close = (server: { close(): void }) => server.close();
  const { port } = parts.adopt(await listen(phones.routesFor("lan"), { ...tlsPort, tls, log }), close);
  // A tunnel shares its port with the programs of this computer. Only headers tell them apart, and a caller sets those.
  const localRoutes = phones.routesFor(tunnel ? "tunnel" : "loopback");
  const local = parts.adopt(await listen(localRoutes, { ...localPort, log }), close);
  parts.use(tunnel)?.open(local.port);
  publicAddress?.check(parts.adopt(new AbortController(), (stopped) => stopped.abort()).signal);

  const fixedStatus = { startedAt, dataDir, port, localPort: local.port, tlsFingerprint: fingerprint };
  const admin = bridgeAdmin({
    fixedStatus,
    addresses,
    phones,
    sessions,
    source,
    link,
    connector,
    tunnel,
    reach,
    clock,
  });
  parts.adopt(await serveAdmin(dataDir, admin), close);
  // A relay drops a desktop's connection when another arrives with the same id. So dial last: a start that fails must
  // not disconnect a bridge that is running.
  if (!phones.access.paused) connector?.start();
  reach.address?.start();
  const running = parts.move();
  return { admin, [Symbol.asyncDispose]: () => running.disposeAsync() };
}
