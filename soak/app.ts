import { Transcript } from "./transcript.ts";
import { askOf, difference, goalLineOf, lineOf } from "./truth.ts";
import { inTime, sleep } from "./waiting.ts";

/** From the spec and the Android app. */
const TIMES = { heartbeatMs: 25_000, pongMs: 4000, connectMs: 10_000, requestMs: 20_000 };
/** Far below the apps' second, so that a recovery time is mostly the bridge's. */
const MAX_REDIAL_MS = 50;
const READ_AGAIN_MS = 100;
const TAIL_ROWS = 60;
const FINAL_CLOSE_CODES = [4401, 4500];

/** The spec's table, for frames that have content. */
function scopeOf({ type, payload }) {
  if (type.startsWith("s2c.pending.") || /^(approval|question)/.test(payload.category)) return "interactions.respond";
  if (/^s2c\.(session|history|notify)/.test(type)) return "sessions.read";
}

/**
 * A phone that stays connected as the spec says, and keeps its own transcripts, session list and cards. It believes a
 * resume and reads nothing again, so that no fault of a replay is hidden. With `rereads` it is like the Android app
 * instead, which reads everything after each welcome, compressed and from `sinceSeq`.
 */
export class App {
  /** For each lost connection: the ms until the phone was up to date again. */
  recoveries = [];
  closeCodes = [];
  resumes = 0;
  resyncs = 0;
  /** A suspended app sends no heartbeat. */
  isSuspended = false;
  cards = new Map();
  /** By seq, which stays the same in a replay. */
  notices = new Map();
  #goals = new Map();
  #statuses = new Map();
  #transcripts = new Map();
  /** "list", "pending" and the ids of sessions. A read that began before its entry was replaced does not count. */
  #unread = new Map();
  #options;
  #socket;
  #isReplaying = false;
  #cursor;
  #lostAt;
  #running;

  /** `options` has the `scopes` and `audience` of the pairing, `rereads`, `random` and `violation(text)`. */
  constructor(phone, options) {
    this.phone = phone;
    this.name = phone.name;
    this.#options = options;
    this.#forgetAll();
    this.start();
  }

  get isCurrent() {
    return this.#socket?.welcome !== undefined && !this.#isReplaying && this.#unread.size === 0;
  }

  may(scope) {
    return this.#options.scopes.includes(scope);
  }

