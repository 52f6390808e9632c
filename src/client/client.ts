// A typed connection to one bridge. It logs in, matches replies to requests, and after a drop connects again and
// resumes where it left off. It never repeats a request: whether that is safe is for the caller to say.
import { CLOSE, PROTOCOL_VERSION } from "../protocol/constants.ts";
import type { Challenge } from "../protocol/login.ts";
import type { Proof } from "../protocol/payloads.ts";
import type { AnsweredType, ReplyPayload, RequestPayload, RequestType, UnansweredType } from "../protocol/requests.ts";
import { type Clock, SECOND, systemClock } from "../runtime/clock.ts";
import { ReconnectLoop } from "../runtime/reconnect.ts";
import { findObstacle, type Obstacle, openSocket } from "./endpoints.ts";
import { RequestError } from "./errors.ts";
import { decodeFrame, type Frame } from "./frames.ts";
import { Heartbeat, type RequestKind, TIMEOUT_MS } from "./heartbeat.ts";
import { type Identity, prove } from "./identity.ts";

const RETRY = { firstMs: 300, maxMs: 10 * SECOND };
/**
 * After `diagnose` failed connections in a row, the client asks the bridge's health route for the cause. After
 * `noSocket`, if that route still answers, it concludes that WebSockets are blocked.
 */
const FAILURES = { diagnose: 2, noSocket: 5 };
const LARGE_REQUEST_LENGTH = 32 * 1024;

/** How the heartbeat treats each request while its reply is awaited. Those not listed are `small`. */
const KINDS: Partial<Record<RequestType, RequestKind>> = {
  "c2s.sessions.list": "largeReply",
  "c2s.pending.list": "largeReply",
  "c2s.session.open": "largeReply",
  "c2s.session.history": "largeReply",
  "c2s.session.attachment": "largeReply",
  "c2s.session.toolOutput": "largeReply",
  "c2s.session.toolDiff": "largeReply",
  "c2s.session.toolDetail": "largeReply",
  "c2s.session.export": "largeReply",
  "c2s.sessions.archived": "largeReply",
  "c2s.schedule.host.list": "largeReply",
  "c2s.session.changes.diff": "largeReply",
  "c2s.git.status": "largeReply",
  "c2s.git.diff": "largeReply",
  "c2s.workspace.files.list": "largeReply",
  "c2s.workspace.files.search": "largeReply",
  "c2s.file.text": "largeReply",
  "c2s.file.read": "largeReply",
  // The app sends these by itself on each connection. As `small` requests they would shorten the timeout, and so could
  // end a connection that is still receiving a large reply.
  "c2s.session.delivery": "background",
  "c2s.approval.outcome": "background",
  "c2s.webPush.register": "background",
  "c2s.sessions.lastReplies": "background",
  "c2s.sessions.search": "background",
  "c2s.job.output": "background",
  "c2s.session.resources.list": "background",
};

/** The statuses in which the client does not connect again by itself. */
const FINAL = ["revoked", "notPaired", "wrongHost", "outdated"] as const;
export type FinalStatus = typeof FINAL[number];
/** `noSocket`: the bridge answers HTTP, but something on the way refuses WebSockets. */
export type Status = "connecting" | "online" | "noSocket" | Obstacle | FinalStatus;

export function isFinal(status: string): status is FinalStatus {
  return FINAL.some((final) => final === status);
}

interface ClientOptions {
  /** Such as `https://desk.example.org`. */
  origin: string;
  identity: Identity;
  /** The origin of the page that the client runs in, if that is not `origin`. */
  page?: string;
  /** Asked for at the first login. It is the {@link BridgeClient.cursor} of an earlier client, to resume from. */
  storedCursor?(): Promise<number | undefined>;
  /** Gets every frame after the challenge in order, replies included. */
  onFrame?(frame: Frame): void;
  /** May be called twice in a row with the same status. */
  onStatus?(status: Status): void;
  onPing?(): void;
  clock?: Clock;
}

interface PendingRequest {
  resolve(payload: never): void;
  reject(error: RequestError): void;
  chunks: Blob[];
  kind: RequestKind;
}

