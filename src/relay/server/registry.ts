// Who may use the relay. It issues and revokes the tokens of phones and of connectors (the programs that attach
// desktops), and records which connector owns each desktop id and each label.
import { randomHex, randomToken, sha256Hex } from "../../runtime/bytes.ts";
import { MINUTE } from "../../runtime/clock.ts";
import { messageOf } from "../../runtime/text.ts";
import type { Stored } from "../../store/records.ts";
import { V1Error } from "../wire.ts";
import type { RelayContext } from "./context.ts";
import { type Records, UNAVAILABLE } from "./records.ts";

const MAX_DESKTOPS_PER_CONNECTOR = 1024;
/** How exact `lastSeen` is. Writing it for each request would cost more than the request. */
const LAST_SEEN_STEP_MS = MINUTE;

/** What a token can stand for. */
export type Role = "phone" | "connector";
export type Phone = Stored<"phone">;
type DesktopFacts = Pick<Stored<"desktop">, "name" | "platform" | "harnessVersion" | "capabilities" | "connectorId">;

export function mayUse({ desktops }: Phone, desktopId: string): boolean {
  return desktops?.includes(desktopId) ?? true;
}

/** Fails alike for a desktop that has never connected, and for one that this phone may not use. */
export async function knownDesktop(records: Records, phone: Phone, id: string): Promise<Stored<"desktop">> {
  const desktop = mayUse(phone, id) && await records.get("desktop", id);
  if (!desktop) throw new V1Error("unknown_device", "No desktop with this id has connected");
  return desktop;
}

export async function desktopsOf(records: Records, { desktops }: Phone): Promise<[string, Stored<"desktop">][]> {
  if (!desktops) return [...await records.list("desktop")];
  const found = await Promise.all(
    [...new Set(desktops)].map(async (id) => ({ id, desktop: await records.get("desktop", id) })),
  );
  return found.flatMap(({ id, desktop }) => desktop ? [[id, desktop]] : []);
}

export class Registry {
  readonly #context: RelayContext;

  constructor(context: RelayContext) {
    this.#context = context;
  }

  issuePhone(facts: Pick<Phone, "name" | "approvedBy" | "desktops">): Promise<{ id: string; token: string }> {
    return this.#issue("phone", { ...facts, id: `dev-${randomHex(6)}`, createdAt: this.#context.clock.now() });
  }

  /** Fails if another connector has the label. */
  async issueConnector(name: string, label?: string): Promise<{ id: string; token: string }> {
    const { records, clock } = this.#context;
    const id = `con-${randomHex(6)}`;
    if (label) await this.#freeIfAbandoned(label);
    // The connector is written first and deleted last, so that a label without one is never in use.
    const issued = await this.#issue("connector", { name, id, createdAt: clock.now(), ...label && { label } });
    const holder = label && await records.update("label", label, (old) => old ?? { connectorId: id });
    if (!holder) return issued;
    await this.revoke("connector", id);
    throw new Error(`The label "${label}" belongs to ${holder.connectorId}. Choose another, or revoke that connector.`);
  }

  /** False if there is no such id. */
  async revoke(role: Role, id: string): Promise<boolean> {
    const { records } = this.#context;
    const [tokenHash, holder] = (await records.list(role)).entries().find(([, holder]) => holder.id === id) ?? [];
    if (!tokenHash) return false;
    try {
      if (typeof holder?.label === "string") await this.#freeLabel(holder.label, id);
    } finally {
      await records.update(role, tokenHash, () => undefined);
    }
    return true;
  }

  /** An id belongs to the first connector that uses it, until that is revoked. Returns the reason for a refusal. */
  async admitDesktop(id: string, facts: DesktopFacts, tokenHash: string): Promise<string | undefined> {
    const { records, clock, log } = this.#context;
    const taken = "This deviceId belongs to another connector. Choose another, or ask the relay's admin to free it";
    const owner = (await records.get("desktop", id))?.connectorId;
    if (owner !== facts.connectorId) {
      if (owner && await this.#hasConnector(owner)) return taken;
      if (!await this.#reserveDesktopSlot(tokenHash)) return "This connector has too many desktops";
    }
    const isFree = (old?: Stored<"desktop">) => !old || [owner, facts.connectorId].includes(old.connectorId);
    const now = clock.now();
    const old = await records.update(
      "desktop",
      id,
      (old) => isFree(old) ? { firstSeen: now, ...old, ...facts, lastSeen: now } : old,
    ).catch((error) => {
      // A full disk must not keep out a desktop that already has its id.
      if (owner !== facts.connectorId || error === UNAVAILABLE) throw error;
      return void log.warn(`Cannot record when a desktop was last seen: ${messageOf(error)}`);
    });
    return isFree(old) ? undefined : taken;
  }

  async removeDesktop(desktopId: string): Promise<void> {
    await this.#context.records.update("desktop", desktopId, () => undefined);
  }

  /** Sets `lastSeen`, without anyone waiting for it. */
  touch(kind: Role | "desktop", id: string, lastSeen = -Infinity): void {
    const { records, clock, log } = this.#context;
    const now = clock.now();
    if (Math.abs(now - lastSeen) < LAST_SEEN_STEP_MS) return;
    // Of many requests at once, only the first writes.
    const isDue = (old: { lastSeen?: number | undefined }) =>
      kind === "desktop" || (old.lastSeen ?? -Infinity) === lastSeen;
    records.update(kind, id, (old) => old && isDue(old) ? { ...old, lastSeen: now } : old).catch((error) => {
      if (error !== UNAVAILABLE) log.warn(`Cannot record when a ${kind} was last seen: ${messageOf(error)}`);
    });
  }

  /**
   * Counts one more desktop for a connector, or returns false at its limit. The stored `claims` can be too high, so the
   * desktops are counted afresh when it reaches the limit, and only then.
   */
  async #reserveDesktopSlot(tokenHash: string): Promise<boolean> {
    const { records } = this.#context;
    const count = (claims: (old: number) => number) =>
      records.update("connector", tokenHash, (old) => old && { ...old, claims: claims(old.claims ?? 0) });
    const { id, claims = 0 } = await count((claims) => claims + 1) ?? {};
    if (claims < MAX_DESKTOPS_PER_CONNECTOR) return true;
    const owned =
      (await records.list("desktop")).values().filter((desktop) => desktop.connectorId === id).toArray().length;
    await count(() => owned + 1);
    return owned < MAX_DESKTOPS_PER_CONNECTOR;
  }

  /** A command of an older release revokes a connector and leaves its label. */
  async #freeIfAbandoned(label: string): Promise<void> {
    const { connectorId } = await this.#context.records.get("label", label) ?? {};
    if (connectorId && !await this.#hasConnector(connectorId)) await this.#freeLabel(label, connectorId);
  }

  async #hasConnector(connectorId: string): Promise<boolean> {
    return (await this.#context.records.list("connector")).values().some(({ id }) => id === connectorId);
  }

  async #freeLabel(label: string, connectorId: string): Promise<void> {
    await this.#context.records.update("label", label, (old) => old?.connectorId === connectorId ? undefined : old);
  }

  async #issue<R extends Role>(role: R, holder: Stored<R>): Promise<{ id: string; token: string }> {
    const token = randomToken(32);
    await this.#context.records.update(role, sha256Hex(token), () => holder);
    return { id: holder.id, token };
  }
}
