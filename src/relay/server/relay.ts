// The relay's half of protocol v1: a server that desktops and phones both connect to. This file puts its parts
// together, and authenticates and accepts the WebSockets: those two kinds, and that of a computer that has joined.

// @ts-types="@types/ws"
import { WebSocketServer } from "ws";
import { BoundedSocket } from "../../net/bounded_socket.ts";
import { MemoryBudget } from "../../net/memory_budget.ts";
import { refuseUpgrade, type Routes, type Upgrade } from "../../net/routes.ts";
import { KIB, MIB } from "../../runtime/bytes.ts";
import { SECOND, within } from "../../runtime/clock.ts";
import { VERSION } from "../../runtime/version.ts";
import { serveComputer } from "../passthrough/computer_link.ts";
import { LINK_LIMITS, MAX_FRAME_BYTES, REACH_PATH } from "../reach/wire.ts";
import {
  ATTACH_PATH,
  CLOSE,
  EVENTS_PATH,
  PROTOCOL_VERSION,
  SILENT_HEARTBEATS,
  toSeconds,
  TRY_AGAIN,
  V1Error,
} from "../wire.ts";
import { type RelayAdmin, relayAdmin } from "./admin.ts";
import type { Reply } from "./api.ts";
import { serveDesktop } from "./attach.ts";
import { Audit } from "./audit.ts";
import { MAX_BACKLOG_BYTES } from "./bounded_writer.ts";
import type { RelayContext } from "./context.ts";
import { Desktops } from "./desktops.ts";
import { EventSocket } from "./events.ts";
import { refusalOf, relayHttp } from "./http.ts";
import { BUSY_BACKLOG_BYTES } from "./link.ts";
import { Pairing } from "./pairing.ts";
import { Registry, type Role } from "./registry.ts";
import { bearerToken, type TokenLease, TokenLeases } from "./token_leases.ts";

/** Who is at the other end of a WebSocket. A computer has a connector's token. */
type Peer = Role | "computer";

const ROLES = new Map<string, Role>([[ATTACH_PATH, "connector"], [EVENTS_PATH, "phone"]]);
const REACH_ROUTE = new RegExp(`^${REACH_PATH}/(.+)`);
const MAX_MESSAGE_BYTES = { connector: 16 * MIB, phone: 256 * KIB, computer: MAX_FRAME_BYTES };
/** Each token's memory budgets. `arriving` holds three request bodies of the largest size that can be configured. */
const MAX_HELD_BYTES = { arriving: 96 * MIB, subscriptions: 8 * MIB };
/** Room for a hello, which a desktop sends before it learns that its token is refused. */
const MAX_UNAUTHENTICATED_BYTES = 64 * KIB;
const CLOSE_CODES = new Map([["unauthorized", CLOSE.unauthorized], ["relay_unavailable", TRY_AGAIN]]);
const GOING_AWAY = 1001;
/** How long stopping waits for the sockets' close frames to be sent. */
const STOP_WAIT_MS = SECOND;

