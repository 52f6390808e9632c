import { MINUTE, SECOND } from "../../runtime/clock.ts";
import { type Decision, type Fields, type Op, OPS, STREAM_OP, toSeconds, V1Error } from "../wire.ts";
import type { Reply } from "./api.ts";
import { type OpenAsk, UNKNOWN_ASK } from "./asks.ts";
import type { Audit } from "./audit.ts";
import type { RelayContext } from "./context.ts";
import { type Gate, rateGate } from "./limits.ts";
import { knownDesktop, mayUse, type Phone } from "./registry.ts";
import { exchange, type LinkState, type Request } from "./routing.ts";
import type { Visit } from "./visits.ts";

type Caller = Visit<"phone">;

export interface Call {
  desktopId: string;
  op: string;
  args?: Fields | null | undefined;
}

/** The desktops as a phone sees them. One that it may not use does not exist for it. */
export class Desktops {
  readonly #context: RelayContext & { audit: Audit };
  readonly #requests: Gate;

  constructor(context: RelayContext & { audit: Audit }) {
    this.#context = context;
    const rate = { count: context.settings.opRequestsPerMinute, windowMs: MINUTE };
    this.#requests = rateGate(context.records, "requests", rate);
  }

  async list({ holder: phone }: Caller): Promise<Reply<"devices">> {
    const { records, routing, clock } = this.#context;
    const [desktops, links] = await Promise.all([records.list("desktop"), routing.links()]);
    const items = [...desktops].filter(([id]) => mayUse(phone, id)).map(([id, desktop]) => {
      const link = links.get(id);
      const { name, platform, harnessVersion, capabilities, lastSeen } = desktop;
      return {
        id,
        name,
        online: link !== undefined,
        platform,
        harnessVersion,
        capabilities,
        lastSeen: toSeconds(link ? clock.now() : lastSeen),
        pendingRequests: link?.pendingRequests ?? 0,
        connectedAt: link ? toSeconds(link.connectedAt) : null,
        linkAgeSeconds: link ? toSeconds(Math.max(0, clock.now() - link.connectedAt)) : null,
      };
    }).sort((a, b) => a.id.localeCompare(b.id));
    return { items, online: items.filter(({ online }) => online).map(({ id }) => id) };
  }

  /** Returns the value's JSON. */
  call(caller: Caller, call: Call): Promise<string> {
    const { desktopId, op } = call;
    const refusal = op === STREAM_OP && new V1Error("bad_args", `${op} is a stream: post it to /stream`);
    const send = (request: Request) => exchange(this.#context.routing, request, { desktopId, ...caller });
    return this.#admit(caller, { ...call, refusal }, send);
  }

  stream(caller: Caller, call: Call, send: (request: Request) => Promise<void>): Promise<void> {
    const refusal = call.op !== STREAM_OP && new V1Error("op_not_supported", `Only ${STREAM_OP} is a stream`);
    return this.#admit(caller, { ...call, refusal }, send);
  }

  async asks({ holder: phone, signal }: Caller, only: string | undefined): Promise<Reply<"asks">> {
    const { routing, clock } = this.#context;
    const asking = await this.#online(phone, only, ({ askIds }) => askIds.length > 0);
    const lists = await Promise.all(asking.map(async (desktopId) => {
      // A desktop that has just left has taken its asks with it.
      const json = await exchange(routing, { kind: "asks" }, { desktopId, signal })
        .catch((error) => error.failure?.code === "device_offline" ? "[]" : Promise.reject(error));
      return (JSON.parse(json) as OpenAsk[]).map((ask) => ({ ...ask, deviceId: desktopId }));
    }));
    const items = lists.flat().sort((a, b) => a.askedAt - b.askedAt).map(({ askedAt: _, expiresAt, ...ask }) => (
      { ...ask, expiresInSeconds: Math.max(0, Math.ceil((expiresAt - clock.now()) / SECOND)) }
    ));
    return { items };
  }

  async decide(
    { holder: phone, signal }: Caller,
    { askId, only, decision }: { askId: string; only: string | undefined; decision: Decision },
  ): Promise<Reply<"decide">> {
    const { routing, audit } = this.#context;
    const [desktopId, other] = await this.#online(phone, only, ({ askIds }) => askIds.includes(askId));
    if (desktopId === undefined) throw new V1Error("unknown_ask", UNKNOWN_ASK);
    // A guess could approve another command than the one that was shown.
    if (other !== undefined) throw new V1Error("bad_args", "Two desktops have an ask with this id. Add ?deviceId=");
    await audit.record(
      { phone, desktopId, op: `approval.${decision.decision}`, args: JSON.stringify({ askId, ...decision }) },
      () => exchange(routing, { kind: "decide", askId, decision }, { desktopId, signal }),
    );
    return { askId, decision: decision.decision };
  }

  /** The checks that come before the desktop's own, in the order that the apps expect. */
  async #admit<T>(
    { holder: phone }: Caller,
    { desktopId, op, args, refusal }: Call & { refusal: V1Error | false },
    send: (request: Request) => Promise<T>,
  ): Promise<T> {
    await knownDesktop(this.#context.records, phone, desktopId);
    if (!OPS.includes(op as Op)) throw new V1Error("op_not_supported", "There is no such op");
    if (refusal) throw refusal;
    await this.#requests(phone.id);
    const request = { kind: "call", op: op as Op, args: jsonOf(args ?? {}) } as const;
    return await this.#context.audit.record({ phone, desktopId, ...request }, () => send(request));
  }

  async #online(phone: Phone, only: string | undefined, test: (link: LinkState) => boolean): Promise<string[]> {
    const links = [...await this.#context.routing.links()];
    return links.filter(([id, link]) => (!only || id === only) && mayUse(phone, id) && test(link)).map(([id]) => id);
  }
}

function jsonOf(args: Fields): string {
  try {
    return JSON.stringify(args);
  } catch {
    throw new V1Error("bad_args", "args are nested too deeply");
  }
}
