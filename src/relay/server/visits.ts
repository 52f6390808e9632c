import type { EventEmitter } from "node:events";
import { sha256Hex } from "../../runtime/bytes.ts";
import type { Stored } from "../../store/records.ts";
import { V1Error } from "../wire.ts";
import type { RelayContext } from "./context.ts";
import type { Registry, Role } from "./registry.ts";

const MAX_VISITS_PER_TOKEN = 1024;

export interface Visit<R extends Role> {
  holder: Stored<R>;
  /** Aborts with a {@link V1Error} when the caller leaves, its token is revoked or the relay stops. */
  signal: AbortSignal;
}

/** Every request, stream and socket that a token has open, so that none outlives the token. */
export class Visits {
  readonly #context: RelayContext & { registry: Registry };
  /** By token hash. */
  readonly #open = new Map<string, Set<AbortController>>();

  constructor(context: RelayContext & { registry: Registry }) {
    this.#context = context;
    context.routing.listen((news) => {
      if (news.type === "revoked") this.#end(news.tokenHash, new V1Error("unauthorized", "The token was revoked"));
    });
  }

  /** Checks the token. The visit lasts until `connection` closes. */
  async enter<R extends Role>(role: R, token: string, connection: EventEmitter): Promise<Visit<R>> {
    const { records, registry } = this.#context;
    const tokenHash = sha256Hex(token);
    const visit = new AbortController();
    const visits = this.#open.getOrInsert(tokenHash, new Set());
    // Before the lookup, so that no revocation can fall between the two.
    visits.add(visit);
    connection.once("close", () => {
      visits.delete(visit);
      if (visits.size === 0) this.#open.delete(tokenHash);
      visit.abort(LEFT);
    });
    const holder = await records.get(role, tokenHash);
    if (!holder) throw new V1Error("unauthorized", "The token is missing, wrong or revoked");
    visit.signal.throwIfAborted();
    if (visits.size > MAX_VISITS_PER_TOKEN) throw new V1Error("rate_limited", "This token has too many connections");
    registry.touch(role, tokenHash, holder.lastSeen);
    return { holder, signal: visit.signal };
  }

  endAll(): void {
    for (const tokenHash of this.#open.keys()) this.#end(tokenHash, new V1Error("link_lost", "The relay is stopping"));
  }

  #end(tokenHash: string, reason: V1Error): void {
    for (const visit of this.#open.get(tokenHash) ?? []) visit.abort(reason);
  }
}

/** Made once, since every request ends with it. */
const LEFT = new V1Error("cancelled", "The caller has left");

export function bearerToken(authorization: string | undefined): string | undefined {
  return authorization?.match(/^Bearer\s+(\S+)\s*$/i)?.[1];
}
