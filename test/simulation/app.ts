// A client that trusts the bridge as far as the protocol allows: it reads nothing again unless it is told to.
import { Transcript } from "./transcript.ts";

const PAGE_ROWS = 3;

export class App {
  wire = undefined;
  scopes = [];
  cursor = undefined;
  /** By request id, and by session id. Each is undefined from a gap until its snapshot. */
  cards = undefined;
  sessions = undefined;
  /** The session on the screen. */
  shown = undefined;
  /** Whether the tail that was last asked for has come, with no gap since. */
  hasTail = false;
  /** The type and the payload of each send, oldest first. */
  sends = [];
  #transcripts = new Map();
  /** By id: what to do with the reply. */
  #requests = new Map();
  #count = 0;
  #openId;
  /** Set from when a session comes on the screen until its tail: events are then left from an earlier visit. */
  #isEntering = false;
  #isOpenHere = false;

  /** `phone` has the key. `traits` are the options that it uses, and `now` is its own clock. */
  constructor(name, phone, traits, now) {
    Object.assign(this, { name, phone, traits, now });
  }

  get transcript() {
    return this.#transcripts.getOrInsertComputed(this.shown, () => new Transcript());
  }

  can(scope) {
    return this.scopes.includes(scope);
  }

  proof(challenge) {
    const { declaresInterest, deflates } = this.traits;
    return this.phone.proof(challenge, {
      resumeCursor: this.cursor,
      ...declaresInterest && { watchSessions: this.shown ? [this.shown] : [] },
      ...deflates && { acceptEncoding: ["deflate-raw"] },
    });
  }

  hangUp() {
    this.wire = undefined;
    this.#requests.clear();
    this.#isOpenHere = false;
  }

  request(type, payload, onReply = () => {}) {
    const id = `${this.name}-${++this.#count}`;
    this.#requests.set(id, onReply);
    this.wire?.send({ type: `c2s.${type}`, id, ts: this.now(), payload });
    return id;
  }

  /** Without a session, goes back to the list. */
  show(sessionId) {
    if (this.shown && this.shown !== sessionId) this.#close();
    if (this.shown !== sessionId) this.#isEntering = true;
    this.shown = sessionId;
    this.hasTail = false;
    if (!this.can("sessions.read")) return;
    if (this.traits.declaresInterest) this.request("session.watch", { sessionIds: sessionId ? [sessionId] : [] });
    if (sessionId) this.#open();
  }

  /** A resumed connection has 30 s in which to open its session again. */
  reopen() {
    if (this.shown && !this.#isOpenHere && this.can("sessions.read")) this.#open();
  }

  loadOlder() {
    if (!this.shown || !this.hasTail || !this.transcript.hasMore) return;
    const { transcript, shown: sessionId } = this;
    const beforeSeq = transcript.rows[0].seq;
    this.request("session.history", { sessionId, beforeSeq, limit: PAGE_ROWS }, ({ type, payload }) => {
      if (type === "s2c.history.page") transcript.acceptPage(beforeSeq, payload);
    });
  }

  /** Asks for whatever it lacks. */
  refresh() {
    if (!this.sessions && this.can("sessions.read")) this.request("sessions.list", {});
    if (!this.cards && this.can("interactions.respond")) this.request("pending.list", {});
    if (this.shown && !this.hasTail && this.can("sessions.read")) this.#open();
  }

  accept(frame) {
    const { type, payload, seq, id } = frame;
    if (seq !== undefined) this.cursor = Math.max(this.cursor, seq);
    this.#requests.get(id)?.(frame);
    this.#requests.delete(id);
    switch (type) {
      case "s2c.welcome":
        this.scopes = payload.scopes;
        if (payload.resumed) return;
        this.#forget();
        if (this.cursor === undefined) this.refresh();
        return void (this.cursor = payload.cursor);
      case "s2c.resync":
        this.#forget();
        return this.refresh();
      case "s2c.resume.done":
        return this.refresh();
      case "s2c.sessions.snapshot":
        return void (this.sessions = new Map(payload.sessions.map((session) => [session.id, session])));
      case "s2c.sessions.delta":
        return payload.upserted.forEach((session) => this.sessions?.set(session.id, session));
      case "s2c.pending.snapshot":
        this.cards = new Map([...payload.approvals, ...payload.questions].map((card) => [card.requestId, card]));
        return;
      case "s2c.pending.approval":
      case "s2c.pending.question":
        return void this.cards?.set(payload.requestId, payload);
      case "s2c.pending.cleared":
        return void this.cards?.delete(payload.requestId);
      case "s2c.session.event":
        if (payload.sessionId === this.shown && !this.#isEntering) this.transcript.acceptEvent(payload);
    }
  }

  #forget() {
    this.transcript.draft = undefined;
    Object.assign(this, { cards: undefined, sessions: undefined, hasTail: false });
  }

  #close() {
    this.transcript.draft = undefined;
    if (this.can("sessions.read")) this.request("session.close", { sessionId: this.shown });
  }

  #open() {
    const { shown: sessionId, transcript, traits: { tailCount, isIncremental } } = this;
    // A watch that is left from an earlier visit would leave out the start of a reply.
    if (this.#isEntering) this.#close();
    this.hasTail = false;
    this.#isOpenHere = true;
    const sinceSeq = isIncremental ? transcript.sinceSeq : undefined;
    const id = this.#openId = this.request("session.open", { sessionId, tailCount, sinceSeq }, ({ type, payload }) => {
      const isTail = type === "s2c.session.tail";
      if (isTail) transcript.acceptTail(payload);
      if (id !== this.#openId || sessionId !== this.shown) return;
      this.hasTail = isTail;
      this.#isEntering = !isTail;
    });
  }
}