export class Relay implements Routes {
  readonly admin: RelayAdmin;
  readonly fetch: Routes["fetch"];
  readonly #context: RelayContext & { registry: Registry };
  readonly #audit: Audit;
  readonly #leases: TokenLeases;
  readonly #startedAt: number;
  readonly #sockets: Record<Peer, Set<BoundedSocket>> = { connector: new Set(), phone: new Set(), computer: new Set() };
  readonly #memoryBudget = new MemoryBudget(MAX_HELD_BYTES.arriving);
  readonly #subscriptions = new MemoryBudget(MAX_HELD_BYTES.subscriptions);
  readonly #servers = {
    connector: socketServer("connector"),
    phone: socketServer("phone"),
    computer: socketServer("computer"),
  };

  constructor(base: RelayContext) {
    const context = this.#context = { ...base, registry: new Registry(base) };
    const audit = this.#audit = new Audit(context);
    const leases = this.#leases = new TokenLeases(context);
    const pairing = new Pairing(context);
    const desktops = new Desktops({ ...context, audit });
    const { metrics, routing } = context;
    const localLinks = () => routing.links.values().filter((link) => link.close).toArray().length;
    metrics.gauge("links", "Desktops that are connected to this node", localLinks);
    metrics.gauge("phone_sockets", "Events sockets on this node", () => this.#sockets.phone.size);
    metrics.gauge("computers", "Computers that have joined, on this node", () => this.#sockets.computer.size);
    this.#startedAt = context.clock.now();
    this.admin = relayAdmin({ ...context, pairing, flushAudit: () => audit.flush() });
    const memoryBudget = this.#memoryBudget;
    this.fetch = relayHttp({ ...context, leases, pairing, desktops, memoryBudget, health: () => this.#health() }).fetch;
  }

  upgrade(upgrade: Upgrade): void {
    const { stream } = upgrade;
    stream.on("error", () => {});
    this.#upgrade(upgrade).catch((error) => {
      const { status, envelope } = refusalOf(error, this.#context);
      refuseUpgrade(stream, status, envelope);
    });
  }

  async stop(): Promise<void> {
    const sockets = Object.values(this.#sockets).flatMap((sockets) => [...sockets]);
    this.#leases.endAll();
    await within(this.#context.clock, STOP_WAIT_MS, Promise.all(sockets.map(({ closed }) => closed)));
    for (const socket of sockets) socket.terminate();
    await this.#audit.stop();
  }

  async #upgrade({ request, stream, head }: Upgrade): Promise<void> {
    const context = this.#context;
    const url = URL.parse(request.url ?? "", "http://relay");
    const label = context.domain && REACH_ROUTE.exec(url?.pathname ?? "")?.[1];
    const role = label ? "computer" : ROLES.get(url?.pathname ?? "");
    if (!role) throw new V1Error("not_found", "There is no WebSocket at this path");
    const token = bearerToken(request.headers.authorization) ?? url?.searchParams.get("token") ?? "";
    const accept = (
      { signal, tokenHash }: Pick<TokenLease<Role>, "signal" | "tokenHash">,
      serve: (socket: BoundedSocket) => void,
    ) =>
      this.#servers[role].handleUpgrade(request, stream, head, (ws) => {
        const socket = new BoundedSocket(ws, stream, { clock: context.clock, limits: this.#limits(role) });
        const end = () => {
          const { code } = (signal.reason as V1Error).failure;
          socket.close(CLOSE_CODES.get(code) ?? GOING_AWAY, signal.reason.message);
        };
        if (signal.aborted) return end();
        signal.addEventListener("abort", end);
        socket.markAuthenticated();
        socket.chargeTo(this.#memoryBudget.of(tokenHash));
        this.#sockets[role].add(socket);
        socket.closing.addEventListener("abort", () => this.#sockets[role].delete(socket));
        serve(socket);
      });

    if (label) {
      const lease = await this.#leases.acquire("connector", token, { connection: stream });
      if (lease.holder.label !== label) throw new V1Error("unauthorized", "The token is not for this label");
      return accept(lease, (socket) => serveComputer(socket, { label, connectorId: lease.holder.id }, context));
    }
    if (role === "phone") {
      // A bad token is refused before the upgrade. The app takes any socket that opens for a success, and would dial
      // again every second.
      const lease = await this.#leases.acquire(role, token, { connection: stream });
      const owner = { phone: lease.holder, budget: this.#subscriptions.of(lease.tokenHash) };
      return accept(lease, (socket) => new EventSocket(socket, owner, context));
    }
    try {
      const lease = await this.#leases.acquire("connector", token, { connection: stream });
      accept(lease, (socket) => serveDesktop(socket, lease, context));
    } catch (error) {
      // A bad token's socket is accepted and then closed with 4401, so that the connector can tell a bad token from a
      // bad network.
      if (!(error instanceof V1Error) || error.failure.code !== "unauthorized") throw error;
      accept({ signal: AbortSignal.abort(error), tokenHash: "" }, () => {});
    }
  }

  /**
   * `boundedWriter` limits a phone's backlog first, and `DesktopLink` a desktop's, so `backlogBytes` is only the last
   * resort.
   */
  #limits(role: Peer) {
    if (role === "computer") return LINK_LIMITS;
    const { heartbeatSeconds, maxRequestBytes } = this.#context.settings;
    const backlogBytes = 2 * (role === "phone" ? MAX_BACKLOG_BYTES : BUSY_BACKLOG_BYTES + maxRequestBytes);
    return {
      unauthenticatedBytes: MAX_UNAUTHENTICATED_BYTES,
      idleMs: heartbeatSeconds * SILENT_HEARTBEATS * SECOND,
      backlogBytes,
    };
  }

  async #health(): Promise<Reply<"health">> {
    const { records, routing, clock } = this.#context;
    const [total, phones] = await Promise.all([records.count("desktop"), records.count("phone")]);
    return {
      status: "ok",
      version: VERSION,
      protocol: PROTOCOL_VERSION,
      uptimeSeconds: toSeconds(clock.now() - this.#startedAt),
      devices: { total, online: routing.links.size },
      phones,
      pendingAsks: routing.links.values().reduce((sum, { askKeys }) => sum + askKeys.length, 0),
      phoneConnections: routing.allWatchers,
    };
  }
}

function socketServer(role: Peer): WebSocketServer {
  return new WebSocketServer({ noServer: true, clientTracking: false, maxPayload: MAX_MESSAGE_BYTES[role] });
}
