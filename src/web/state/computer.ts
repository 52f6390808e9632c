// The app's state of one paired computer: its connection, sessions, cards and open conversation, as signals that the UI
// reads. It starts from a stored copy. Frames from the bridge update it, and after a drop it catches up by replay or by
// fetching the lists again.
import { batch, computed, effect, type Signal, signal } from "@preact/signals";
import { BridgeClient, isFinal, type Status } from "../../client/client.ts";
import { readHealth } from "../../client/endpoints.ts";
import type { Frame } from "../../client/frames.ts";
import type { Identity } from "../../client/identity.ts";
import { MAX_NAME_LENGTH, type Scope } from "../../protocol/constants.ts";
import type { Welcome } from "../../protocol/login.ts";
import type { Notice, SessionSummary } from "../../protocol/objects.ts";
import { pairedDeviceIn } from "../../protocol/pairing_notice.ts";
import { systemClock, within } from "../../runtime/clock.ts";
import { setNewest } from "../../runtime/maps.ts";
import { oneLine } from "../../runtime/text.ts";
import { Answers } from "./answers.ts";
import { setWaiting } from "./badge.ts";
import { originOf } from "./computer_ids.ts";
import { ComputerStorage } from "./computer_storage.ts";
import { Conversation } from "./conversation.ts";
import { Copies, keepsCopies, type ListCopy } from "./copies.ts";
import { Drafts } from "./drafts.ts";
import { dataUrlOf } from "./files.ts";
import { followPage } from "./follow_page.ts";
import { LABEL, type Label } from "./labels.ts";
import { LastReplies } from "./last_replies.ts";
import { Lists } from "./lists.ts";
import { orOffline } from "./network.ts";
import { Notifications } from "./notifications.ts";
import { OutgoingPrompts } from "./outgoing_prompts.ts";
import { Seen } from "./seen.ts";

const MAX_IMAGES = 24;
const MAX_PAIRINGS = 16;
/** How long a login or the opening of a session waits for a stored copy, with which the bridge need send only changes. */
const COPY_WAIT_MS = 300;

/** A failed read needs no handling: the connection's status shows the cause, and the next connection reads again. */
const ignore = () => {};

