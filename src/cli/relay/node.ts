// Wires the parts into a relay.
import { listen, type ListenOptions } from "../../net/listener.ts";
import type { RelayAdmin } from "../../relay/server/admin.ts";
import type { RelayContext } from "../../relay/server/context.ts";
import { StoredRecords } from "../../relay/server/records.ts";
import { Relay } from "../../relay/server/relay.ts";
import { LocalRouting } from "../../relay/server/routing.ts";
import { ownDataDir } from "../../store/data_dir.ts";
import { Store } from "../../store/store.ts";
import { serveAdmin } from "../admin_socket.ts";

/** Idle and anonymous ones. A relay has many more callers than a bridge. */
const MAX_PLAIN_CONNECTIONS = 4096;

export interface NodeOptions extends Pick<RelayContext, "settings" | "clock" | "log"> {
  dir: string;
  /** Without it, the relay can only be administered, by this process. */
  address?: ListenOptions;
}

export interface RelayNode extends AsyncDisposable {
  admin: RelayAdmin;
  port: number | undefined;
}

export async function startRelay({ dir, address, ...context }: NodeOptions): Promise<RelayNode> {
  await using parts = new AsyncDisposableStack();
  parts.use(await ownDataDir(dir));
  const store = parts.adopt(await Store.open(dir), (store) => store.close());
  const records = parts.adopt(await StoredRecords.load(store, context.clock), (records) => records.settled());
  const relay = parts.adopt(new Relay({ ...context, records, routing: new LocalRouting() }), (relay) => relay.stop());
  const close = (server?: { close(): void }) => server?.close();
  const listener = address && await listen(relay, { ...address, maxPlainConnections: MAX_PLAIN_CONNECTIONS });
  parts.adopt(listener, close);
  parts.adopt(address && await serveAdmin(dir, relay.admin), close);
  const running = parts.move();
  return { admin: relay.admin, port: listener?.port, [Symbol.asyncDispose]: () => running.disposeAsync() };
}
