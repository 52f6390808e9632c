// The live state of DSH's sessions, and the way in for every action on them. `Sessions` takes the signals of one
// connection to DSH after another, and reports each change to its subscribers in order. It knows nothing of sockets.
//
// A subagent is a session that the catalog does not list, so the same actions open, prompt and cancel it.
import { HostError } from "../host/errors.ts";
import { ALL_CAPABILITIES, type Host, type HostCapabilities, type HostSignal } from "../host/host.ts";
import type { Projections, SessionEvent } from "../host/schemas.ts";
import type { Card, Message, Notice } from "../protocol/objects.ts";
import { pairedDeviceIn } from "../protocol/pairing_notice.ts";
import type { StreamDelta } from "../protocol/streams.ts";
import { type Cancel, type Clock, HOUR, SECOND } from "../runtime/clock.ts";
import { Actions } from "./actions.ts";
import { Asks } from "./asks.ts";
import { Background } from "./background.ts";
import { Catalog } from "./catalog.ts";
import type { Change, TurnEvent } from "./changes.ts";
import { EndNotices } from "./end_notices.ts";
import type { HistoryPage, HistoryRequest } from "./history.ts";
import { LogScanner } from "./log_scanner.ts";
import { askNotice, isAsk, requestIdIn } from "./notices.ts";
import { PendingPage } from "./pending_page.ts";
import { progressAfter } from "./progress.ts";
import { Prompts } from "./prompts.ts";
import { Queues } from "./queues.ts";
import { resourceIn } from "./resource_log.ts";
import { Resources } from "./resources.ts";
import { Schedules } from "./schedules.ts";
import { Search } from "./search.ts";
import { Skills } from "./skills.ts";
import { ToolResults } from "./tool_results/tool_results.ts";
import { Transcripts } from "./transcripts.ts";
import { Turn } from "./turn.ts";
import type { SessionTimes, StoredTurns, TurnOutcome } from "./turn_outcome.ts";

/**
 * How long the cards of open asks stay up after the link to DSH is lost, in case it comes straight back. They cannot be
 * answered without DSH, so they are then taken off the screens.
 */
const ASK_GRACE_MS = 5 * SECOND;
/** A job that has run for longer is taken for a server, which must not keep the computer awake for ever. */
const LONGEST_JOB_MS = 4 * HOUR;

/**
 * Sends a page to a phone. If the page has to wait for the phone's link, `rowsNow` returns its rows with the tool
 * results that arrived meanwhile.
 */
type SendPage<T> = (page: HistoryPage, rowsNow: () => Message[]) => T | Promise<T>;

export class Sessions {
  readonly catalog: Catalog;
  readonly actions: Actions;
  readonly asks: Asks;
  readonly prompts: Prompts;
  readonly queues: Queues;
  readonly toolResults: ToolResults;
  readonly resources: Resources;
  readonly background: Background;
  readonly scanner: LogScanner;
  readonly search: Search;
  readonly skills: Skills;
  readonly schedules: Schedules;
  readonly #endNotices: EndNotices;
  readonly #transcripts: Transcripts;
  readonly #clock: Clock;
  readonly #listeners = new Set<(change: Change) => void>();
  readonly #signalListeners = new Set<(signal: HostSignal) => void>();
  readonly #turns = new Map<string, Turn>();
  readonly #pendingPages = new Set<PendingPage>();
  readonly #openTurns: SessionTimes;
  #host: Host | undefined;
  #connectionCount = 0;
  #open: ReadonlySet<string> = new Set();
  #cancelAskGrace: Cancel | undefined;