export class Computer {
  /** Empty for the computer that serves the app. */
  readonly id: string;
  /** Unlike `id`, it is new when the computer is paired again, so that the UI then starts afresh. */
  readonly key = Symbol();
  readonly origin: string;
  readonly identity: Identity;
  readonly label: Signal<Label>;
  readonly client: BridgeClient;
  readonly status = signal<Status | "offline">("connecting");
  /** The bridge answers, but has no connection to DSH. */
  readonly isHostDown = signal(false);
  readonly storage: ComputerStorage;
  readonly copies: Copies;
  readonly drafts: Drafts;
  readonly outgoing: OutgoingPrompts;
  readonly answers: Answers;
  readonly notifications: Notifications;
  readonly seen: Seen;
  readonly lastReplies: LastReplies;
  /** The latest, which may be that of a stored copy. */
  readonly welcome = signal<Welcome | undefined>(undefined);
  readonly #lists = new Lists();
  readonly sessions = this.#lists.sessions;
  readonly cards = this.#lists.cards;
  readonly areCardsStored = this.#lists.areCardsStored;
  /** Whether a request can reach DSH. */
  readonly isOnline = computed(() => this.status.value === "online" && !this.isHostDown.value);
  /** Whether the sessions and cards are up to date: DSH is reachable, and they have caught up on this connection. */
  readonly isCurrent = computed(() => this.isOnline.value && this.#hasCaughtUp.value);
  /** Whether DSH or the bridge is known to be unreachable. False during a brief reconnect. */
  readonly isHostUnreachable = computed(() =>
    this.isHostDown.value || !["online", "connecting"].includes(this.status.value)
  );
  /** While the lists are not up to date: when they last were. */
  readonly asOf = computed(() => this.isCurrent.value || !this.sessions.value ? undefined : this.#currentAt);
  /** Whether this device may see the files and changes in a session's folder. */
  readonly readsFiles = computed(() =>
    Boolean(this.welcome.value?.capabilities.workspaceFiles) && this.can("sessions.read") && this.can("prompt.send")
  );
  /** Recent replies to requests that only read, by request. `useCachedReply` keeps it. */
  readonly replies = new Map<string, unknown>();
  /** Rises with each change to DSH's scheduled tasks. */
  readonly scheduleRevision = signal(0);
  readonly conversation = signal<Conversation | undefined>(undefined);
  /** The latest notice about another session than the open one. In a session it is shown as a toast. */
  readonly notice = signal<Notice | undefined>(undefined);
  /** The notices of other devices' pairings that the person has not closed, oldest first. */
  readonly pairings = signal<Notice[]>([]);
  /** Resolves once the stored lists are in place, or have been waited for long enough. */
  readonly restored: Promise<unknown>;
  readonly #images = new Map<string, Promise<string>>();
  readonly #stopped = new AbortController();
  /** Whether the lists have been fetched since events were last missed. If not, a replay alone cannot update them. */
  #isSynced = false;
  readonly #hasCaughtUp = signal(false);
  /** The time of the last frame that left the lists up to date. A dead link can go unnoticed for hours of sleep. */
  #currentAt = 0;
  #storedCursor: number | undefined;
  /** Whether the next login gives a cursor. The bridge then replays, and says when that is over. */
  #hasCursor = false;

  constructor(label: Label, identity: Identity) {
    const id = this.id = label.id;
    const client = this.client = new BridgeClient({
      origin: this.origin = originOf(id),
      page: location.origin,
      identity,
      storedCursor: async () => {
        await this.restored;
        this.#isSynced = this.#hasCursor = this.#storedCursor !== undefined;
        return this.#storedCursor;
      },
      onFrame: (frame) => {
        // In a batch, no effect sees a frame half applied. A copy stored then would not match its cursor.
        batch(() => {
          this.#lists.accept(frame);
          this.#accept(frame);
          if (this.isCurrent.peek()) this.#currentAt = Date.now();
        });
      },
      onStatus: (status) => this.#setStatus(status),
      // No frame tells a new connection that DSH was already down, so the health route is read with each ping.
      onPing: () => document.hidden || this.#checkHost(),
    });
    client.connect();
    this.identity = identity;
    this.label = signal(label);
    this.copies = new Copies(id, identity.deviceId);
    const restoring = this.copies.readList().then((copy) => copy && this.#restore(copy));
    this.restored = within(systemClock, COPY_WAIT_MS, restoring);
    const storage = this.storage = new ComputerStorage(id);
    const drafts = this.drafts = new Drafts(storage);
    this.outgoing = new OutgoingPrompts(client, { storage, drafts });
    this.answers = new Answers(client, {
      isOpen: (id) => this.isCurrent.peek() ? this.cards.peek().some(({ requestId }) => requestId === id) : undefined,
      drop: (requestId) => this.#dropCard(requestId),
    }, { storage, drafts });
    this.notifications = new Notifications(client, id, storage);
    this.seen = new Seen(identity.audience, storage);
    this.lastReplies = new LastReplies(client);
    this.#keepCopies();
    followPage(client, { getsPushes: () => this.notifications.isOn.peek(), signal: this.#stopped.signal });
    this.#keepNotifications();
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
    return [...listed?.values() ?? [], ...this.#lists.archivedActive.value.filter(({ id }) => !listed?.has(id))];
  }

  sessionOf(sessionId: string): SessionSummary | undefined {
    return this.sessions.value?.get(sessionId) ?? this.#lists.archivedActive.value.find(({ id }) => id === sessionId);
  }

  stop(): void {
    this.#stopped.abort();
    this.answers.stop();
    this.client.disconnect();
    this.copies.flush();
  }

  /** Opens a session's conversation and closes the previous one. Without an id, it only closes. */
  async show(sessionId: string | undefined): Promise<void> {
    const old = this.conversation.peek();
    if (old?.sessionId === sessionId) return;
    old?.close();
    this.outgoing.forgetAccepted();
    const conversation = this.conversation.value = sessionId ? new Conversation(sessionId, this.client) : undefined;
    if (!conversation) return;
    const reading = this.copies.readConversation(conversation.sessionId);
    await within(systemClock, COPY_WAIT_MS, reading.then((copy) => copy && conversation.restore(copy)));
    const isWanted = this.conversation.peek() === conversation && !conversation.wasOpened;
    if (isWanted && this.status.peek() === "online") conversation.open({ resumed: false });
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

  #effect(run: () => void): void {
    this.#stopped.signal.addEventListener("abort", effect(run));
  }

  #keepNotifications(): void {
    const { notifications } = this;
    this.#effect(() => {
      const welcome = this.welcome.value;
      if (!notifications.worker.value) return void notifications.startWorker().catch(ignore);
      const key = this.can("notifications.register") && welcome?.webPushKey;
      if (welcome && !key) notifications.isOn.value = false;
      else (key && this.status.peek() === "online" ? notifications.renew(key) : notifications.load()).catch(ignore);
    });
    this.#effect(() => {
      if (!this.isCurrent.value) return;
      setWaiting(this.id, this.can("interactions.respond") ? this.cards.value.length : undefined).catch(ignore);
      if (notifications.worker.value) notifications.closeSettled(this.cards.value).catch(ignore);
    });
  }

  #restore({ welcome, cursor, asOf, ...contents }: ListCopy): void {
    if (this.welcome.peek() || isFinal(this.status.peek())) return;
    [this.#storedCursor, this.#currentAt] = [cursor, asOf];
    batch(() => {
      this.welcome.value = welcome;
      this.#lists.restore(contents);
    });
  }

  #keepCopies(): void {
    this.#effect(() => this.#saveList());
    this.#effect(() => this.#saveConversation());
    // A hidden page may be ended without a word.
    document.addEventListener("visibilitychange", () => {
      this.#saveList();
      this.#saveConversation();
      this.copies.flush();
    }, { signal: this.#stopped.signal });
  }

  #saveList(): void {
    const welcome = keepsCopies.value && this.isCurrent.value && this.welcome.value;
    if (welcome) {
      this.copies.saveList({ ...this.#lists.contents, welcome, cursor: this.client.cursor, asOf: this.#currentAt });
    }
  }

  #saveConversation(): void {
    const conversation = keepsCopies.value && this.isCurrent.value && this.conversation.value;
    if (!conversation) return;
    const { sessionId, copy, isRefused } = conversation;
    if (isRefused) this.copies.saveConversation(sessionId);
    else if (copy) this.copies.saveConversation(sessionId, { ...copy, asOf: this.#currentAt });
  }

  #setStatus(status: Status): void {
    batch(() => {
      this.status.value = orOffline(status);
      this.#hasCaughtUp.value = false;
      if (!isFinal(status)) return;
      [this.#isSynced, this.#storedCursor] = [false, undefined];
      this.welcome.value = undefined;
      this.#lists.setSessions([]);
      this.#lists.setCards([]);
    });
  }

  async #checkHost(): Promise<void> {
    const health = await readHealth(this.origin);
    if (health) this.isHostDown.value = !health.dataPlane;
  }

  #dropCard(requestId: string): void {
    this.#lists.dropCard(requestId);
    if (this.notice.peek()?.notificationId.endsWith(requestId)) this.notice.value = undefined;
  }

  #accept(frame: Frame): void {
    const conversation = this.conversation.peek();
    switch (frame.type) {
      case "s2c.welcome":
        return this.#acceptWelcome(frame.payload);
      case "s2c.error":
        if (frame.id && frame.payload.code === "E_INTERNAL") this.#checkHost();
        return;
      case "s2c.resume.done":
      case "s2c.resync":
        return this.#sync({ resumed: frame.type === "s2c.resume.done" && this.#isSynced });
      case "s2c.sessions.snapshot":
        return void (this.isHostDown.value = false);
      case "s2c.sessions.delta":
        if (frame.payload.dataPlane === false) this.isHostDown.value = true;
        return;
      case "s2c.pending.cleared":
        this.#dropCard(frame.payload.requestId);
        return this.answers.check();
      case "s2c.schedule.changed":
        return void this.scheduleRevision.value++;
      case "s2c.notify":
        return this.#acceptNotice(frame.payload);
      default:
        conversation?.acceptFrame(frame);
        if (frame.type === "s2c.session.queue") this.outgoing.noteQueued(frame.payload.items);
    }
  }

  #acceptNotice(notice: Notice): void {
    if (pairedDeviceIn(notice)) {
      const others = this.pairings.peek().filter(({ sessionId }) => sessionId !== notice.sessionId);
      this.pairings.value = [...others, notice].slice(-MAX_PAIRINGS);
    } else if (notice.sessionId !== this.conversation.peek()?.sessionId) this.notice.value = notice;
  }

