// The `Host` adapter for DSH 0.1.2 and later. Their API, the Remote API, has HTTP calls, one socket that carries all
// streams, and a login by cookie.
//
// To follow a newer DSH: if an endpoint is renamed, keep the old name where it is called, since DSH 0.1.0 and protocol
// v1 use it too. Fall back to the new one as `byEitherName` does, here and in the probes of `capabilities.ts`. Convert
// a changed log event in `../events.ts`, and any other stream item in `frames.ts`.
import * as z from "zod";
import { type Clock, SECOND } from "../../runtime/clock.ts";
import { BaseAdapter, LIST_TIMEOUT_MS, PAGE_TIMEOUT_MS, PROMPT_TIMEOUT_MS, type Request } from "../base_adapter.ts";
import { commandListsChangedBy } from "../command_lists.ts";
import { Commands } from "../commands.ts";
import { alreadySettled, HostError, isHostError } from "../errors.ts";
import {
  ALL_CAPABILITIES,
  type AskResult,
  type Host,
  type HostSignal,
  type PageRequest,
  type StreamReader,
  type SubagentAddress,
} from "../host.ts";
import { Inbox } from "../queues.ts";
import { type CallOptions, expect, Rpc } from "../rpc.ts";
import type { HostSchedules } from "../schedules.ts";
import { AgentPresets, Archived, type HostSession, Projections, SelectedModel } from "../schemas.ts";
import { HostTurnChanges } from "../turn_changes.ts";
import { Addresses } from "./addresses.ts";
import { probeCapabilities } from "./capabilities.ts";
import { ERROR_KINDS } from "./errors.ts";
import { Follows } from "./follows.ts";
import {
  ControlBaseline,
  ControlUpdate,
  HostEvent,
  ListedSession,
  Ready,
  Records,
  Snapshot,
  WorkspaceBaseline,
  WorkspaceUpdate,
} from "./frames.ts";
import { ImageReferences } from "./images.ts";
import { JobStreams } from "./jobs.ts";
import { pageOf, withFlatEvents } from "./log.ts";
import { Mux } from "./mux.ts";
import { schedulesOf } from "./schedules.ts";

const SessionList = z.object({ items: z.array(ListedSession) });

interface RemoteLogin {
  origin: string;
  /** Asked for on each call, since it is renewed while the connection lasts. */
  cookie(): string | undefined;
}

export class RemoteApiHost extends BaseAdapter implements Host {
  readonly api = "Remote API";
  capabilities = ALL_CAPABILITIES;
  readonly commands: Commands;
  jobs: JobStreams | undefined;
  schedules: HostSchedules | undefined;
  turnChanges: HostTurnChanges | undefined;
  /** Deliverables are logged from 0.1.5, which nothing tells from the releases before it. */
  readonly logsResources = true;
  home = "";
  protected readonly rpc: Rpc;
  readonly #mux: Mux;
  readonly #follows: Follows;
  readonly #images = new ImageReferences();
  readonly #addresses = new Addresses((sessionId) => this.#follows.retry(sessionId));
  /** By session: a seq that its log is known to reach. DSH refuses a page whose `throughSeq` is past the log's end. */
  readonly #cursors = new Map<string, number>();
  /** By event id. */
  readonly #openAsks = new Set<string>();
  #clientId = "";
  /** The handling of stream items that arrive before the baseline is known. It runs once the baseline is emitted. */
  #deferred: (() => void)[] | undefined = [];

