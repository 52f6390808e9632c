// Starts a relay, the server through which phones reach computers. It runs either standalone, with its records on
// disk, or as one node of a cluster that shares them in Redis.
import { EventEmitter } from "node:events";
import type { Certificate } from "../net/certificates/tls_server.ts";
import { listen, type ListenOptions } from "../net/listener.ts";
import { refuseUpgrade } from "../net/routes.ts";
import { Cluster } from "../relay/cluster/cluster.ts";
import type { RedisAddress } from "../relay/cluster/membership.ts";
import { migrate } from "../relay/cluster/migrate.ts";
import { RedisRecords } from "../relay/cluster/records.ts";
import { ClusterRouting } from "../relay/cluster/routing.ts";
import type { SiteSettings } from "../relay/passthrough/site.ts";
import type { RelayAdmin } from "../relay/server/admin.ts";
import type { RelayContext } from "../relay/server/context.ts";
import { Metrics } from "../relay/server/metrics.ts";
import { type RecordEvents, StoredRecords } from "../relay/server/records.ts";
import { Relay } from "../relay/server/relay.ts";
import { Routing } from "../relay/server/routing.ts";
import { messageOf } from "../runtime/text.ts";
import { ownDataDir } from "../store/data_dir.ts";
import { Store } from "../store/store.ts";
import { serveAdmin } from "./admin/socket.ts";

/** The limit on idle and unauthenticated connections. A relay has many more callers than a bridge. */
const MAX_PLAIN_CONNECTIONS = 4096;

/** Where the records are. A node of a cluster keeps nothing on its disk. */
export type RelayStorage = { dir: string } | { redis: RedisAddress };

type BaseOptions = Pick<RelayContext, "settings" | "clock" | "log">;
type Context = Omit<RelayContext, "records" | "routing">;

type NodeOptions = BaseOptions & RelayStorage & {
  /** Where to listen. Without it nothing is served, and the relay exists only for this process to call `admin`. */
  address?: ListenOptions;
  /** With it, computers can join. */
  site?: SiteSettings | undefined;
  metricsPort?: number | undefined;
};

interface RelayNode extends AsyncDisposable {
  admin: RelayAdmin;
  port: number | undefined;
  httpPort: number | undefined;
  metricsPort: number | undefined;
  /** The directory or the Redis that holds the records, for messages. */
  recordsLocation: string;
  /** The cluster that this store's records have been moved to. */
  movedTo: string | undefined;
  /** False also if the records cannot be read. */
  hasNoConnector(): Promise<boolean>;
  setCertificate(certificate: Certificate): void;
}

export async function startRelay(options: NodeOptions): Promise<RelayNode> {
  const { address, site, metricsPort, log } = options;
  const context = contextOf(options);
  await using parts = new AsyncDisposableStack();
  const isServing = address !== undefined;
  const { records, routing, recordsLocation, movedTo } = "redis" in options
    ? await joinCluster(options.redis, { ...context, parts, isServing })
    : await openStandalone(options.dir, { ...context, parts, isServing });
  const whole = { ...context, records, routing, domain: site?.domain };
  const relay = parts.adopt(new Relay(whole), (relay) => relay.stop());
  const open = <S extends { close(): void }>(server: S | undefined) => parts.adopt(server, () => server?.close());
  const metrics = open(metricsPort === undefined ? undefined : await serveMetrics(context.metrics, metricsPort));
  const listening = address && { ...address, maxPlainConnections: MAX_PLAIN_CONNECTIONS, log };
  const withDomain = open(
    listening && site &&
      await (await import("../relay/passthrough/site.ts")).openSite(relay, { ...listening, ...site }, whole),
  );
  const listener = withDomain ?? open(listening && await listen(relay, listening));
  if (isServing && "dir" in options) open(await serveAdmin(options.dir, relay.admin));
  const running = parts.move();
  const ports = { port: listener?.port, httpPort: withDomain?.httpPort, metricsPort: metrics?.port };
  const hasNoConnector = () => records.count("connector").then((count) => count === 0, () => false);
  return {
    admin: relay.admin,
    ...ports,
    recordsLocation,
    movedTo,
    hasNoConnector,
    setCertificate: (certificate) => listener?.setCertificate(certificate),
    [Symbol.asyncDispose]: () => running.disposeAsync(),
  };
}

export async function migrateRelay({ dir, redis, ...baseOptions }: BaseOptions & { dir: string; redis: RedisAddress }) {
  await using parts = new AsyncDisposableStack();
  const store = await openStore(dir, parts);
  const { cluster } = await joinCluster(redis, { ...contextOf(baseOptions), parts, isServing: false });
  return await migrate(store, cluster);
}

type OpenOptions = Context & { parts: AsyncDisposableStack; isServing: boolean };

function contextOf({ settings, clock, log }: BaseOptions): Context {
  return { settings, clock, log, recordEvents: new EventEmitter() as RecordEvents, metrics: new Metrics() };
}

async function joinCluster(redis: RedisAddress, { parts, isServing, ...context }: OpenOptions) {
  const cluster = parts.adopt(new Cluster(redis, context), (cluster) => cluster.stop());
  const routing = new ClusterRouting(cluster, context);
  await cluster.start(routing, { mayWait: isServing });
  const records = parts.adopt(new RedisRecords(cluster, context), (records) => records.settled());
  return { cluster, records, routing, recordsLocation: cluster.name, movedTo: undefined };
}

async function openStandalone(dir: string, { parts, isServing, ...context }: OpenOptions) {
  const store = await openStore(dir, parts);
  const records = await StoredRecords.load(store, context);
  parts.defer(() => records.close().catch((error) => context.log.warn(`A revocation is lost: ${messageOf(error)}`)));
  const { id, to: movedTo } = await store.get("moved") ?? {};
  // Serving from a migrated store again is how an admin goes back from a cluster, so forget where the records went.
  if (id && movedTo && isServing) await store.commit({ kind: "moved", value: { id } });
  return { records, routing: new Routing(context.recordEvents), recordsLocation: dir, movedTo };
}

async function openStore(dir: string, parts: AsyncDisposableStack): Promise<Store> {
  parts.use(await ownDataDir(dir));
  return parts.adopt(await Store.open(dir), (store) => store.close());
}

function serveMetrics(metrics: Metrics, port: number) {
  return listen(
    { fetch: (request) => metrics.serve(request), upgrade: ({ stream }) => refuseUpgrade(stream, 404) },
    { host: "127.0.0.1", port, flag: "--metrics-port" },
  );
}
