// What the `bridge relay` admin commands do: issue and revoke tokens, approve pairing codes, and list the records. Each
// returns the JSON that its command prints, with times in Unix seconds.
import { randomHex } from "../../runtime/bytes.ts";
import { joinUrlOf, reachUrlOf } from "../reach/wire.ts";
import { toSeconds } from "../wire.ts";
import type { RelayContext } from "./context.ts";
import type { Pairing } from "./pairing.ts";
import type { Registry } from "./registry.ts";

export type RelayAdmin = ReturnType<typeof relayAdmin>;

interface Parts extends RelayContext {
  registry: Registry;
  pairing: Pairing;
  flushAudit(): Promise<void>;
}

type Limited = { desktops?: string[] | undefined };

export function relayAdmin({ records, routing, registry, pairing, flushAudit }: Parts) {
  const seen = (lastSeen: number | undefined) => lastSeen === undefined ? null : toSeconds(lastSeen);
  const holders = async <R extends "phone" | "connector">(role: R) =>
    [...(await records.list(role)).values()].sort((a, b) => a.createdAt - b.createdAt || a.id.localeCompare(b.id));
  const unknown = (what: string) => ({ reason: `No ${what} has this id. \`bridge relay ${what}s\` lists them.` });

  return {
    async issueConnector({ name, label: chosen }: { name: string; label?: string | undefined }) {
      const site = await records.get("site", "");
      if (!site && chosen) throw new Error("--label needs a domain. Start `bridge relay serve --domain NAME` first.");
      // Every certificate's name is published in open logs, so a label should not say whose computer it is.
      const label = chosen ?? randomHex(6);
      const { id, token } = await registry.issueConnector(name, site && label);
      const join = site && { relayUrl: site.url, label, token, pin: site.pin };
      return {
        connectorId: id,
        name,
        token,
        ...join && { label, url: reachUrlOf(join).origin, joinUrl: joinUrlOf(join) },
      };
    },
    async issueDevice({ name, desktops }: { name: string } & Limited) {
      const { id, token } = await registry.issuePhone({ name, approvedBy: "cli", desktops });
      return { deviceId: id, name, deviceToken: token };
    },
    pairStart: ({ name }: { name: string }) => pairing.start(name),
    async pairApprove({ code, name, by, desktops }: { code: string; name?: string | undefined; by: string } & Limited) {
      const changes = { approvedBy: by, ...name && { deviceName: name }, ...desktops && { desktops } };
      const approved = await pairing.approve(code, changes);
      if (!approved) return { ok: false, reason: "No phone is waiting with this code. It may have expired." };
      return { ok: true, code, deviceName: approved.deviceName };
    },
    pending: async () =>
      byId(await pairing.pending()).map(([code, { deviceName, expiresAt, address = null, approvedBy = null }]) => (
        { code, deviceName, expiresAt: toSeconds(expiresAt), address, approved: approvedBy !== null, approvedBy }
      )),
    devices: async () =>
      (await holders("phone")).map(({ id, name, createdAt, lastSeen, approvedBy, desktops = null }) => (
        { id, name, pairedAt: toSeconds(createdAt), lastSeen: seen(lastSeen), approvedBy, desktops }
      )),
    connectors: async () =>
      (await holders("connector")).map(({ id, name, createdAt, lastSeen, label }) => {
        const times = { createdAt: toSeconds(createdAt), lastSeen: seen(lastSeen) };
        return { id, name, ...times, ...label && { label, online: routing.hasComputer(label) } };
      }),
    async desktops() {
      return byId(await records.list("desktop")).map(([id, desktop]) => {
        const { name, platform, harnessVersion, connectorId, firstSeen, lastSeen } = desktop;
        const times = { firstSeen: toSeconds(firstSeen), lastSeen: toSeconds(lastSeen) };
        return { id, name, platform, harnessVersion, connectorId, ...times, online: routing.links.has(id) };
      });
    },
    async revokeDevice(deviceId: string) {
      const ok = await registry.revoke("phone", deviceId);
      return { ok, deviceId, ...!ok && unknown("device") };
    },
    async revokeConnector(connectorId: string) {
      const ok = await registry.revoke("connector", connectorId);
      return { ok, connectorId, ...!ok && unknown("connector") };
    },
    async removeDesktop({ ids, simulators, dryRun }: { ids: string[]; simulators?: boolean; dryRun?: boolean }) {
      const known = await records.list("desktop");
      const simulated = [...known].filter(([, { platform }]) => simulators && platform === "simulator");
      const chosen = [...new Set([...ids, ...simulated.map(([id]) => id)])];
      const [found, missing] = [chosen.filter((id) => known.has(id)), chosen.filter((id) => !known.has(id))];
      if (dryRun) return { ok: true, dryRun, wouldRemove: found, missing };
      for (const id of found) await registry.removeDesktop(id);
      return { ok: true, removed: found, missing };
    },
    async audit({ limit }: { limit: number }) {
      await flushAudit();
      return (await records.recentAudit(limit)).map((row) => ({ ...row, time: toSeconds(row.time) }));
    },
  };
}

/** Sorts records by id, because Redis returns them in no fixed order. */
function byId<T>(records: ReadonlyMap<string, T>): [string, T][] {
  return [...records].sort(([a], [b]) => a.localeCompare(b));
}