  constructor(clock: Clock, turns: StoredTurns) {
    this.#openTurns = turns.open;
    this.#clock = clock;
    const host = () => this.#connectedHost();
    this.catalog = new Catalog({
      clock,
      failedTurns: turns.failed,
      emit: (change) => this.#emit(change),
      onBackgroundChange: (sessionId) => this.#endNotices.backgroundChanged(sessionId),
      pendingOf: (sessionId) => {
        const cards = this.asks.cards().filter((card) => card.sessionId === sessionId);
        return {
          pendingApproval: cards.some((card) => "toolName" in card),
          pendingQuestion: cards.some((card) => "questions" in card),
        };
      },
    });
    this.#endNotices = new EndNotices({
      catalog: this.catalog,
      clock,
      openTurns: turns.open,
      heldTurns: turns.held,
      emit: (notice) => this.#emit({ type: "notice", notice }),
    });
    this.asks = new Asks({
      host,
      ownerOf: (sessionId) => this.catalog.ownerOf(sessionId),
      folderOf: (sessionId) => this.catalog.folderOf(sessionId),
      argumentsOf: (sessionId, callId) =>
        this.#turns.get(sessionId)?.argumentsOf(callId) ?? this.#loggedArguments(sessionId, callId),
      onOpen: (card) => {
        this.#emit({ type: "ask", card });
        this.#emit({ type: "notice", notice: askNotice(card, clock.now()) });
        this.#reportPending(card);
      },
      onSettled: (card) => {
        this.#emit({ type: "settled", requestId: card.requestId });
        this.#reportPending(card);
      },
    });
    const isRunning = (sessionId: string) => this.catalog.isRunning(sessionId);
    this.background = new Background(host, this.catalog);
    const isWatchedLive = () => this.#open.values().some(isRunning);
    this.#transcripts = new Transcripts({ isWatchedLive, eventsPerStep: (id) => this.catalog.eventsPerStep(id) });
    this.scanner = new LogScanner(host, this.catalog, isWatchedLive);
    this.search = new Search(this.scanner, this.catalog, clock);
    this.prompts = new Prompts({ host, clock, isRunning, subagentOf: (id) => this.background.addressOf(id) });
    this.actions = new Actions(host, this);
    this.schedules = new Schedules(host, clock);
    // A skill belongs to a project or to the user, so a change is announced for all sessions.
    this.skills = new Skills(host, () => this.#emit({ type: "command-list", list: "skills" }));
    this.toolResults = new ToolResults(host, this.catalog);
    this.resources = new Resources(host, { catalog: this.catalog, transcripts: this.#transcripts });
    this.queues = new Queues({
      clock,
      isRunning,
      isFork: (id) => this.catalog.hasParent(id),
      emit: (change) => this.#emit(change),
    });
  }

  get isConnected(): boolean {
    return this.#host !== undefined;
  }

  /** Differs for each connection to DSH, and is undefined while there is none. */
  get connectionId(): number | undefined {
    return this.#host && this.#connectionCount;
  }

  /**
   * While DSH is down every capability is reported, so that the apps keep their menus and a request fails with the real
   * cause.
   */
  get capabilities(): HostCapabilities {
    return this.#host?.capabilities ?? ALL_CAPABILITIES;
  }

  /** A turn or a job is running, or an ask is open. */
  get isWorking(): boolean {
    return this.#host !== undefined &&
      (this.catalog.isAnyRunning || this.catalog.hasJobSince(this.#clock.now() - LONGEST_JOB_MS) ||
        this.asks.cards().length > 0);
  }

  /** Call it before answering from `catalog` or `asks`, which are out of date while DSH is down. */
  assertConnected(): void {
    this.#connectedHost();
  }

  subscribe(listener: (change: Change) => void): void {
    this.#listeners.add(listener);
  }

  /**
   * For a protocol that passes DSH's own events on. The listener gets a signal after the state has been updated with
   * it.
   */
  subscribeToSignals(listener: (signal: HostSignal) => void): void {
    this.#signalListeners.add(listener);
  }

  attach(host: Host): void {
    this.#cancelAskGrace?.();
    const waiting = new Set<string>();
    let starting = true;
    this.#host = host;
    this.#connectionCount++;
    this.#endNotices.reset();
    host.watch((signal) => {
      if (starting && signal.type === "ask") waiting.add(signal.ask.eventId);
      if (this.#host !== host) return;
      this.#accept(signal);
      for (const listener of this.#signalListeners) listener(signal);
    });
    starting = false;
    host.follow(this.#open);
    this.asks.settle((eventId) => !waiting.has(eventId));
    this.#emit({ type: "link", up: true });
    // Tasks may have run meanwhile, and a resync does not make the apps read them again.
    if (host.schedules) this.#emit({ type: "schedules" });
    for (const [id, startedAt] of this.#openTurns.times) {
      if (!this.catalog.isRunning(id)) this.#announceMissedEnd(id, startedAt);
    }
    for (const { id, goal } of this.catalog.list()) if (goal?.phase === "active") this.#countRounds(id);
  }

  detach(): void {
    this.#host = undefined;
    for (const [sessionId, turn] of this.#turns) this.#publish(sessionId, turn.abandonStream());
    this.#turns.clear();
    this.#endNotices.reset();
    this.prompts.clearAllStarting();
    this.queues.clear();
    this.#transcripts.clear();
    this.toolResults.clear();
    this.#emit({ type: "link", up: false });
    this.#cancelAskGrace = this.#clock.after(ASK_GRACE_MS, () => this.asks.settle(() => true));
  }

  stop(): void {
    this.#host = undefined;
    this.#cancelAskGrace?.();
    this.prompts.clearAllStarting();
    this.queues.clear();
    this.#endNotices.reset();
    this.catalog.stop();
  }

  /** The sessions that some phone has open. */
  setOpen(sessionIds: ReadonlySet<string>): void {
    this.#open = sessionIds;
    this.#host?.follow(sessionIds);
  }

  /** See `Turn.replySoFar`. */
  replySoFar(sessionId: string): StreamDelta[] {
    return this.#turns.get(sessionId)?.replySoFar() ?? [];
  }

  /** Reads at least the newest `limit` rows of a session, and hands them to `send`. */
  readTail<T>(sessionId: string, limit: number, send: SendPage<T>): Promise<T> {
    return this.#read(sessionId, (host) => this.#transcripts.tail(host, sessionId, limit), send);
  }

  /** Like `readTail`, for older rows. */
  readHistory<T>(request: HistoryRequest, send: SendPage<T>): Promise<T> {
    return this.#read(request.sessionId, (host) => this.#transcripts.page(host, request), send);
  }

  /** Whether a notice that a phone missed is still worth showing. That of a pairing is about no session. */
  isNoticeCurrent(notice: Pick<Notice, "category" | "notificationId" | "sessionId">): boolean {
    if (isAsk(notice)) return this.asks.cardOf(requestIdIn(notice)) !== undefined;
    return !this.#host || this.catalog.isListed(notice.sessionId) || pairedDeviceIn(notice) !== undefined;
  }

  #connectedHost(): Host {
    if (this.#host) return this.#host;
    throw new HostError("unreachable", "DSH is not running on the computer, or the bridge cannot reach it");
  }

  /** Fails if DSH is lost before the page is sent, because a tool may then have finished unseen. */
  async #read<T>(sessionId: string, read: (host: Host) => Promise<HistoryPage>, send: SendPage<T>): Promise<T> {
    const [host, pending] = [this.#connectedHost(), new PendingPage(sessionId)];
    const rowsNow = () => {
      if (this.#host === host) return pending.rows;
      throw new HostError("unreachable", "The connection to DSH was lost meanwhile");
    };
    this.#pendingPages.add(pending);
    try {
      const page = pending.complete(await read(host));
      for (const row of rowsNow()) if (row.tool?.state === "running") this.#turnOf(sessionId).trackRunningCall(row);
      return await send(page, rowsNow);
    } finally {
      this.#pendingPages.delete(pending);
    }
  }

  #accept(signal: HostSignal): void {
    this.#transcripts.accept(signal);
    switch (signal.type) {
      case "assistant-stream":
        if (signal.frame.type === "chunk") this.catalog.clearRetry(signal.sessionId);
        return this.#publish(signal.sessionId, this.#turnOf(signal.sessionId).stream(signal.frame));
      case "event":
        return this.#event(signal.sessionId, signal.event);
      case "baseline":
        for (const { sessionId, running, updatedAt } of signal.sessions) {
          if (running && !this.#openTurns.times.has(sessionId)) this.#openTurns.set(sessionId, updatedAt);
        }
        return this.catalog.reset(signal);
      case "added":
        return this.catalog.add(signal.session);
      case "status":
        return this.#status(signal.sessionId, signal.running);
      case "projection":
        return this.#project(signal.sessionId, signal.projections);
      case "removed":
        return this.catalog.goalStateOf(signal.sessionId).setActivation("disarmed");
      case "goal-activation": {
        const state = this.catalog.goalStateOf(signal.sessionId);
        const isCurrent = state.goal?.id === signal.id && state.goal.revision === signal.revision;
        return isCurrent ? state.setActivation(signal.activation) : undefined;
      }
      case "jobs":
        return this.catalog.setJobs(signal.sessionId, signal.jobs);
      case "queue": {
        const isSubagent = this.catalog.ownerOf(signal.sessionId) !== signal.sessionId;
        return isSubagent ? undefined : this.queues.set(signal.sessionId, signal.items);
      }
      case "command-list":
      case "schedules":
        return this.#emit(signal);
      case "workspace-upsert":
        return this.catalog.putWorkspace(signal.workspace.workspaceId, signal.workspace);
      case "workspace-remove":
        return this.catalog.putWorkspace(signal.workspaceId);
      case "archived":
        return this.catalog.setArchived(signal.archivedSessionIds);
      case "ask":
        return this.asks.add(signal.ask);
      case "settled":
        return this.asks.settle((eventId) => eventId === signal.eventId);
    }
  }

  #project(sessionId: string, projections: Projections): void {
    const state = "goal" in projections.values ? this.catalog.goalStateOf(sessionId) : undefined;
    const before = state?.goal;
    this.catalog.project(sessionId, projections);
    this.#endNotices.goalChanged(sessionId, before, state?.goal);
    if (before === undefined && state?.goal?.phase === "active") this.#countRounds(sessionId);
  }

  /** For a goal that was at work before the bridge watched. If the log cannot be read, the next round tells. */
  async #countRounds(sessionId: string): Promise<void> {
    const round = await this.scanner.lastRound(sessionId).catch(() => undefined);
    if (round) this.catalog.goalStateOf(sessionId).countRound(round);
  }

  /**
   * The status can come well before the turn's first event. The turn counts as open from then on, so that its end is
   * announced even if the bridge stops in between.
   */
  #status(sessionId: string, isRunning: boolean): void {
    if (isRunning === this.catalog.isRunning(sessionId)) return;
    if (isRunning) this.#endNotices.turnStarted(sessionId, this.#clock.now());
    else if (!this.#turns.has(sessionId)) this.#endNotices.forget(sessionId);
    this.catalog.setStatus(sessionId, isRunning ? "running" : "idle");
  }

  #event(sessionId: string, event: SessionEvent): void {
    if (resourceIn(event)) return this.#emit({ type: "resources", sessionId, sourceSeq: event.seq });
    const turn = this.#turns.get(sessionId) ?? new Turn();
    const parsed = turn.parser.parse(event);
    if (!parsed) return;
    this.#turns.set(sessionId, turn);
    for (const page of this.#pendingPages) if (page.sessionId === sessionId) page.accept(parsed, event.seq);
    this.#publish(sessionId, turn.accept(parsed, event));
    this.catalog.setProgress(sessionId, progressAfter(parsed, turn.runningCall));
    if (parsed.type === "turn-start") {
      this.#endNotices.turnStarted(sessionId, event.time);
      this.catalog.setStatus(sessionId, "running", event.time);
      this.catalog.flush();
    } else if (parsed.type === "message" && parsed.row.role === "user") {
      this.prompts.clearStarting(sessionId);
    } else if (parsed.type === "turn-end") {
      this.prompts.clearStarting(sessionId);
      this.#turns.delete(sessionId);
      this.#end(sessionId, { ok: parsed.ok, error: parsed.error?.text, reply: turn.lastReply }, event.time);
      this.skills.compare(new Set([sessionId, ...this.#open]));
    }
    // This comes last, because the end of a turn makes the goal forget whether that turn was one of its rounds.
    this.catalog.goalStateOf(sessionId).accept(parsed);
  }

  #end(sessionId: string, outcome: TurnOutcome, time?: number): void {
    this.#endNotices.turnEnded(sessionId, outcome);
    this.catalog.setStatus(sessionId, outcome.error ? "error" : "idle", time);
    this.catalog.flush();
  }

  /**
   * Announces the end of a turn that ended while the bridge was not connected. Someone who walked away from a run must
   * hear that it ended, above all if DSH died during it.
   */
  async #announceMissedEnd(sessionId: string, startedAt: number): Promise<void> {
    if (!this.catalog.isListed(sessionId)) return this.#endNotices.forget(sessionId);
    // DSH can add context to the log after a turn's end, which counts as a message too.
    const events = await this.#newestEvents(sessionId, 4);
    const isStillOpen = this.#host && this.#openTurns.times.get(sessionId) === startedAt;
    if (events && isStillOpen) this.#end(sessionId, this.#endNotices.missedOutcome(sessionId, events, startedAt));
  }

  /** Reads from the log the arguments of a tool call that began before the bridge was watching. */
  async #loggedArguments(sessionId: string, callId: string): Promise<string | undefined> {
    const turn = new Turn();
    for (const event of await this.#newestEvents(sessionId) ?? []) {
      const parsed = turn.parser.parse(event);
      if (parsed) turn.accept(parsed, event);
    }
    return turn.argumentsOf(callId);
  }

  /** The log from the newest messages on. Undefined if DSH cannot tell. */
  async #newestEvents(sessionId: string, maxMessages = 1): Promise<SessionEvent[] | undefined> {
    return await this.#host?.page({ sessionId, maxMessages }).then(({ events }) => events, () => undefined);
  }

  #turnOf(sessionId: string): Turn {
    return this.#turns.getOrInsertComputed(sessionId, () => new Turn());
  }

  #reportPending({ sessionId }: Card): void {
    this.catalog.markChanged(sessionId);
    this.catalog.flush();
  }

  #publish(sessionId: string, events: TurnEvent[]): void {
    for (const event of events) this.#emit({ type: "event", sessionId, event });
  }

  #emit(change: Change): void {
    for (const listener of this.#listeners) listener(change);
  }
}
