// The connection to the bridge: login, requests, and dialling again. It never repeats a request.
import { signal } from "@preact/signals";
import type { ErrorCode, Replies } from "../protocol/frames.ts";
import { backoffMs } from "../runtime/backoff.ts";
import { decodeFrame, type Frame } from "./frames.ts";
import { type Identity, prove } from "./identity.ts";

const RETRY = { firstMs: 300, maxMs: 10_000 };
/** How long the link may be quiet before a ping. It is short while a person waits for the answer to a tap. */
const QUIET_MS = { usual: 15_000, awaited: 1000 };
/** For any sign of life. A page cannot see a large frame move until it is whole, so one that is on its way gets more. */
const PATIENCE_MS = { usual: 8000, large: 60_000, afterWake: 3000 };
const LARGE_REPLIES = ["sessions.list", "pending.list", "session.open", "session.history", "session.attachment"];
const LARGE_REQUEST_LENGTH = 32 * 1024;

export type Welcome = Replies["s2c.welcome"];

/** The link does not dial again by itself in these. */
const FINAL = ["revoked", "wrongHost", "outdated"] as const;
export type FinalStatus = typeof FINAL[number];
export type Status = "connecting" | "online" | "offline" | "unreachable" | "noSocket" | "paused" | FinalStatus;

export function isShutOut(status: Status): status is FinalStatus {
  return FINAL.some((final) => final === status);
}

/** With the code `lost`, no reply came. With `offline`, the request was not sent. */
export class RequestError extends Error {
  constructor(readonly code: ErrorCode | "lost" | "offline", message: string = code) {
    super(message);
  }

  /** Whether the request may have been carried out. */
  get isUncertain(): boolean {
    return this.code === "lost" || this.code === "E_INTERNAL";
  }
}

interface Pending {
  resolve(payload: never): void;
  reject(error: RequestError): void;
  chunks: Blob[];
  size: "small" | "largeRequest" | "largeReply";
}

/** For a bridge that does not answer. */
export function whyUnreachable(): "offline" | "unreachable" {
  return navigator.onLine ? "unreachable" : "offline";
}

export function openSocket(): WebSocket {
  return new WebSocket(`${location.origin.replace("http", "ws")}/phone`);
}

export async function readHealth(): Promise<{ enabled: boolean; dataPlane: boolean } | undefined> {
  const reply = await fetch("/phone/health", { signal: AbortSignal.timeout(PATIENCE_MS.usual) })
    .then((response) => response.json()).catch(() => undefined);
  return reply?.ok ? reply : undefined;
}

export class Link {
  readonly status = signal<Status>("connecting");
  readonly isHostDown = signal(false);
  readonly #identity: Identity;
  readonly #onFrame: (frame: Frame) => void;
  readonly #requests = new Map<string, Pending>();
  #socket: WebSocket | undefined;
  #cursor: number | undefined;
  #clockSkewMs = 0;
  #count = 0;
  #failures = 0;
  /** For the next dial, the next ping or the end of patience: only one is due at a time. */
  #timer: ReturnType<typeof setTimeout> | undefined;
  /** How long a sign of life is being waited for, if one is. */
  #patienceMs: number | undefined;

  constructor(identity: Identity, onFrame: (frame: Frame) => void) {
    this.#identity = identity;
    this.#onFrame = onFrame;
  }

  get isBusy(): boolean {
    return this.#requests.size > 0;
  }

  /** The time on the computer. */
  now(): number {
    return Date.now() + this.#clockSkewMs;
  }

  /** After sleep or a change of network, a socket can be dead without having closed. */
  wake(): void {
    this.#failures = 0;
    if (this.status.peek() === "online") this.#ping(this.isBusy ? PATIENCE_MS.usual : PATIENCE_MS.afterWake);
    else if (!isShutOut(this.status.peek())) this.dial();
  }

