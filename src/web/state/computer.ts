// The app's state of one paired computer: its connection, sessions, cards and open conversation, as signals that the UI
// reads. Frames from the bridge update it, and after a drop it catches up by replay or by fetching the lists again.
import { computed, effect, signal } from "@preact/signals";
import { BridgeClient, type Status } from "../../client/client.ts";
import { readHealth } from "../../client/endpoints.ts";
import type { Frame } from "../../client/frames.ts";
import type { Identity } from "../../client/identity.ts";
import type { Scope } from "../../protocol/constants.ts";
import type { Welcome } from "../../protocol/login.ts";
import type { Card, Notice, SessionSummary } from "../../protocol/objects.ts";
import { setNewest } from "../../runtime/maps.ts";
import { Answers } from "./answers.ts";
import { Conversation } from "./conversation.ts";
import { dataUrlOf } from "./files.ts";
import { orOffline } from "./network.ts";
import { Notifications, worker } from "./notifications.ts";
import { OutgoingPrompts } from "./outgoing_prompts.ts";

const MAX_IMAGES = 24;

/** A failed read needs no handling: the connection's status shows the cause, and the next connection reads again. */
const ignore = () => {};

export class Computer {
  readonly identity: Identity;
  readonly client: BridgeClient;
  readonly status = signal<Status | "offline">("connecting");
  /** The bridge answers, but has no connection to DSH. */
  readonly isHostDown = signal(false);
  readonly outgoing: OutgoingPrompts;
  readonly answers: Answers;
  readonly notifications: Notifications;
  readonly welcome = signal<Welcome | undefined>(undefined);
  /** By id. Undefined until the first snapshot. */
  readonly sessions = signal<ReadonlyMap<string, SessionSummary> | undefined>(undefined);
  /** The archived sessions that still run or wait for an answer. */
  readonly archivedActive = signal<SessionSummary[]>([]);
  readonly cards = signal<Card[]>([]);
  /** Whether a request can reach DSH. */
  readonly isOnline = computed(() => this.status.value === "online" && !this.isHostDown.value);
  /** Whether the sessions and cards are up to date: DSH is reachable, and they have caught up on this connection. */
  readonly isCurrent = computed(() => this.isOnline.value && this.#hasCaughtUp.value);
  /** Whether DSH or the bridge is known to be unreachable. False during a brief reconnect. */
  readonly isHostUnreachable = computed(() =>
    this.isHostDown.value || !["online", "connecting"].includes(this.status.value)
  );
  /** Whether this device may see the files and changes in a session's folder. */
  readonly readsFiles = computed(() =>
    Boolean(this.welcome.value?.capabilities.workspaceFiles) && this.can("sessions.read") && this.can("prompt.send")
  );
  /** Recent replies to requests that only read, by request. `useCachedReply` keeps it. */
  readonly replies = new Map<string, unknown>();
  /** Rises with each change to DSH's scheduled tasks. */
  readonly scheduleRevision = signal(0);
  readonly conversation = signal<Conversation | undefined>(undefined);
  /** The latest notice about another session than the open one. It is shown as a toast. */
  readonly notice = signal<Notice | undefined>(undefined);
  readonly #origin: string;
  readonly #images = new Map<string, Promise<string>>();
  readonly #stopped = new AbortController();
  /** Whether the lists have been fetched since events were last missed. If not, a replay alone cannot update them. */
  #isSynced = false;
  readonly #hasCaughtUp = signal(false);

  constructor(origin: string, identity: Identity) {
    const client = this.client = new BridgeClient({
      origin,
      identity,
      onFrame: (frame) => this.#accept(frame),
      onStatus: (status) => this.status.value = orOffline(status),
      // No frame tells a new connection that DSH was already down, so the health route is read with each ping.
      onPing: () => document.hidden || this.#checkHost(),
    });
    this.#origin = origin;
    this.identity = identity;
    this.outgoing = new OutgoingPrompts(client);
    this.answers = new Answers(client, {
      isOpen: (id) => this.isCurrent.peek() ? this.cards.peek().some(({ requestId }) => requestId === id) : undefined,
      drop: (requestId) => this.#dropCard(requestId),
    });
    this.notifications = new Notifications(client);
    const listen = (target: EventTarget | undefined, type: string) =>
      target?.addEventListener(type, () => this.#updateConnection(), { signal: this.#stopped.signal });
    listen(document, "visibilitychange");
    for (const type of ["online", "offline", "pageshow"]) listen(globalThis, type);
    listen((navigator as { connection?: EventTarget }).connection, "change");
    const addEffect = (run: () => void) => this.#stopped.signal.addEventListener("abort", effect(run));
    addEffect(() => {
      const welcome = this.welcome.value;
      if (!worker.value) return;
      const key = this.can("notifications.register") && welcome?.webPushKey;
      if (welcome && !key) this.notifications.isOn.value = false;
      else (key ? this.notifications.renew(key) : this.notifications.load()).catch(ignore);
    });
    addEffect(() => {
      if (worker.value && this.isCurrent.value) this.notifications.closeSettled(this.cards.value).catch(ignore);
    });
    client.connect();
  }

  can(scope: Scope): boolean {
    return this.welcome.value?.scopes.includes(scope) ?? false;
  }

  /** Unlike `!can(scope)`, this is false until the bridge has said which scopes the device has. */
  lacks(scope: Scope): boolean {
    return this.welcome.value !== undefined && !this.can(scope);
  }

  get allSessions(): SessionSummary[] {
    const listed = this.sessions.value;
    return [...listed?.values() ?? [], ...this.archivedActive.value.filter(({ id }) => !listed?.has(id))];
  }

  sessionOf(sessionId: string): SessionSummary | undefined {
    return this.sessions.value?.get(sessionId) ?? this.archivedActive.value.find(({ id }) => id === sessionId);
  }

  stop(): void {
    this.#stopped.abort();
    this.answers.stop();
    this.client.disconnect();
  }

  /** Opens a session's conversation and closes the previous one. Without an id, it only closes. */
  show(sessionId: string | undefined): void {
    const old = this.conversation.peek();
    if (old?.sessionId === sessionId) return;
    old?.close();
    this.outgoing.forgetAccepted();
    this.notice.value = undefined;
    const conversation = this.conversation.value = sessionId ? new Conversation(sessionId, this.client) : undefined;
    if (this.status.peek() === "online") conversation?.open({ resumed: false });
  }

  /** Fetches an attached image as a `data:` URL. The most recently used are cached. */
  image(sessionId: string, attachmentId: string): Promise<string> {
    const chunks: Blob[] = [];
    const url = this.#images.get(attachmentId) ??
      this.client.request("c2s.session.attachment", { sessionId, attachmentId, binary: true }, chunks)
        .then(({ mediaType: type }) => dataUrlOf(new Blob(chunks, { type })));
    setNewest(this.#images, attachmentId, url, MAX_IMAGES);
    url.catch(() => this.#images.delete(attachmentId));
    return url;
  }

  /**
   * Checks the connection while the page is visible. A hidden page that has notifications on disconnects instead: a
   * browser answers pings even for a frozen page, so the bridge would count notices as delivered, and push nothing.
   */
  #updateConnection(): void {
    if (!document.hidden) return this.client.wake();
    if (!this.notifications.isOn.peek()) return;
    if (!this.client.isBusy) this.client.disconnect();
    else setTimeout(() => document.hidden && this.#updateConnection(), 500);
  }

  async #checkHost(): Promise<void> {
    const health = await readHealth(this.#origin);
    if (health) this.isHostDown.value = !health.dataPlane;
  }

  #dropCard(requestId: string): void {
    this.cards.value = this.cards.peek().filter((card) => card.requestId !== requestId);
    if (this.notice.peek()?.notificationId.endsWith(requestId)) this.notice.value = undefined;
  }

  #accept(frame: Frame): void {
    const conversation = this.conversation.peek();
    switch (frame.type) {
      case "s2c.welcome": {
        const isFirst = !this.welcome.peek();
        this.#hasCaughtUp.value = false;
        this.welcome.value = frame.payload;
        this.#isSynced &&= frame.payload.resumed;
        this.outgoing.check().catch(ignore);
        // After a later welcome the bridge replays first. The sync then starts at `s2c.resume.done` or `s2c.resync`.
        return isFirst ? this.#sync({ resumed: false }) : undefined;
      }
      case "s2c.error":
        if (frame.id && frame.payload.code === "E_INTERNAL") this.#checkHost();
        return;
      case "s2c.resume.done":
      case "s2c.resync":
        return this.#sync({ resumed: frame.type === "s2c.resume.done" && this.#isSynced });
      case "s2c.sessions.snapshot":
        this.isHostDown.value = false;
        this.archivedActive.value = frame.payload.archivedActive ?? [];
        return this.#putSessions(new Map(), { upserted: frame.payload.sessions, removedIds: [] });
      case "s2c.sessions.delta":
        if (frame.payload.dataPlane === false) this.isHostDown.value = true;
        if (frame.payload.archivedActive) this.archivedActive.value = frame.payload.archivedActive;
        return this.sessions.peek() && this.#putSessions(new Map(this.sessions.peek()), frame.payload);
      case "s2c.pending.snapshot":
        return void (this.cards.value = [...frame.payload.approvals, ...frame.payload.questions]);
      case "s2c.pending.approval":
      case "s2c.pending.question":
        if (this.cards.peek().some(({ requestId }) => requestId === frame.payload.requestId)) return;
        return void (this.cards.value = [...this.cards.peek(), frame.payload]);
      case "s2c.pending.cleared":
        this.#dropCard(frame.payload.requestId);
        return this.answers.check();
      case "s2c.schedule.changed":
        return void this.scheduleRevision.value++;
      case "s2c.notify":
        // With no session open, the list or the inbox already shows the change, so no toast is needed.
        if (conversation && frame.payload.sessionId !== conversation.sessionId) this.notice.value = frame.payload;
        return;
      case "s2c.session.tail":
        if (frame.payload.sessionId === conversation?.sessionId) conversation.acceptTail(frame.payload);
        return;
      case "s2c.session.queue":
        this.outgoing.noteQueued(frame.payload.items);
        if (frame.payload.sessionId === conversation?.sessionId) conversation.queue.value = frame.payload.items;
        return;
      case "s2c.session.resources.changed":
        if (frame.payload.sessionId === conversation?.sessionId) conversation.resources.read(frame.payload.sourceSeq);
        return;
      case "s2c.session.delta":
        if (frame.payload.sessionId === conversation?.sessionId) conversation.acceptDelta(frame.payload);
        return;
      case "s2c.session.event":
        if (frame.payload.sessionId === conversation?.sessionId) conversation.accept(frame.payload);
    }
  }

  #sync({ resumed }: { resumed: boolean }): void {
    this.conversation.peek()?.open({ resumed });
    const catchUp = () => {
      this.#isSynced = this.#hasCaughtUp.value = true;
      this.answers.check();
    };
    if (resumed) return catchUp();
    this.#isSynced = this.#hasCaughtUp.value = false;
    this.isHostDown.value = false;
    // DSH may have restarted, and given the same seqs to other calls.
    this.replies.clear();
    const [canRead, canRespond] = [this.can("sessions.read"), this.can("interactions.respond")];
    if (!canRead) [this.sessions.value, this.archivedActive.value] = [new Map(), []];
    if (!canRespond) this.cards.value = [];
    Promise.all([
      canRead && this.client.request("c2s.sessions.list", {}),
      canRespond && this.client.request("c2s.pending.list", {}),
    ]).then(catchUp, ignore);
  }

  #putSessions(
    sessions: Map<string, SessionSummary>,
    change: { upserted: SessionSummary[]; removedIds: string[] },
  ): void {
    for (const session of change.upserted) sessions.set(session.id, session);
    for (const id of change.removedIds) sessions.delete(id);
    this.sessions.value = sessions;
  }
}
