// What a phone can do with desktops through the relay's HTTP API: list them, call ops, and list and decide their asks.
// A desktop that the phone may not use is treated as if it did not exist.
import { SECOND } from "../../runtime/clock.ts";
import { SerialQueue } from "../../runtime/serial_queue.ts";
import { type Decision, type Fields, type Op, OPS, STREAM_OP, toSeconds, V1Error } from "../wire.ts";
import type { Reply } from "./api.ts";
import { type OpenAsk, UNKNOWN_ASK } from "./asks.ts";
import type { Audit } from "./audit.ts";
import type { RelayContext } from "./context.ts";
import { throwIfRateLimited } from "./limits.ts";
import { desktopsOf, knownDesktop, mayUse, type Phone } from "./registry.ts";
import { askKey, isOffline, type Link, type Request, requestOnce } from "./routing.ts";
import type { TokenLease } from "./token_leases.ts";

/** The most desktops that one listing asks for their load, since each query can be a message to another node. */
const MAX_LOAD_QUERIES = 1024;

type Caller = TokenLease<"phone">;

interface Call {
  desktopId: string;
  op: string;
  args?: Fields | null | undefined;
}

export class Desktops {
  readonly #context: RelayContext & { audit: Audit };
  readonly #listing = new SerialQueue();

  constructor(context: RelayContext & { audit: Audit }) {
    this.#context = context;
  }

  /** A list of all desktops can be very long, so a node builds only one such list at a time. */
  list(caller: Caller): Promise<Reply<"devices">> {
    return caller.holder.desktops ? this.#list(caller) : this.#listing.run(() => this.#list(caller));
  }

  async #list({ holder: phone, signal }: Caller): Promise<Reply<"devices">> {
    const { records, routing, clock } = this.#context;
    signal.throwIfAborted();
    let queries = 0;
    const items = await Promise.all((await desktopsOf(records, phone)).map(async ([id, desktop]) => {
      const load = routing.links.has(id) && ++queries <= MAX_LOAD_QUERIES ? await this.#query(id, "load") : undefined;
      const link = routing.links.get(id);
      const { name, platform, harnessVersion, capabilities, lastSeen } = desktop;
      return {
        id,
        name,
        online: link !== undefined,
        platform,
        harnessVersion,
        capabilities,
        lastSeen: toSeconds(link ? clock.now() : lastSeen),
        pendingRequests: Number(load ?? 0),
        connectedAt: link ? toSeconds(link.connectedAt) : null,
        linkAgeSeconds: link ? toSeconds(Math.max(0, clock.now() - link.connectedAt)) : null,
      };
    }));
    items.sort((a, b) => a.id.localeCompare(b.id));
    return { items, online: items.filter(({ online }) => online).map(({ id }) => id) };
  }

  /** Returns the value's JSON. */
  call(caller: Caller, call: Call): Promise<string> {
    const { desktopId, op } = call;
    const refusal = op === STREAM_OP && new V1Error("bad_args", `${op} is a stream: post it to /stream`);
    const send = (request: Request) => requestOnce(this.#context.routing, request, { desktopId, ...caller });
    return this.#admit(caller, { ...call, refusal }, send);
  }

  stream(caller: Caller, call: Call, send: (request: Request) => Promise<void>): Promise<void> {
    const refusal = call.op !== STREAM_OP && new V1Error("op_not_supported", `Only ${STREAM_OP} is a stream`);
    return this.#admit(caller, { ...call, refusal }, send);
  }

  async asks({ holder: phone, signal }: Caller, onlyDesktopId: string | undefined): Promise<Reply<"asks">> {
    const { clock } = this.#context;
    const asking = this.#online(phone, onlyDesktopId, ({ askKeys }) => askKeys.length > 0);
    const lists = await Promise.all(asking.map(async (desktopId) => {
      // A desktop that has just left has taken its asks with it.
      const json = await this.#query(desktopId, "asks") ?? "[]";
      return (JSON.parse(json) as OpenAsk[]).map((ask) => ({ ...ask, deviceId: desktopId }));
    }));
    signal.throwIfAborted();
    const items = lists.flat().sort((a, b) => a.askedAt - b.askedAt).map(({ askedAt: _, expiresAt, ...ask }) => (
      { ...ask, expiresInSeconds: Math.max(0, Math.ceil((expiresAt - clock.now()) / SECOND)) }
    ));
    return { items };
  }

  async decide(
    { holder: phone, signal }: Caller,
    { askId, onlyDesktopId, decision }: { askId: string; onlyDesktopId: string | undefined; decision: Decision },
  ): Promise<Reply<"decide">> {
    const { routing, audit } = this.#context;
    const key = askKey(askId);
    const [desktopId, other] = this.#online(phone, onlyDesktopId, ({ askKeys }) => askKeys.includes(key));
    if (desktopId === undefined) throw new V1Error("unknown_ask", UNKNOWN_ASK);
    // Guessing which desktop is meant could approve a different command from the one that the phone showed.
    if (other !== undefined) throw new V1Error("bad_args", "Two desktops have an ask with this id. Add ?deviceId=");
    await audit.record(
      { phone, desktopId, op: `approval.${decision.decision}`, args: JSON.stringify({ askId, ...decision }) },
      () => requestOnce(routing, { kind: "decide", askId, decision }, { desktopId, signal }),
    );
    return { askId, decision: decision.decision };
  }

  /** Runs the relay's own checks, in the order that the apps expect, and then sends and audits the call. */
  async #admit<T>(
    { holder: phone, waitMs }: Caller,
    { desktopId, op, args, refusal }: Call & { refusal: V1Error | false },
    send: (request: Request) => Promise<T>,
  ): Promise<T> {
    const { records, routing, audit } = this.#context;
    // A connected desktop is certain to have a record, which saves a lookup.
    if (!routing.links.has(desktopId) || !mayUse(phone, desktopId)) await knownDesktop(records, phone, desktopId);
    if (!OPS.includes(op as Op)) throw new V1Error("op_not_supported", "There is no such op");
    if (refusal) throw refusal;
    throwIfRateLimited("requests", waitMs);
    const request = { kind: "call", op: op as Op, args: JSON.stringify(args ?? {}) } as const;
    return await audit.record({ phone, desktopId, ...request }, () => send(request));
  }

  #online(phone: Phone, onlyDesktopId: string | undefined, test: (link: Link) => boolean): string[] {
    const { links } = this.#context.routing;
    const ids = onlyDesktopId ? [onlyDesktopId] : phone.desktops;
    const candidates = ids ? new Set(ids).values().map((id) => links.get(id)) : links.values();
    return candidates.flatMap((link) => link && test(link) && mayUse(phone, link.desktopId) ? [link.desktopId] : [])
      .toArray();
  }

  /** Undefined if the desktop has just left. */
  #query(desktopId: string, kind: "asks" | "load"): Promise<string | undefined> {
    return requestOnce(this.#context.routing, { kind }, { desktopId })
      .catch((error) => isOffline(error.failure) ? undefined : Promise.reject(error));
  }
}