  dial(): void {
    this.hangUp();
    const socket = this.#socket = openSocket();
    // Inflating takes a moment, in which nothing may overtake.
    let last = Promise.resolve();
    const inTurn = <T>(event: T | Promise<T>, handle: (event: T) => unknown) =>
      last = last.then(() => event).then((event) => void (socket === this.#socket && handle(event))).catch(reportError);
    socket.onmessage = ({ data }) => inTurn(decodeFrame(data), (frame) => this.#accept(frame, socket));
    socket.onclose = ({ code }) => inTurn(code, (code) => this.#lost(code));
    this.#awaitSign(PATIENCE_MS.usual);
  }

  /** Until the next {@link wake}. */
  hangUp(): void {
    clearTimeout(this.#timer);
    if (this.#socket) Object.assign(this.#socket, { onmessage: null, onclose: null }).close();
    this.#socket = undefined;
    if (this.status.peek() === "online") this.status.value = "connecting";
    for (const { reject } of this.#requests.values()) reject(new RequestError("lost"));
    this.#requests.clear();
  }

  /** The reply also goes to `onFrame`, in its place among the other frames. Any before it are added to `chunks`. */
  request<Reply = unknown>(type: string, payload: object = {}, chunks: Blob[] = []): Promise<Reply> {
    if (this.status.peek() !== "online") return Promise.reject(new RequestError("offline"));
    const id = String(++this.#count);
    const isLong = this.#send(type, payload, id) > LARGE_REQUEST_LENGTH;
    const size = isLong ? "largeRequest" : LARGE_REPLIES.includes(type) ? "largeReply" : "small";
    const reply = new Promise<Reply>((resolve, reject) => this.#requests.set(id, { resolve, reject, chunks, size }));
    if (size === "small" && (this.#patienceMs ?? Infinity) > PATIENCE_MS.usual) this.#pingLater();
    return reply;
  }

  /** For a request that has no reply. */
  tell(type: string, payload: object): void {
    if (this.status.peek() === "online") this.#send(type, payload);
  }

  async checkHost(): Promise<void> {
    const health = await readHealth();
    if (health) this.isHostDown.value = !health.dataPlane;
  }

  /** Returns the length of the frame. */
  #send(type: string, payload: object, id?: string): number {
    const text = JSON.stringify({ v: 2, type: `c2s.${type}`, id, ts: this.now(), payload });
    this.#socket?.send(text);
    return text.length;
  }

  #awaits(size: Pending["size"]): boolean {
    return [...this.#requests.values()].some((request) => request.size === size);
  }

  #accept(frame: Frame, socket: WebSocket): void {
    if (frame.type === "s2c.auth.challenge") return void this.#logIn(frame.payload, socket);
    if (frame.type === "s2c.welcome") {
      if (!frame.payload.resumed) this.#cursor = frame.payload.cursor;
      this.#failures = 0;
      this.status.value = "online";
    }
    this.#cursor = Math.max(this.#cursor ?? 0, frame.seq ?? 0) || undefined;
    this.#onFrame(frame);
    const request = this.#requests.get(frame.id ?? "");
    if (!frame.body) this.#requests.delete(frame.id ?? "");
    if ((this.#patienceMs || request) && this.status.peek() === "online") this.#pingLater();
    if (frame.body) return void request?.chunks.push(frame.body);
    if (frame.type !== "s2c.error") return request?.resolve(frame.payload as never);
    if (request && frame.payload.code === "E_INTERNAL") this.checkHost();
    request?.reject(new RequestError(frame.payload.code, frame.payload.message));
  }

  async #logIn(challenge: Replies["s2c.auth.challenge"], socket: WebSocket): Promise<void> {
    if (challenge.audience !== this.#identity.audience) return this.#giveUp("wrongHost");
    this.#clockSkewMs = challenge.issuedAt - Date.now();
    const proof = await prove(this.#identity, challenge, this.#cursor);
    if (socket === this.#socket) this.#send("auth.prove", { ...proof, acceptEncoding: ["deflate-raw"] });
  }

  /** A connection that was made while DSH was down is not told so, so that is asked with each ping. */
  #ping(patienceMs: number): void {
    this.#send("ping", {});
    this.#awaitSign(patienceMs);
    if (!document.hidden) this.checkHost();
  }

  #pingLater(): void {
    this.#patienceMs = undefined;
    this.#after(this.#awaits("small") ? QUIET_MS.awaited : QUIET_MS.usual, () => {
      const isSlow = this.#awaits("largeRequest") || (this.#awaits("largeReply") && !this.#awaits("small"));
      this.#ping(isSlow ? PATIENCE_MS.large : PATIENCE_MS.usual);
    });
  }

  #awaitSign(ms: number): void {
    const unsent = this.#socket?.bufferedAmount ?? 0;
    this.#patienceMs = ms;
    // An upload that is moving shows that the link lives.
    this.#after(
      ms,
      () => unsent > 1024 && Number(this.#socket?.bufferedAmount) < unsent ? this.#awaitSign(ms) : this.#lost(),
    );
  }

  async #lost(code?: number): Promise<void> {
    if (code === 4401 || code === 4500) return this.#giveUp(code === 4401 ? "revoked" : "outdated");
    this.hangUp();
    this.#after(backoffMs(this.#failures++, RETRY), () => this.dial());
    // One drop is an everyday thing. A browser does not say why a dial failed, so the bridge is asked over HTTP.
    if (this.#failures < 2) return;
    const health = await readHealth();
    if (this.#failures < 2 || isShutOut(this.status.peek())) return;
    this.status.value = !health
      ? whyUnreachable()
      : !health.enabled
      ? "paused"
      : this.#failures > 4
      ? "noSocket"
      : "connecting";
  }

  #giveUp(status: FinalStatus): void {
    this.hangUp();
    this.status.value = status;
  }

  #after(ms: number, run: () => void): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(run, ms);
  }
}
