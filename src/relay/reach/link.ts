// Keeps a computer's link to the relay that it has joined, and dials the relay once more for each phone that the relay
// announces. `wire.ts` has the steps. Nothing that the relay sends is trusted: all that it can cause is a connection
// like a stranger's.
import { Buffer } from "node:buffer";
import type { Socket } from "node:net";
import { BoundedSocket } from "../../net/bounded_socket.ts";
import { dial, type DialOptions } from "../../net/dial.ts";
import { UnauthenticatedPool } from "../../net/unauthenticated_pool.ts";
import { type Clock, every, SECOND } from "../../runtime/clock.ts";
import type { Problem } from "../../runtime/problem.ts";
import { proxyFor } from "../../runtime/proxy/settings.ts";
import { ReconnectLoop } from "../../runtime/reconnect.ts";
import { CLOSE } from "../wire.ts";
import { CONNECTING, linkProblem, ProblemError, REPLACED, REVOKED } from "./problems.ts";
import { openRelaySocket, type RelaySocket } from "./relay_socket.ts";
import {
  type Connect,
  type Hello,
  type Join,
  LINK_LIMITS,
  PING_MS,
  readFrame,
  RelayFrame,
  STREAM_WAIT_MS,
  streamLine,
} from "./wire.ts";

const RETRY = { firstMs: SECOND / 2, maxMs: 15 * SECOND };
const WELCOME_WAIT_MS = 10 * SECOND;
/** Connections to the relay that are being made at once. */
const MAX_DIALS = 128;
const BY_CLOSE_CODE = new Map<number, Problem>([[CLOSE.unauthorized, REVOKED], [CLOSE.replaced, REPLACED]]);

interface LinkOptions {
  join: Join;
  /** The thumbprint of the ACME account. */
  account: string;
  /** `stream` is at the start of the phone's TLS. */
  onStream(stream: Socket, phoneAddress: string): void;
  /** Called when the link comes up, and when it fails. */
  onChange(): void;
  clock: Clock;
}

export class ReachLink {
  /** Undefined while the link is up. */
  problem: Problem | undefined = CONNECTING;
  /** How far this computer's clock was ahead of the relay's at the last `welcome`. */
  clockErrorMs = 0;
  readonly #options: LinkOptions;
  readonly #url: URL;
  readonly #loop: ReconnectLoop<unknown>;
  readonly #dials = new UnauthenticatedPool<AbortController>(MAX_DIALS);
  /** They outlast the link, so a link that drops for a moment costs no phone its connection. */
  readonly #streams = new Set<Socket>();
  #socket: BoundedSocket | undefined;

  constructor(options: LinkOptions) {
    this.#options = options;
    this.#url = new URL(options.join.relayUrl);
    this.#loop = new ReconnectLoop({ connect: (ended) => this.#connect(ended), backoff: RETRY, clock: options.clock });
  }

  start(): void {
    this.problem = CONNECTING;
    this.#loop.connect();
  }

  stop(): void {
    this.#loop.stop();
    this.#closeStreams();
  }

  /**
   * Whether the link is really up. After sleep or a change of network it is dead without a sign, and only a ping shows
   * that. It is then dialled again.
   */
  async probe(): Promise<boolean> {
    const socket = this.#socket;
    if (this.problem || !socket) return false;
    this.#sayHello(socket);
    const answers = await socket.probe();
    if (!answers) socket.terminate();
    return answers;
  }

  async #connect(ended: AbortSignal): Promise<void> {
    try {
      await this.#serve(await openRelaySocket(this.#options.join, ended), ended);
    } catch (error) {
      if (ended.aborted) return;
      this.problem = linkProblem(error, this.#url);
      if (this.problem.summary === REVOKED.summary) this.#closeStreams();
      // Two computers with one link would otherwise take the label from each other for ever.
      if (this.problem === REPLACED) this.#loop.stop();
      else this.#loop.retry();
      this.#options.onChange();
    }
  }

  /** Rejects with the cause when the link ends. */
  #serve({ ws, stream }: RelaySocket, ended: AbortSignal): Promise<never> {
    const { onChange, clock } = this.#options;
    const { promise, reject } = Promise.withResolvers<never>();
    const socket = this.#socket = new BoundedSocket(ws, stream, { clock, limits: LINK_LIMITS });
    // Where the name has several addresses, the one that has this link is known to work.
    const route = { proxy: proxyFor(this.#url), address: stream.remoteAddress };
    let cancelTimer = clock.after(WELCOME_WAIT_MS, () => reject(new Error("no welcome in time")));
    ended.addEventListener("abort", () => cancelTimer());
    ws.on("close", (code) => {
      const problem = BY_CLOSE_CODE.get(code);
      reject(problem ? new ProblemError(problem) : new Error(`the link was lost (${code})`));
    });
    socket.onMessage = (data) => {
      const frame = readFrame(RelayFrame, data);
      if (frame?.t === "connect") this.#dialStream(frame, route);
      if (frame?.t !== "welcome" || ended.aborted) return;
      this.clockErrorMs = clock.now() - frame.time;
      if (!this.problem) return;
      cancelTimer();
      cancelTimer = every(clock, PING_MS, () => this.probe());
      this.problem = undefined;
      this.#loop.resetBackoff();
      onChange();
    };
    this.#sayHello(socket);
    return promise;
  }

  #sayHello(socket: BoundedSocket): void {
    socket.send(Buffer.from(JSON.stringify({ t: "hello", account: this.#options.account } satisfies Hello)));
  }

  async #dialStream({ ticket, address, clientHello }: Connect, route: Omit<DialOptions, "signal">): Promise<void> {
    const attempt = new AbortController();
    const cancelWait = this.#options.clock.after(STREAM_WAIT_MS, () => attempt.abort());
    this.#dials.add(attempt, address)?.abort();
    // If this fails, the relay refuses the phone when its wait is over.
    const stream = await dial(this.#url, { ...route, signal: attempt.signal }).catch(() => undefined);
    cancelWait();
    this.#dials.delete(attempt);
    if (!stream || attempt.signal.aborted) return void stream?.destroy();
    this.#streams.add(stream.once("close", () => this.#streams.delete(stream)));
    stream.write(streamLine({ ticket }));
    stream.unshift(Buffer.from(clientHello, "base64"));
    this.#options.onStream(stream, address);
  }

  #closeStreams(): void {
    for (const attempt of this.#dials) attempt.abort();
    for (const stream of this.#streams) stream.destroy();
  }
}
