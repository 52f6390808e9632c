// Connects each phone with the computer whose name it asked for, and copies the bytes between the two. It cannot read
// them: they are a TLS connection that ends on the computer. `../reach/wire.ts` has the steps.
//
// In a cluster only the ClientHello goes through Redis. The ticket names the phone's node, and a node that gets the
// computer's connection passes it on over TCP.
import { Buffer } from "node:buffer";
import { connect, type Socket } from "node:net";
import { RateLimit } from "../../net/rate_limit.ts";
import { UnauthenticatedPool } from "../../net/unauthenticated_pool.ts";
import { randomHex } from "../../runtime/bytes.ts";
import { type Cancel, every, MINUTE, SECOND } from "../../runtime/clock.ts";
import { STREAM_WAIT_MS, type StreamLine, streamLine } from "../reach/wire.ts";
import type { RelayContext } from "../server/context.ts";
import type { StreamOutcome } from "../server/metrics.ts";
import { Splice } from "./splice.ts";

/** From one address to one computer. Each costs that computer a connection and a TLS handshake. */
const NEW_STREAMS = { count: 100, windowMs: 5 * SECOND };
/** On each node. The computer keeps far fewer strangers than this, so it is the computer that limits a flood. */
const MAX_STREAMS_PER_COMPUTER = 1024;
/**
 * A stream that carries nothing from one sweep to the next is closed. A computer closes an idle connection sooner, so
 * one of the two ends has gone or has stopped reading.
 */
const SWEEP_MS = 2 * MINUTE;
/** The fatal TLS alert `unrecognized_name`. */
const REFUSAL = Buffer.from([0x15, 3, 3, 0, 2, 2, 112]);

export class Streams {
  readonly #context: RelayContext;
  readonly #rate: RateLimit;
  readonly #warnings: RateLimit;
  /** The phones' sockets, by label. No phone logs in to the relay, so all count as unauthenticated. */
  readonly #phones = new Map<string, UnauthenticatedPool<Socket>>();
  /** What to do with the computer's connection, by ticket. */
  readonly #waiting = new Map<string, (computer: Socket) => void>();
  readonly #open = new Set<Splice>();
  readonly #stopSweeping: Cancel;

  constructor(context: RelayContext) {
    const { recordEvents, metrics, clock } = this.#context = context;
    this.#rate = new RateLimit(clock, NEW_STREAMS);
    this.#warnings = new RateLimit(clock, { count: 1, windowMs: MINUTE });
    this.#stopSweeping = every(clock, SWEEP_MS, () => this.#open.forEach((splice) => splice.closeIfIdle()));
    metrics.gauge("streams", "Phones' connections that pass through this node", () => this.#open.size);
    recordEvents.on("deleted", (kind, label) => kind === "label" && destroyAll([this.#phones.get(label) ?? []]));
    // A revocation would be missed during an outage.
    recordEvents.on("outage", () => destroyAll(this.#phones.values()));
  }

  /** `clientHello` is what has been read from the socket. */
  acceptPhone(phone: Socket, { label, address, clientHello }: { label: string; address: string; clientHello: Buffer }) {
    const { routing, metrics, clock } = this.#context;
    if (!routing.hasComputer(label)) return this.refuse(phone, "offline");
    if (this.#rate.take(`${label} ${address}`) > 0) return this.refuse(phone, "rate_limited");
    this.#addPhone(phone, label, address);
    const ticket = `${routing.node}.${randomHex(16)}`;
    const stopWaiting = () => {
      cancelTimer();
      cancelRequest?.();
      phone.off("close", stopWaiting);
      return this.#waiting.delete(ticket);
    };
    const giveUp = (outcome: StreamOutcome) => stopWaiting() && this.refuse(phone, outcome);
    const cancelTimer = clock.after(STREAM_WAIT_MS, () => giveUp("timeout"));
    this.#waiting.set(ticket, (computer) => {
      stopWaiting();
      metrics.stream("ok");
      metrics.streamBytes.computer += clientHello.length;
      this.#splice(phone, computer);
    });
    phone.once("close", stopWaiting);
    let cancelRequest: Cancel | undefined = undefined;
    cancelRequest = routing.openComputer(
      label,
      { kind: "connect", ticket, address, clientHello: clientHello.toString("base64") },
      { item() {}, end: (failure) => giveUp(failure?.code === "device_busy" ? "rate_limited" : "offline") },
    );
  }

  /**
   * Resolves to whether a phone waits for this connection. In a cluster the phone may be at another node, and then the
   * connection is passed on to that one.
   */
  async acceptComputer(computer: Socket, { ticket, isForwarded }: StreamLine): Promise<boolean> {
    const onComputer = this.#waiting.get(ticket);
    onComputer?.(computer);
    if (onComputer) return true;
    const address = await this.#context.routing.nodeAddress(ticket.replace(/\..*/, ""));
    if (!address || computer.destroyed) return false;
    const warn = (cause: string) => {
      if (this.#warnings.take("") > 0) return;
      this.#context.log.warn(`The node at ${address.host} port ${address.port} ${cause}. Check its --node-host.`);
    };
    if (isForwarded) {
      // To pass it on once more could go round in a circle.
      warn("gave an address that leads to this node");
      return false;
    }
    const node = connect({ ...address, noDelay: true, allowHalfOpen: true });
    node.on("error", ({ message }) => node.bytesRead === 0 && warn(`cannot be reached (${message})`));
    node.write(streamLine({ ticket, isForwarded: true }));
    this.#splice(node, computer);
    return true;
  }

  /** An unknown name gets the same answer as a computer that is off. */
  refuse(phone: Socket, outcome: StreamOutcome): void {
    this.#context.metrics.stream(outcome);
    phone.end(REFUSAL, () => phone.destroy());
  }

  stop(): void {
    this.#stopSweeping();
    destroyAll(this.#phones.values());
    for (const splice of this.#open) splice.close();
  }

  #addPhone(phone: Socket, label: string, address: string): void {
    const pool = this.#phones.getOrInsertComputed(label, () => new UnauthenticatedPool(MAX_STREAMS_PER_COMPUTER));
    const evicted = pool.add(phone, address);
    if (evicted) this.#context.metrics.overflow("streams");
    evicted?.destroy();
    phone.on("close", () => {
      pool.delete(phone);
      if (pool.size === 0 && this.#phones.get(label) === pool) this.#phones.delete(label);
    });
  }

  #splice(phone: Socket, computer: Socket): void {
    const splice = new Splice(phone, computer, this.#context.metrics);
    this.#open.add(splice);
    phone.on("close", () => this.#open.delete(splice));
  }
}

function destroyAll(groups: Iterable<Iterable<Socket>>): void {
  for (const sockets of groups) for (const socket of sockets) socket.destroy();
}