export class BridgeClient {
  readonly #options: ClientOptions;
  readonly #clock: Clock;
  readonly #loop: ReconnectLoop;
  readonly #heartbeat: Heartbeat;
  /** By id. */
  readonly #requests = new Map<string, PendingRequest>();
  #status: Status = "connecting";
  #socket: WebSocket | undefined;
  /** The `seq` of the newest event frame that has arrived. */
  #cursor: number | undefined;
  /** Whether the last look at the health route found something in the way. */
  #hasObstacle = false;
  #clockSkewMs = 0;
  #lastId = 0;

  constructor(options: ClientOptions) {
    const clock = this.#clock = options.clock ?? systemClock;
    this.#options = options;
    this.#loop = new ReconnectLoop({ connect: (signal) => void this.#attempt(signal), backoff: RETRY, clock });
    this.#heartbeat = new Heartbeat({
      ping: () => {
        this.#send("c2s.ping", {});
        options.onPing?.();
      },
      onTimeout: () => this.#lost(),
      isAwaiting: (kind) => [...this.#requests.values()].some((request) => request.kind === kind),
      unsentBytes: () => this.#socket?.bufferedAmount ?? 0,
      clock,
    });
  }

  /** Whether a request is waiting for its reply. */
  get isBusy(): boolean {
    return this.#requests.size > 0;
  }

  get cursor(): number | undefined {
    return this.#cursor;
  }

  /** The time on the bridge's computer, whose clock may differ from this device's. */
  now(): number {
    return this.#clock.now() + this.#clockSkewMs;
  }

  connect(): void {
    this.#loop.connect();
  }

  /** Stays disconnected until the next {@link wake} or {@link connect}. */
  disconnect(): void {
    this.#loop.stop();
  }

  /** Checks the connection at once, or makes one. Call it after sleep or a change of network. */
  wake(): void {
    this.#loop.resetBackoff();
    this.#hasObstacle = false;
    if (this.#status === "online") this.#heartbeat.pingNow(this.isBusy ? TIMEOUT_MS.usual : TIMEOUT_MS.afterWake);
    else if (!isFinal(this.#status)) this.connect();
  }

  /** Fails with a {@link RequestError}. The binary chunks that come before the reply are added to `chunks`. */
  request<T extends AnsweredType>(type: T, payload: RequestPayload<T>, chunks: Blob[] = []): Promise<ReplyPayload<T>> {
    if (this.#status !== "online") return Promise.reject(new RequestError("offline"));
    const id = String(++this.#lastId);
    const kind = this.#send(type, payload, id) > LARGE_REQUEST_LENGTH ? "largeRequest" : KINDS[type] ?? "small";
    return new Promise((resolve, reject) => {
      this.#requests.set(id, { resolve, reject, chunks, kind });
      this.#heartbeat.requested(kind);
    });
  }

  /** For a request that has no reply. It is dropped while there is no connection. */
  notify<T extends UnansweredType>(type: T, payload: RequestPayload<T>): void {
    if (this.#status === "online") this.#send(type, payload);
  }

  /**
   * Chromium delays each new socket of a page by up to 5 s once many have failed. A computer that is off would so hold
   * up the others, and is therefore tried over HTTP until it answers.
   */
  async #attempt(ended: AbortSignal): Promise<void> {
    if (!this.#hasObstacle) return this.#open(ended);
    const obstacle = await this.#findObstacle();
    if (ended.aborted) return;
    if (obstacle) this.#loop.retry();
    else this.#open(ended);
    this.#report(obstacle);
  }

  #open(ended: AbortSignal): void {
    const socket = this.#socket = openSocket(this.#options.origin);
    // Decoding a compressed frame is asynchronous, so events are chained to keep a later frame from overtaking it.
    let last = Promise.resolve();
    const inOrder = <T>(event: T | Promise<T>, handle: (event: T) => unknown) =>
      last = last.then(() => event).then((event) => void (ended.aborted || handle(event))).catch(reportError);
    socket.onmessage = ({ data }) => inOrder(decodeFrame(data), (frame) => this.#accept(frame, ended));
    socket.onclose = (event) => inOrder(event, (event) => this.#lost(event));
    this.#heartbeat.expectFrame(TIMEOUT_MS.usual);
    ended.addEventListener("abort", () => {
      this.#heartbeat.stop();
      Object.assign(socket, { onmessage: null, onclose: null }).close();
      this.#socket = undefined;
      if (this.#status === "online") this.#setStatus("connecting");
      for (const { reject } of this.#requests.values()) reject(new RequestError("lost"));
      this.#requests.clear();
    });
  }

  /** Returns the length of the frame. */
  #send(type: RequestType | "c2s.auth.prove", payload: unknown, id?: string): number {
    const text = JSON.stringify({ v: PROTOCOL_VERSION, type, id, ts: this.now(), payload });
    this.#socket?.send(text);
    return text.length;
  }

  #accept(frame: Frame, ended: AbortSignal): void {
    if (frame.type === "s2c.auth.challenge") return void this.#logIn(frame.payload, ended);
    if (frame.type === "s2c.welcome") {
      if (!frame.payload.resumed) this.#cursor = frame.payload.cursor;
      this.#loop.resetBackoff();
      this.#hasObstacle = false;
      this.#setStatus("online");
    }
    this.#cursor = Math.max(this.#cursor ?? 0, frame.seq ?? 0) || undefined;
    this.#options.onFrame?.(frame);
    const request = this.#requests.get(frame.id ?? "");
    if (!frame.body) this.#requests.delete(frame.id ?? "");
    if (this.#status === "online") this.#heartbeat.received({ isReply: request !== undefined });
    if (frame.body) request?.chunks.push(frame.body);
    else if (frame.type === "s2c.error") request?.reject(new RequestError(frame.payload.code, frame.payload.message));
    else request?.resolve(frame.payload as never);
  }

  async #logIn(challenge: Challenge, ended: AbortSignal): Promise<void> {
    const { identity, storedCursor } = this.#options;
    if (challenge.audience !== identity.audience) return this.#giveUp("wrongHost");
    this.#clockSkewMs = challenge.issuedAt - this.#clock.now();
    const isNew = this.#cursor === undefined;
    const cursor = this.#cursor ?? await storedCursor?.();
    if (ended.aborted) return;
    const signed = await prove(identity, challenge, this.#cursor = cursor);
    const proof: Proof = { ...signed, acceptEncoding: ["deflate-raw"], assistantStream: true };
    // The replay must not bring the events of the sessions that the earlier client had open.
    if (isNew && cursor !== undefined) proof.watchSessions = [];
    if (!ended.aborted) this.#send("c2s.auth.prove", proof);
  }

  async #lost(close?: { code: number; reason: string }): Promise<void> {
    // The bridge closes with this code for a revoked key, and also for one that it does not know, as after the restore
    // of an older backup. Only the reason tells them apart.
    if (close?.code === CLOSE.revoked[0]) {
      return this.#giveUp(close.reason === CLOSE.revoked[1] ? "revoked" : "notPaired");
    }
    if (close?.code === CLOSE.version[0]) return this.#giveUp("outdated");
    this.#loop.retry();
    // A single drop is normal.
    if (this.#loop.failures < FAILURES.diagnose) return;
    const obstacle = await this.#findObstacle();
    if (this.#loop.failures < FAILURES.diagnose || isFinal(this.#status)) return;
    this.#report(obstacle ?? (this.#loop.failures >= FAILURES.noSocket ? "noSocket" : undefined));
  }

  #findObstacle(): Promise<Obstacle | undefined> {
    const { origin, identity, page } = this.#options;
    return findObstacle(origin, identity, page);
  }

  #report(cause: Obstacle | "noSocket" | undefined): void {
    this.#hasObstacle = cause !== undefined && cause !== "noSocket";
    if (cause && isFinal(cause)) this.#giveUp(cause);
    else this.#setStatus(cause ?? "connecting");
  }

  #giveUp(status: FinalStatus): void {
    this.disconnect();
    this.#setStatus(status);
  }

  #setStatus(status: Status): void {
    this.#status = status;
    this.#options.onStatus?.(status);
  }
}
