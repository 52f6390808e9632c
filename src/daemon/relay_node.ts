// Wires the parts into a relay.
import { EventEmitter } from "node:events";
import { listen, type ListenOptions } from "../net/listener.ts";
import { refuseUpgrade } from "../net/routes.ts";
import { Cluster } from "../relay/cluster/cluster.ts";
import type { RedisAddress } from "../relay/cluster/membership.ts";
import { migrate } from "../relay/cluster/migrate.ts";
import { RedisRecords } from "../relay/cluster/records.ts";
import { ClusterRouting } from "../relay/cluster/routing.ts";
import type { RelayAdmin } from "../relay/server/admin.ts";
import type { RelayContext } from "../relay/server/context.ts";
import { Metrics } from "../relay/server/metrics.ts";
import { type RecordEvents, StoredRecords } from "../relay/server/records.ts";
import { Relay } from "../relay/server/relay.ts";
import { Routing } from "../relay/server/routing.ts";
import { ownDataDir } from "../store/data_dir.ts";
import { Store } from "../store/store.ts";
import { serveAdmin } from "./admin/socket.ts";

/** Idle and anonymous ones. A relay has many more callers than a bridge. */
const MAX_PLAIN_CONNECTIONS = 4096;

/** Where the records are. A node of a cluster keeps nothing on its disk. */
export type RelayStorage = { dir: string } | { redis: RedisAddress };

type Basics = Pick<RelayContext, "settings" | "clock" | "log">;
type Context = Omit<RelayContext, "records" | "routing">;

type NodeOptions = Basics & RelayStorage & {
  /** Without it, the relay can only be administered, by this process. */
  address?: ListenOptions;
  metricsPort?: number | undefined;
};

interface RelayNode extends AsyncDisposable {
  admin: RelayAdmin;
  port: number | undefined;
  metricsPort: number | undefined;
  /** For messages. */
  home: string;
  /** The cluster that this store's records have been moved to. */
  movedTo: string | undefined;
  /** Whether it is known to have no connector. */
  isUnused(): Promise<boolean>;
}

export async function startRelay(options: NodeOptions): Promise<RelayNode> {
  const { address, metricsPort, log } = options;
  const context = contextOf(options);
  await using parts = new AsyncDisposableStack();
  const isServing = address !== undefined;
  const { records, routing, home, movedTo } = "redis" in options
    ? await joinCluster(options.redis, { ...context, parts, isServing })
    : await openAlone(options.dir, { ...context, parts, isServing });
  const relay = parts.adopt(new Relay({ ...context, records, routing }), (relay) => relay.stop());
  const open = <S extends { close(): void }>(server: S | undefined) => parts.adopt(server, () => server?.close());
  const metrics = open(metricsPort === undefined ? undefined : await serveMetrics(context.metrics, metricsPort));
  const listener = open(
    address && await listen(relay, { ...address, maxPlainConnections: MAX_PLAIN_CONNECTIONS, log }),
  );
  if (isServing && "dir" in options) open(await serveAdmin(options.dir, relay.admin));
  const running = parts.move();
  const ports = { port: listener?.port, metricsPort: metrics?.port };
  const isUnused = () => records.count("connector").then((count) => count === 0, () => false);
  return { admin: relay.admin, ...ports, home, movedTo, isUnused, [Symbol.asyncDispose]: () => running.disposeAsync() };
}

export async function migrateRelay({ dir, redis, ...basics }: Basics & { dir: string; redis: RedisAddress }) {
  await using parts = new AsyncDisposableStack();
  const store = await openStore(dir, parts);
  const { cluster } = await joinCluster(redis, { ...contextOf(basics), parts, isServing: false });
  return await migrate(store, cluster);
}

type Opening = Context & { parts: AsyncDisposableStack; isServing: boolean };

function contextOf({ settings, clock, log }: Basics): Context {
  return { settings, clock, log, recordEvents: new EventEmitter() as RecordEvents, metrics: new Metrics() };
}

async function joinCluster(redis: RedisAddress, { parts, isServing, ...context }: Opening) {
  const cluster = parts.adopt(new Cluster(redis, context), (cluster) => cluster.stop());
  const routing = new ClusterRouting(cluster, context);
  await cluster.start(routing, { mayWait: isServing });
  const records = parts.adopt(new RedisRecords(cluster, context), (records) => records.settled());
  return { cluster, records, routing, home: cluster.name, movedTo: undefined };
}

async function openAlone(dir: string, { parts, isServing, ...context }: Opening) {
  const store = await openStore(dir, parts);
  const records = parts.adopt(await StoredRecords.load(store, context), (records) => records.settled());
  const { id, to: movedTo } = await store.get("moved") ?? {};
  // Serving from it again is the way back from a cluster.
  if (id && movedTo && isServing) await store.commit({ kind: "moved", value: { id } });
  return { records, routing: new Routing(context.recordEvents), home: dir, movedTo };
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