  start() {
    const running = this.#running = {};
    running.done = (async () => {
      while (this.#running === running) {
        await this.#connectOnce(running).catch(() => {});
        await sleep(this.#options.random.int(5, MAX_REDIAL_MS));
      }
    })();
  }

  stop() {
    this.#running = undefined;
    this.#socket?.drop();
  }

  open(sessionId) {
    if (!this.may("sessions.read")) return;
    this.#transcripts.set(sessionId, new Transcript(sessionId));
    this.#read(sessionId);
  }

  close(sessionId) {
    this.#unread.delete(sessionId);
    if (this.#transcripts.delete(sessionId)) this.#sendClose(sessionId);
  }

  /** The frame that answers. Undefined if there is no connection, or it is lost first. */
  async request(type, payload, timeoutMs = TIMES.requestMs) {
    const socket = this.#socket;
    if (!socket?.welcome) return undefined;
    return await inTime(timeoutMs, socket.request(type, payload)).catch(() => void socket.drop());
  }

  isWorking(sessionId) {
    return this.#statuses.get(sessionId) === "running";
  }

  cardsOf(sessionId) {
    return [...this.cards.values()].filter((card) => card.sessionId === sessionId);
  }

  /** How its screen differs from a session that is idle or waits for an answer. */
  differenceFrom({ sessionId, lines, asks, isInTurn, goal, comparable }) {
    if (!this.#socket?.welcome || this.#isReplaying) return "it is not connected";
    if (["list", "pending", sessionId].some((what) => this.#unread.has(what))) return "it is still reading";
    const cards = this.may("interactions.respond") &&
      difference("card", this.cardsOf(sessionId).map(askOf), asks.map(({ line }) => line));
    if (cards || !this.#transcripts.has(sessionId)) return cards;
    if (this.isWorking(sessionId) !== isInTurn) return `the session is listed as ${this.#statuses.get(sessionId)}`;
    return difference("goal", [goalLineOf(this.#goals.get(sessionId))], [goalLineOf(goal)]) ??
      difference("row", comparable(this.#transcripts.get(sessionId).rows.map(lineOf)), comparable(lines));
  }

  async #connectOnce(running) {
    const { audience, rereads, violation } = this.#options;
    const socket = await inTime(TIMES.connectMs, this.phone.dial({ handshakeTimeout: TIMES.connectMs }));
    if (this.#running !== running) return await socket.drop();
    if (socket.challenge.audience !== audience) violation(`${this.name} met another audience`);
    this.#socket = socket;
    socket.ws.on("message", () => this.#accept(socket.frames.at(-1)));
    const extras = rereads ? { acceptEncoding: ["deflate-raw"] } : { watchSessions: [...this.#transcripts.keys()] };
    socket.send("c2s.auth.prove", this.phone.proof(socket.challenge, { resumeCursor: this.#cursor, ...extras }));
    inTime(TIMES.connectMs, socket.next("s2c.welcome")).catch(() => socket.drop());
    const beat = () => this.isSuspended || this.request("c2s.ping", {}, TIMES.pongMs);
    const heartbeat = setInterval(beat, TIMES.heartbeatMs);
    const [code] = await socket.closed;
    clearInterval(heartbeat);
    if (this.#socket === socket) this.#socket = undefined;
    for (const text of socket.violations.splice(0)) violation(`${this.name}: ${text}`);
    if (FINAL_CLOSE_CODES.includes(code)) violation(`${this.name} was shut out with ${code}`);
    if (this.#running !== running) return;
    this.closeCodes.push(code);
    this.#lostAt ??= performance.now();
  }

  #accept(frame) {
    const { type, seq, payload } = frame;
    const { violation } = this.#options;
    const scope = scopeOf(frame);
    if (scope && !this.may(scope)) violation(`${this.name} lacks ${scope}, and got ${type}`);
    if (seq !== undefined) this.#cursor = Math.max(this.#cursor, seq);
    if (type === "s2c.welcome") this.#welcome(payload);
    else if (type === "s2c.resume.done") this.#isReplaying = false;
    else if (type === "s2c.resync") this.#resync();
    else if (type === "s2c.sessions.snapshot") this.#list(payload.sessions);
    else if (type === "s2c.sessions.delta") this.#list(payload.upserted);
    else if (type === "s2c.notify") this.notices.set(seq, payload);
    else if (type === "s2c.pending.cleared") this.cards.delete(payload.requestId);
    else if (type === "s2c.pending.snapshot") {
      this.cards = new Map([...payload.approvals, ...payload.questions].map((card) => [card.requestId, card]));
    } else if (type.startsWith("s2c.pending.")) this.cards.set(payload.requestId, payload);
    else if (type === "s2c.session.tail") this.#transcripts.get(payload.sessionId)?.tail(payload);
    else if (type === "s2c.session.event") {
      const complaint = this.#transcripts.get(payload.sessionId)?.event(frame);
      if (complaint) violation(`${this.name}: ${complaint}`);
    }
    this.#noteRecovery();
  }

  #welcome(welcome) {
    if (!this.#socket) return;
    this.#socket.welcome = welcome;
    if (String(welcome.scopes.toSorted()) !== String(this.#options.scopes.toSorted())) {
      this.#options.violation(`${this.name} was welcomed with the scopes ${welcome.scopes}`);
    }
    // Either `resume.done` or `resync` has to follow a cursor.
    this.#isReplaying = this.#cursor !== undefined;
    if (welcome.resumed) this.resumes++;
    else {
      this.#cursor = welcome.cursor;
      this.#forgetAll();
      if (this.#isReplaying) return;
    }
    for (const what of this.#options.rereads ? this.#everything() : [...this.#unread.keys()]) this.#read(what);
  }

  #resync() {
    this.resyncs++;
    this.#isReplaying = false;
    this.#forgetAll();
    for (const what of this.#everything()) this.#read(what);
  }

  #everything() {
    const lists = [this.may("sessions.read") && "list", this.may("interactions.respond") && "pending"];
    return [...lists.filter(Boolean), ...this.#transcripts.keys()];
  }

  #forgetAll() {
    for (const transcript of this.#transcripts.values()) transcript.isStale = true;
    for (const what of this.#everything()) this.#unread.set(what, {});
  }

  #list(summaries) {
    for (const { id, status, goal } of summaries) {
      this.#statuses.set(id, status);
      this.#goals.set(id, goal);
    }
  }

  /** Tries until it succeeds, or the connection ends and leaves it to the next. */
  async #read(what) {
    const [socket, attempt] = [this.#socket, {}];
    this.#unread.set(what, attempt);
    const isWanted = () => this.#unread.get(what) === attempt && socket?.welcome && this.#socket === socket;
    while (isWanted() && !await this.#fetch(what, isWanted)) await sleep(READ_AGAIN_MS);
    if (isWanted()) this.#unread.delete(what);
    this.#noteRecovery();
  }

  async #fetch(what, isWanted) {
    const get = (...request) => this.request(...request).then((it) => it?.type !== "s2c.error" && it?.payload);
    if (what === "list") return await get("c2s.sessions.list", {});
    if (what === "pending") return await get("c2s.pending.list", {});
    const [sessionId, transcript] = [what, this.#transcripts.get(what)];
    // Only a session that is opened afresh gets the start of the reply that is streaming.
    if (transcript.isStale) this.#sendClose(sessionId);
    const sinceSeq = this.#options.rereads ? transcript.sinceSeq : undefined;
    if (!await get("c2s.session.open", { sessionId, tailCount: TAIL_ROWS, sinceSeq })) return false;
    while (transcript.hasMore && isWanted()) {
      const beforeSeq = transcript.rows[0].seq;
      const page = await get("c2s.session.history", { sessionId, beforeSeq, limit: 100 });
      if (!page) return false;
      transcript.page(beforeSeq, page);
    }
    return true;
  }

  /** It has no answer. */
  #sendClose(sessionId) {
    if (this.#socket?.welcome) this.#socket.send("c2s.session.close", { sessionId });
  }

  #noteRecovery() {
    if (this.#lostAt === undefined || !this.isCurrent) return;
    this.recoveries.push(performance.now() - this.#lostAt);
    this.#lostAt = undefined;
  }
}
