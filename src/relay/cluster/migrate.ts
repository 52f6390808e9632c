// The work of `bridge relay migrate`, which moves a relay from one node's local store to a cluster's Redis.
import { randomHex } from "../../runtime/bytes.ts";
import type { Store } from "../../store/store.ts";
import { KINDS } from "../server/records.ts";
import type { Cluster } from "./cluster.ts";

/** The kinds that the report counts, each under the name of the command that lists it. */
const LISTS = {
  phone: "devices",
  connector: "connectors",
  desktop: "desktops",
  code: "codes",
  audit: "audit",
} as const;

/**
 * Copies a single node's records into Redis, all or none. What the cluster already has is kept. A store is copied only
 * once, because a second copy would bring back the tokens that have been revoked since.
 */
export async function migrate(store: Store, cluster: Cluster): Promise<object> {
  const { id, to } = await store.get("moved") ?? { id: randomHex(8) };
  const rows = [];
  for (const kind of [...KINDS, "audit"] as const) {
    const records = [...await store.list(kind)];
    for (const [id, record] of kind === "audit" ? records.reverse() : records) {
      rows.push([kind, id, JSON.stringify(record)] as const);
    }
  }
  await store.commit({ kind: "moved", value: { id, to } });
  const isNew = await cluster.run("import", [id, JSON.stringify(rows)]);
  if (!isNew && !to) {
    throw new Error(
      `${cluster.name} has an earlier copy of these records, and either may lack the other's revocations. ` +
        "Migrate to an empty database, or go on with that copy.",
    );
  }
  await store.commit({ kind: "moved", value: { id, to: cluster.name } });
  if (!isNew) return { ok: true, alreadyMigrated: true };
  const newKinds: string[] = rows.filter((_, at) => isNew[at]).map(([kind]) => kind);
  const copied = Object.fromEntries(
    Object.entries(LISTS).map(([kind, list]) => [list, newKinds.filter((it) => it === kind).length]),
  );
  const kept = rows.filter(([kind], at) => kind === "desktop" && !isNew[at]).map(([, id]) => id);
  return { ok: true, copied, desktopsAlreadyThere: kept };
}