  constructor({ origin, cookie }: RemoteLogin, clock: Clock, signal: AbortSignal) {
    super(clock, signal);
    const close = (cause: string) => this.close(cause);
    const login = { cookie, onRefused: () => close("it no longer takes the bridge's login") };
    const rpc = this.rpc = new Rpc({ origin, errorKinds: ERROR_KINDS, ended: this.ended, login });
    const projectionsOf = async (sessionId: string) => (await this.#snapshot(sessionId, 1)).projections;
    this.commands = new Commands({ rpc, projectionsOf });
    const guard = (handleFrame: () => void) => this.guard(handleFrame);
    const mux = this.#mux = new Mux(origin, cookie(), {
      clock,
      ended: this.ended,
      close,
      guard,
      errorOf: (f) => rpc.errorOf(f),
    });
    this.#follows = new Follows({
      mux,
      clock,
      since: clock.now(),
      addressOf: (sessionId) => this.#addresses.of(sessionId),
      emit: (signal) => this.emit(signal),
      close,
    });
    this.ended.addEventListener("abort", () => this.#follows.stop());
  }

  async open(): Promise<void> {
    await this.#mux.opened();
    const unlessMissing = (error: unknown) => isHostError(error, "unsupported") ? undefined : Promise.reject(error);
    // DSH does not replay events, so the streams are opened first, to catch what changes while the list is read.
    const [ready, workspaces, capabilities, control] = await Promise.all([
      this.#subscribe("$events", HostEvent, (event) => this.#onEvent(event)).then((item) =>
        expect(Ready, item, "$events")
      ),
      this.#subscribe("workspace/follow", WorkspaceUpdate, (update) => this.emit(workspaceSignal(update)))
        .then((item) => expect(WorkspaceBaseline, item, "workspace/follow").value, unlessMissing),
      probeCapabilities(this.rpc),
      this.#subscribe("session/control", ControlUpdate, (update) => this.#onControl(update))
        .then((item) => ControlBaseline.safeParse(item).data?.value, unlessMissing),
    ]);
    const options = { returns: SessionList, timeoutMs: LIST_TIMEOUT_MS };
    const { items: listed } = await this.rpc.call("session/list", { args: { _request: {} } }, options);
    const sessions = listed.map((session) => ({
      ...session,
      projections: control?.projections[session.sessionId] ?? session.projections,
    }));
    if (capabilities.jobControl) {
      const emit = (signal: HostSignal) => this.#afterBaseline(() => this.emit(signal));
      this.jobs = new JobStreams({ mux: this.#mux, rpc: this.rpc, clock: this.clock, emit });
      for (const sessionId of Object.keys(control?.projections ?? {})) this.jobs.watch(sessionId);
    }
    // DSH sends the asks that are waiting after `ready`. They and the jobs must have arrived before `watch` is called.
    await this.#mux.drain();

    [this.#clientId, this.home] = [ready.clientId, ready.host.home];
    this.capabilities = {
      ...capabilities,
      projectSelection: capabilities.projectSelection && !!workspaces,
      promptQueue: capabilities.promptQueue && !!control,
    };
    this.turnChanges = capabilities.turnChanges ? new HostTurnChanges(this.rpc) : undefined;
    this.schedules = schedulesOf(this.rpc, capabilities);
    const { items = [], archivedSessionIds = [] } = workspaces ?? {};
    this.emit({ type: "baseline", sessions, workspaces: items, archivedSessionIds });
    for (const session of sessions) this.#track(session);
    for (const [sessionId, { values }] of Object.entries(control?.projections ?? {})) {
      const items = control?.queues[sessionId] ?? Inbox.safeParse(values.inbox).data;
      if (items?.length) this.emit({ type: "queue", sessionId, items });
    }
    for (const [sessionId, jobs] of Object.entries(control?.jobs ?? {})) this.emit({ type: "jobs", sessionId, jobs });
    const deferred = this.#deferred ?? [];
    this.#deferred = undefined;
    for (const handle of deferred) handle();
    this.fetchMissingProjections(sessions);
    this.keepProbing(() => this.#mux.drain());
  }

  follow(sessionIds: ReadonlySet<string>): void {
    this.#follows.setOpen(sessionIds);
  }

  async page({ sessionId, beforeSeq, maxMessages, withoutLoading }: PageRequest) {
    const wanted = maxMessages + 1;
    if (withoutLoading && beforeSeq === undefined) {
      const lastSeq = await this.#lastSeqOf(sessionId);
      this.#cursors.set(sessionId, lastSeq);
      beforeSeq = lastSeq + 1;
    }
    const page = pageOf(
      await (beforeSeq === undefined
        ? this.#snapshot(sessionId, wanted)
        : this.#olderRecords(sessionId, beforeSeq, wanted)),
    );
    for (const event of page.events) this.#images.note(sessionId, event);
    return page;
  }

  async prompt(request: Request<"prompt">) {
    await this.request("session/prompt", request, { returns: z.unknown(), timeoutMs: PROMPT_TIMEOUT_MS });
  }

  /** 0.2.2 has another call for this, and no longer the first. */
  async interruptSubagent(address: SubagentAddress) {
    const call = (endpoint: string, args: object) => this.rpc.call(endpoint, { args }, { returns: z.unknown() });
    await call("subagents/interruptByUser", { childSessionId: address.childSessionId }).catch((error) =>
      isHostError(error, "unsupported")
        ? call("subagents/interruptByParent", { ...address, mode: "continuable" })
        : Promise.reject(error)
    );
  }

  async agentPresets() {
    return (await this.rpc.call("agentPresets/list", { args: {} }, { returns: AgentPresets })).presets;
  }

  /**
   * Later releases do not check that the image belongs to the session. Looking for its reference in the session's log
   * is that check.
   */
  override async attachment({ sessionId, attachmentId }: Request<"attachment">) {
    const find = () => this.#images.get(sessionId, attachmentId);
    let beforeSeq: number | undefined;
    while (!find()) {
      const { events, hasMore } = await this.page({ sessionId, beforeSeq, maxMessages: 100 });
      beforeSeq = events[0]?.seq;
      if (!find() && !(hasMore && beforeSeq)) throw new HostError("not-found", "The session has no such image");
    }
    // Each release reads the field that it knows, and drops the other.
    const request = { sessionId, attachmentId, attachment: find() };
    return await super.attachment(request);
  }

  async models({ sessionId }: { sessionId: string }) {
    const [{ groups, failures, ...catalog }, { projections }] = await Promise.all([
      this.modelCatalog(),
      this.#snapshot(sessionId, 1),
    ]);
    const current = SelectedModel.safeParse(projections?.values.modelSelection).data ?? catalog.default;
    return { current, routable: catalog.routableProviders?.includes(current.provider) ?? true, groups, failures };
  }

  async archiveSession(request: { sessionId: string }) {
    this.emit({ type: "archived", ...await this.request("workspace/archiveSession", request, { returns: Archived }) });
  }

  async unarchiveSession(request: { sessionId: string }) {
    this.emit({
      type: "archived",
      ...await this.request("workspace/unarchiveSession", request, { returns: Archived }),
    });
  }

  /**
   * DSH reports success even for an answer that came too late. But it sends `cancel` only to clients whose answer did
   * not count, so this drains the socket and then looks whether the ask was cancelled.
   *
   * DSH does not check the options of an answer, so the bridge does. It never answers `next`, which fails the request
   * when it is DSH's only client.
   */
  async answer(eventId: string, value: AskResult) {
    if (!this.#openAsks.has(eventId)) throw alreadySettled();
    const args = { clientId: this.#clientId, eventId, outcome: { kind: "result", value } };
    try {
      await this.rpc.call("$events/result", { args }, { returns: z.unknown() });
      await this.#mux.drain();
    } catch (error) {
      // If the answer did count, no frame will ever say so. Reconnecting settles the doubt, because DSH tells a new
      // connection which asks still wait.
      if (isHostError(error, "uncertain")) this.close("it did not confirm an answer");
      throw error;
    }
    if (!this.#openAsks.delete(eventId)) throw alreadySettled();
    this.emit({ type: "settled", eventId });
  }

  async invoke(endpoint: string, args: object, signal?: AbortSignal) {
    const options = { returns: z.unknown(), timeoutMs: LIST_TIMEOUT_MS, signal };
    const value = await byEitherName(endpoint, (name) => this.rpc.call(name, { args }, options));
    // The workspace stream also reports a change to the archive, but it may lag, and the next list would be stale.
    const archived = endpoint.startsWith("workspace/") && Archived.safeParse(value).data;
    if (archived) this.emit({ type: "archived", ...archived });
    return withFlatEvents(value);
  }

  stream(request: object, { item, end }: StreamReader) {
    return this.#mux.open("session/follow", { request }, { item: (value) => item(withFlatEvents(value)), end });
  }

  protected request<T>(endpoint: string, request: object, options: CallOptions<T>): Promise<T> {
    return this.rpc.call(endpoint, { args: endpoint.startsWith("directoryPicker/") ? request : { request } }, options);
  }

  /**
   * Returns the log's last seq. This endpoint exists from 0.1.7. Before that only a follow gives projections, and a
   * follow loads the session.
   */
  protected async readProjections(sessionId: string) {
    const projections = await this.request("session/projections", { sessionId }, { returns: Projections });
    this.emit({ type: "projection", sessionId, projections });
    return projections.asOfSeq;
  }

  protected override emit(signal: HostSignal): void {
    if (signal.type === "event") this.#images.note(signal.sessionId, signal.event);
    super.emit(signal);
  }

  /** Returns the first item of a stream that has to last as long as the connection. */
  #subscribe<T>(endpoint: string, schema: z.ZodType<T>, handle: (item: T) => void): Promise<unknown> {
    const item = (value: unknown) => {
      const { data } = schema.safeParse(value);
      if (data) this.#afterBaseline(() => handle(data));
    };
    const end = (error: Error) => this.close(error.message);
    return this.#mux.first(endpoint, {}, { timeoutMs: 30 * SECOND, rest: { item, end } });
  }

  #afterBaseline(handle: () => void): void {
    if (this.#deferred) this.#deferred.push(handle);
    else handle();
  }

  #onControl(update: z.infer<typeof ControlUpdate>): void {
    if (update.type !== "projection") return this.emit(update);
    const { sessionId, seq, changes } = update;
    const values = Object.fromEntries(changes.map(({ key, val }) => [key, val]));
    this.emit({ type: "projection", sessionId, projections: { asOfSeq: seq, values } });
    for (const signal of changes.flatMap(({ key }) => commandListsChangedBy(key, sessionId))) this.emit(signal);
    const items = "inbox" in values && Inbox.safeParse(values.inbox).data;
    if (items) this.emit({ type: "queue", sessionId, items });
  }

  #onEvent(item: HostEvent): void {
    switch (item.event) {
      case "api-session/added":
        this.emit({ type: "added", session: item.args[0] });
        this.fetchMissingProjections([item.args[0]]);
        return this.#track(item.args[0]);
      case "api-session/removed":
        this.jobs?.unwatch(item.args[0]);
        return this.emit({ type: "removed", sessionId: item.args[0] });
      case "api-session/status":
        return this.#onStatus(item.args[0], item.args[1]);
      case "api-session/error":
        return this.#follows.failure(item.args[0], item.args[1]);
      case "goal/activation-changed":
        return this.emit({ type: "goal-activation", sessionId: item.args[0].sessionId, ...item.args[0].goal });
      case "schedule/changed":
        return this.emit({ type: "schedules" });
      case "other":
        return commandListsChangedBy(item.name, item.args[0]).forEach((signal) => this.emit(signal));
      case "cancel":
        this.#openAsks.delete(item.eventId);
        return this.emit({ type: "settled", eventId: item.eventId });
      default: {
        const { eventId, agentId: sessionId } = item;
        this.#openAsks.add(eventId);
        const ask = item.event === "approval/request"
          ? { event: item.event, ...item.request }
          : { event: item.event, ...item.request };
        return this.emit({ type: "ask", ask: { ...ask, eventId, sessionId } });
      }
    }
  }

  #track(session: HostSession): void {
    this.#addresses.add(session);
    if (session.running) this.#onStatus(session.sessionId, true);
  }

  /** Only a turn can start a job. */
  #onStatus(sessionId: string, running: boolean): void {
    if (running) this.jobs?.watch(sessionId);
    this.#follows.status(sessionId, running);
  }

  /** Before 0.1.7, the only way to learn this without loading the session is to ask for a page past the log's end. */
  async #lastSeqOf(sessionId: string): Promise<number> {
    try {
      return await this.readProjections(sessionId);
    } catch (error) {
      if (!isHostError(error, "unsupported")) throw error;
    }
    const error = await this.#recordsThrough(sessionId, Number.MAX_SAFE_INTEGER, 1).catch((error) => error);
    const lastSeq = /past cursor (-?\d+)/.exec(error.message)?.[1];
    if (lastSeq === undefined) throw error instanceof Error ? error : new HostError("uncertain", "The log has no end");
    return Number(lastSeq);
  }

  async #snapshot(sessionId: string, maxMessages: number): Promise<Snapshot> {
    const item = await this.#addresses.read(
      sessionId,
      (address) =>
        this.#mux.first("session/follow", { request: { address, maxMessages } }, { timeoutMs: PAGE_TIMEOUT_MS }),
    );
    const snapshot = expect(Snapshot, item, "session/follow");
    this.#cursors.set(sessionId, snapshot.cursor);
    if (snapshot.projections) this.emit({ type: "projection", sessionId, projections: snapshot.projections });
    return snapshot;
  }

  async #olderRecords(sessionId: string, beforeSeq: number, maxMessages: number): Promise<Records> {
    let throughSeq = beforeSeq - 1;
    if (throughSeq > (this.#cursors.get(sessionId) ?? -1)) {
      throughSeq = Math.min(throughSeq, (await this.#snapshot(sessionId, 1)).cursor);
    }
    return this.#recordsThrough(sessionId, throughSeq, maxMessages);
  }

  #recordsThrough(sessionId: string, throughSeq: number, maxMessages: number): Promise<Records> {
    const options = { returns: Records, timeoutMs: PAGE_TIMEOUT_MS };
    return this.#addresses.read(sessionId, (address) => {
      return byEitherName("session/page", (name) => this.request(name, { address, throughSeq, maxMessages }, options));
    });
  }
}

function workspaceSignal(update: z.infer<typeof WorkspaceUpdate>): HostSignal {
  if (update.type === "upsert") return { ...update, type: "workspace-upsert" };
  return update.type === "remove" ? { ...update, type: "workspace-remove" } : update;
}

/** 0.2.2 has renamed `session/page`, and keeps the old name only for now. */
function byEitherName<T>(endpoint: string, call: (name: string) => Promise<T>): Promise<T> {
  const isRenamed = (error: unknown) => endpoint === "session/page" && isHostError(error, "unsupported");
  return call(endpoint).catch((error) => isRenamed(error) ? call("session/events") : Promise.reject(error));
}
