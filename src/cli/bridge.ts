// Wires the parts into a running bridge.
import { HostLink } from "../host/link.ts";
import type { HostSource } from "../host/source.ts";
import { listen } from "../net/listener.ts";
import { PublicAddress } from "../net/public_address.ts";
import { loadTlsIdentity } from "../net/tls_identity.ts";
import type { WebAppSource } from "../net/web_app.ts";
import { PhoneServer } from "../phone/server.ts";
import type { Provider } from "../push/provider.ts";
import { NO_PUSH } from "../push/pusher.ts";
import { WebPush, type WebPushOptions } from "../push/web_push.ts";
import type { ConnectorSettings } from "../relay/connector/connector.ts";
import { type Clock, SECOND, within } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import { VERSION } from "../runtime/version.ts";
import { Sessions } from "../sessions/sessions.ts";
import { ownDataDir } from "../store/data_dir.ts";
import { loadOpenTurns } from "../store/open_turns.ts";
import { Store } from "../store/store.ts";
import { advertisedHost, routeHints } from "./addresses.ts";
import { accessAdmin, type Admin, testPush } from "./admin.ts";
import { serveAdmin } from "./admin_socket.ts";
import { isLoopback } from "./flags.ts";

/** Phones reconnect the moment the port opens. Waiting a little spares them "DSH is down" when it is not. */
const FIRST_LINK_WAIT_MS = 3 * SECOND;
const ATTACH_WAIT_MS = 10 * SECOND;

export interface BridgeOptions {
  dataDir: string;
  host?: string | undefined;
  port: number;
  localPort: number;
  publicUrl?: URL | undefined;
  source(store: Store): Promise<HostSource>;
  /** Without it, push is off. */
  push?: {
    provider(store: Store): Promise<Provider>;
    preview: boolean;
    web?: Pick<WebPushOptions, "testUrl" | "caCerts">;
  } | undefined;
  webApp?: WebAppSource;
  relay?: ConnectorSettings | undefined;
  clock: Clock;
  log: Log;
}

export interface Bridge extends AsyncDisposable {
  admin: Admin;
  /** No phone is connected directly. */
  isIdle(): boolean;
}

export async function startBridge(options: BridgeOptions): Promise<Bridge> {
  const { dataDir, host, publicUrl, webApp, clock, log } = options;
  const startedAt = clock.now();
  // Undone last to first, on a stop or if a later step of the start fails.
  await using parts = new AsyncDisposableStack();
  parts.use(await ownDataDir(dataDir));
  const store = parts.adopt(await Store.open(dataDir), (store) => store.close());
  const { fingerprint, ...tls } = await loadTlsIdentity(store, clock.now());

  const sessions = parts.adopt(new Sessions(clock, await loadOpenTurns(store, log)), (sessions) => sessions.stop());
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
  const routes = () =>
    routeHints({ host, port, fingerprint, remote: publicAddress?.servesOwnKey ? undefined : publicUrl });
  const phones = await PhoneServer.load({ store, sessions, publicUrl, routes, push, webApp, clock, log });
  parts.defer(() => phones.stop());
  const connector = parts.adopt(
    options.relay &&
      new (await import("../relay/connector/connector.ts")).Connector(options.relay, { sessions, clock, log }),
    (it) => it?.stop(),
  );
  await within(clock, FIRST_LINK_WAIT_MS, link.connect());

  const close = (server: { close(): void }) => server.close();
  const { port } = parts.adopt(await listen(phones, { host, port: options.port, tls }), close);
  const local = parts.adopt(await listen(phones, { host: "127.0.0.1", port: options.localPort }), close);
  const url = () => publicUrl?.origin ?? `https://${advertisedHost(host)}:${port}`;
  publicAddress?.check(parts.adopt(new AbortController(), (stopped) => stopped.abort()).signal);

  const admin: Admin = {
    ...accessAdmin(phones.access, (deviceId) => phones.presence.isOnline(deviceId)),
    async setPaused(paused) {
      if (paused) connector?.stop();
      else connector?.start();
      await phones.access.setPaused(paused);
    },
    async invite(scopes) {
      if (phones.access.paused) throw new Error("Connections are paused. Run `bridge resume` first.");
      const isReached = await publicAddress?.check() ?? true;
      const tlsFingerprint = isReached && (publicAddress?.servesOwnKey ?? true) ? fingerprint : undefined;
      const invitation = phones.pairing.invite({ host: url(), audience: phones.audience, tlsFingerprint }, scopes);
      const warning = isReached
        ? loopbackWarning(url())
        : `This computer cannot reach ${url()}, so the link has no pin. ` +
          "It will work only if that address has a certificate that phones trust.";
      return { ...invitation, ...warning && { warning } };
    },
    async attach(address) {
      await source.attach(address);
      await within(clock, ATTACH_WAIT_MS, link.connect());
      return (await admin.status()).dsh;
    },
    pageUrl: () =>
      link.status.connected ? Promise.resolve(source.pageUrl()) : Promise.reject(new Error(link.status.error)),
    testPush: (id) => testPush(phones, id),
    codeState: (code) => Promise.resolve(phones.pairing.stateOf(code)),
    async status() {
      const devices = await admin.devices();
      const counts = link.status.connected
        ? { sessions: sessions.catalog.list().length, pending: sessions.asks.cards().length }
        : { sessions: null, pending: null };
      return {
        running: true,
        version: VERSION,
        pid: Deno.pid,
        startedAt,
        dataDir,
        paused: phones.access.paused,
        url: url(),
        port,
        localPort: local.port,
        audience: phones.audience,
        tlsFingerprint: fingerprint,
        dsh: { ...source.status(), ...link.status, ...counts },
        devices: { paired: devices.length, online: devices.filter(({ online }) => online).length },
        push: phones.pusher?.status() ?? NO_PUSH,
        relay: connector?.status() ?? null,
      };
    },
  };
  parts.adopt(await serveAdmin(dataDir, admin), close);
  // Last, so that a start that fails does not take the id from a bridge that is running.
  if (!phones.access.paused) connector?.start();
  const running = parts.move();
  return { admin, isIdle: () => phones.presence.isEmpty, [Symbol.asyncDispose]: () => running.disposeAsync() };
}

function loopbackWarning(url: string): string | undefined {
  if (!isLoopback(new URL(url))) return undefined;
  return `A phone cannot reach ${url}. Join a network, or check --host and --public-url of \`serve\`.`;
}