  #acceptWelcome(welcome: Welcome): void {
    this.welcome.value = welcome;
    this.#isSynced &&= welcome.resumed;
    this.outgoing.check().catch(ignore);
    const name = oneLine(String(welcome.computerName ?? ""), MAX_NAME_LENGTH);
    if (name && name !== this.label.peek().name) {
      this.storage.set(LABEL, this.label.value = { ...this.label.peek(), name }).catch(ignore);
    }
    // After a login with a cursor, the sync starts at `s2c.resume.done` or `s2c.resync`.
    if (!this.#hasCursor) this.#sync({ resumed: false });
    this.#hasCursor = true;
  }

  #sync({ resumed }: { resumed: boolean }): void {
    this.conversation.peek()?.open({ resumed });
    const catchUp = () => {
      this.#currentAt = Date.now();
      this.#isSynced = this.#hasCaughtUp.value = true;
      this.answers.check();
    };
    if (resumed) {
      if (this.areCardsStored.peek()) this.client.request("c2s.pending.list", {}).catch(ignore);
      return catchUp();
    }
    this.#isSynced = this.#hasCaughtUp.value = false;
    this.isHostDown.value = false;
    // DSH may have restarted, and given the same seqs to other calls.
    this.replies.clear();
    const [canRead, canRespond] = [this.can("sessions.read"), this.can("interactions.respond")];
    if (!canRead) {
      this.#lists.setSessions([]);
      this.copies.erase();
    }
    if (!canRespond) this.#lists.setCards([]);
    Promise.all([
      canRead && this.client.request("c2s.sessions.list", {}),
      canRespond && this.client.request("c2s.pending.list", {}),
    ]).then(catchUp, ignore);
  }
}
