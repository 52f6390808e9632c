// Checks the token of each request, stream and socket on the relay, and gives it a lease on that token. Revoking the
// token aborts all of its leases, so that nothing outlives the token that opened it.
import type { EventEmitter } from "node:events";
import { sha256Hex } from "../../runtime/bytes.ts";
import { MINUTE } from "../../runtime/clock.ts";
import type { Stored } from "../../store/records.ts";
import { V1Error } from "../wire.ts";
import type { RelayContext } from "./context.ts";
import { type PhoneLimit, UNAVAILABLE } from "./records.ts";
import type { Registry, Role } from "./registry.ts";

const MAX_LEASES_PER_TOKEN = 1024;

export const REVOKED = new V1Error("unauthorized", "The token was revoked");

export interface TokenLease<R extends Role> {
  holder: Stored<R>;
  tokenHash: string;
  /** For a request that counts towards the phone's rate: how long it should have waited. */
  waitMs: number;
  /** Aborts with a {@link V1Error} when the caller leaves, its token is revoked or the relay stops. */
  signal: AbortSignal;
}

export class TokenLeases {
  readonly #context: RelayContext & { registry: Registry };
  readonly #countRequest: PhoneLimit;
  /** By token hash. */
  readonly #open: Record<Role, Map<string, Set<AbortController>>> = { phone: new Map(), connector: new Map() };

  constructor(context: RelayContext & { registry: Registry }) {
    const { records, recordEvents, settings } = this.#context = context;
    this.#countRequest = records.phoneLimit({ count: settings.opRequestsPerMinute, windowMs: MINUTE });
    recordEvents.on("deleted", (kind, id) => {
      if (kind === "phone" || kind === "connector") end([this.#open[kind].get(id) ?? []], REVOKED);
    });
    // Revocations are missed in an outage, so the phones' leases end. A desktop may stay, because no phone can reach it
    // until its token has been checked again.
    recordEvents.on("outage", () => end(this.#open.phone.values(), UNAVAILABLE));
  }

  /** Checks the token. The lease lasts until `connection` closes. */
  async acquire<R extends Role>(
    role: R,
    token: string,
    { connection, isCounted }: { connection: EventEmitter; isCounted?: (R extends "phone" ? true : never) | undefined },
  ): Promise<TokenLease<R>> {
    const { records, registry } = this.#context;
    const tokenHash = sha256Hex(token);
    const lease = new AbortController();
    const leases = this.#open[role].getOrInsert(tokenHash, new Set());
    // Added before the token is looked up, so that a revocation during the lookup aborts this lease too.
    leases.add(lease);
    connection.on("close", () => {
      leases.delete(lease);
      if (leases.size === 0) this.#open[role].delete(tokenHash);
      lease.abort(CALLER_LEFT);
    });
    const { holder, waitMs } = isCounted
      ? await this.#countRequest(tokenHash)
      : { holder: await records.get(role, tokenHash), waitMs: 0 };
    if (!holder) throw new V1Error("unauthorized", "The token is missing, wrong or revoked");
    lease.signal.throwIfAborted();
    if (leases.size > MAX_LEASES_PER_TOKEN) throw new V1Error("rate_limited", "This token has too many connections");
    registry.touch(role, tokenHash, holder.lastSeen);
    return { holder: holder as Stored<R>, tokenHash, waitMs, signal: lease.signal };
  }

  endAll(): void {
    const stopping = new V1Error("link_lost", "The relay is stopping");
    for (const open of Object.values(this.#open)) end(open.values(), stopping);
  }
}

function end(tokens: Iterable<Iterable<AbortController>>, reason: V1Error): void {
  for (const leases of tokens) for (const lease of leases) lease.abort(reason);
}

/** One shared instance, since every request ends with this error and making an `Error` is slow. */
const CALLER_LEFT = new V1Error("cancelled", "The caller has left");

export function bearerToken(authorization: string | undefined): string | undefined {
  return authorization?.match(/^Bearer\s+(\S+)\s*$/i)?.[1];
}
