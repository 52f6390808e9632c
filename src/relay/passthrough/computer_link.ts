// The relay's end of a computer's WebSocket. Over it the relay asks the computer to come for a phone's stream. It
// carries nothing else, so it gives the relay no power over the computer.
import { Buffer } from "node:buffer";
import type { BoundedSocket } from "../../net/bounded_socket.ts";
import { type Cancel, SECOND } from "../../runtime/clock.ts";
import { Hello, LINK_LIMITS, readFrame, type RelayFrame } from "../reach/wire.ts";
import type { RelayContext } from "../server/context.ts";
import { computerId, LINK_LOST, type LocalLink, type Reader, type Request } from "../server/routing.ts";
import { REVOKED } from "../server/token_leases.ts";
import { CLOSE, TRY_AGAIN, V1Error } from "../wire.ts";

const HELLO_WAIT_MS = 10 * SECOND;

/** The link takes the label only at its `hello`, so `bridge join` can try a token without displacing anyone. */
export function serveComputer(
  socket: BoundedSocket,
  { label, connectorId }: { label: string; connectorId: string },
  { records, routing, clock, log }: RelayContext,
): void {
  const cancelWait = clock.after(HELLO_WAIT_MS, () => socket.close(TRY_AGAIN, "no hello"));
  socket.closing.addEventListener("abort", cancelWait);

  async function recheck(): Promise<void> {
    if ((await records.get("label", label))?.connectorId !== connectorId) {
      socket.close(CLOSE.unauthorized, REVOKED.message);
    }
  }

  function welcome(): void {
    cancelWait();
    const answer = socket.onMessage = () => send(socket, { t: "welcome", time: clock.now() });
    answer();
    log.info(`The computer "${label}" has connected`);
    socket.closing.addEventListener("abort", () => log.info(`The computer "${label}" has gone`));
  }

  async function attach({ account }: Hello): Promise<void> {
    await recheck();
    if (socket.isClosing) return;
    await routing.attach(new ComputerLink(socket, { label, account, connectedAt: clock.now() }), { welcome, recheck });
  }

  socket.onMessage = (data) => {
    const hello = readFrame(Hello, data);
    if (!hello) return socket.close(CLOSE.protocol, "the first frame must be a hello");
    socket.onMessage = () => {};
    attach(hello).catch(() => socket.close(TRY_AGAIN, "the relay could not go on"));
  };
}

class ComputerLink implements LocalLink {
  readonly desktopId: string;
  readonly connectedAt: number;
  readonly askKeys = [];
  onAsksChange = () => {};
  readonly #socket: BoundedSocket;
  readonly #account: string;
  /** The requests of the phones that wait. Each is told if the link ends. */
  readonly #readers = new Set<Reader>();
  #isProbing = false;

  constructor(socket: BoundedSocket, facts: { label: string; account: string; connectedAt: number }) {
    this.desktopId = computerId(facts.label);
    this.connectedAt = facts.connectedAt;
    this.#socket = socket;
    this.#account = facts.account;
    this.ended.addEventListener("abort", () => this.#readers.forEach((reader) => reader.end(LINK_LOST)));
  }

  get ended(): AbortSignal {
    return this.#socket.closing;
  }

  open(request: Request, reader: Reader): Cancel {
    if (request.kind === "account") {
      reader.item("value", JSON.stringify(this.#account));
      reader.end();
      return () => {};
    }
    if (request.kind !== "connect") throw new V1Error("op_not_supported", "This link does not serve protocol v1");
    // Refusing phones now keeps a flood of them from overflowing the link, which would close it.
    if (this.#socket.backlog > LINK_LIMITS.backlogBytes / 2) throw new V1Error("device_busy", "The link is full");
    const { kind: t, ...fields } = request;
    send(this.#socket, { t, ...fields });
    this.#closeIfSilent();
    this.#readers.add(reader);
    return () => void this.#readers.delete(reader);
  }

  close(code: number, reason: string): void {
    this.#socket.close(code, reason);
  }

  /** A laptop that goes to sleep closes nothing. Once that is noticed, phones are refused without a wait. */
  async #closeIfSilent(): Promise<void> {
    if (this.#isProbing) return;
    this.#isProbing = true;
    if (!await this.#socket.probe()) this.#socket.terminate();
    this.#isProbing = false;
  }
}

function send(socket: BoundedSocket, frame: RelayFrame): void {
  socket.send(Buffer.from(JSON.stringify(frame)));
}
