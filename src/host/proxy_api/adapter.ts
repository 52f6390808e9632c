// The `Host` adapter for DSH 0.1.0 and 0.1.1. Their API, the Proxy API, has HTTP calls, two sockets that carry the
// events of all sessions, and no login.
import { once } from "node:events";
// @ts-types="@types/ws"
import { WebSocket } from "ws";
import * as z from "zod";
import { parseJson } from "../../runtime/bytes.ts";
import { type Clock, SECOND, within } from "../../runtime/clock.ts";
import { BaseAdapter, LIST_TIMEOUT_MS, PAGE_TIMEOUT_MS, PROMPT_TIMEOUT_MS, type Request } from "../base_adapter.ts";
import { Commands } from "../commands.ts";
import { alreadySettled, HostError, type HostErrorKind } from "../errors.ts";
import { currentEvent } from "../events.ts";
import {
  ALL_CAPABILITIES,
  type AskResult,
  type Host,
  type HostSignal,
  type PageRequest,
  type StreamReader,
  type SubagentAddress,
} from "../host.ts";
import { endsInChunks, withUnfinishedReplies } from "../reply_chunks.ts";
import { type CallOptions, Rpc } from "../rpc.ts";
import {
  AgentPresets,
  Archived,
  HostSession,
  type ModelSelection,
  type SessionEvent,
  SessionModels,
  Workspace,
} from "../schemas.ts";
import { messagesInExport } from "./exported_log.ts";
import { Frame } from "./frames.ts";
import { Gateway } from "./gateway.ts";
import { readHistory } from "./history.ts";
import { Translator } from "./translator.ts";

const ERROR_KINDS = new Map<string, HostErrorKind>([
  ["session-not-found", "not-found"],
  ["workspace-not-found", "not-found"],
  ["directory-unreadable", "not-found"],
  ["queue-item-not-found", "not-found"],
  ["bad-request", "invalid"],
  ["fork-unavailable", "invalid"],
  ["attachment-error", "invalid"],
  ["model-unavailable", "invalid"],
  ["title-invalid", "invalid"],
  ["workspace-invalid-path", "invalid"],
  ["agent-preset-not-found", "invalid"],
  ["agent-preset-invalid", "invalid"],
  ["subagent-not-found", "not-found"],
  ["subagent-not-resumable", "invalid"],
  ["subagent-unauthorized", "invalid"],
  ["subagent-parent-unavailable", "busy"],
  ["agent-busy", "busy"],
  ["directory-picker-unavailable", "unsupported"],
]);

/** This API's names for the Remote API's calls. A call that is not listed has a dot in place of the slash. */
const METHODS = new Map([
  ["directoryPicker/list", "host.listDirectory"],
  ["directoryPicker/pick", "host.pickDirectory"],
  ["skills/list", "skill.list"],
  ["subagents/prompt", "subagent.prompt"],
]);

const SOCKET_WAIT_MS = 10 * SECOND;

const Description = z.object({ home: z.string() });
const SessionList = z.object({ items: z.array(HostSession) });
const WorkspaceList = Archived.extend({ items: z.array(Workspace) });
const Receipt = z.object({ accepted: z.boolean(), reason: z.string().optional() });

export class ProxyApiHost extends BaseAdapter implements Host {
  readonly api = "Proxy API";
  readonly capabilities = {
    ...ALL_CAPABILITIES,
    sessionRestore: false,
    jobControl: false,
    schedules: false,
    schedulesHost: false,
    turnChanges: false,
  };
  readonly logsResources = false;
  readonly commands: Commands;
  home = "";
  readonly #origin: string;
  protected readonly rpc: Rpc;
  readonly #translator: Translator;
  readonly #gateway: Gateway;
  #open: ReadonlySet<string> = new Set();
  /** Frames that arrive before the baseline is known. */
  #earlyFrames: Frame[] | undefined = [];

  constructor(origin: string, clock: Clock, signal: AbortSignal) {
    super(clock, signal);
    this.#origin = origin;
    this.rpc = new Rpc({ origin, errorKinds: ERROR_KINDS, ended: this.ended });
    const projectionsOf = async (sessionId: string) =>
      (await readHistory(this.rpc, { sessionId, maxMessages: 1 })).projections;
    this.commands = new Commands({ rpc: this.rpc, projectionsOf, takesImages: true });
    this.#gateway = new Gateway(this.rpc, this.ended);
    this.#translator = new Translator((signal) => this.emit(signal), clock);
    this.ended.addEventListener("abort", () => this.#translator.stop());
  }

  async open(): Promise<void> {
    const describe = () => this.rpc.call("host.describe", {}, { returns: Description });
    this.home = (await describe()).home;
    // DSH does not replay events, so the sockets are opened first, to catch what changes while the lists are read.
    const sockets = await Promise.all(["mux", "host"].map((name) => this.#listen(name)));
    const [{ items: sessions }, { items: workspaces, archivedSessionIds }] = await Promise.all([
      this.rpc.call("session.list", {}, { returns: SessionList, timeoutMs: LIST_TIMEOUT_MS }),
      this.rpc.call("workspace.list", {}, { returns: WorkspaceList, timeoutMs: LIST_TIMEOUT_MS }),
    ]);
    const logs = new Map<string, SessionEvent[]>();
    for (const { sessionId } of sessions.filter(({ running }) => running)) {
      // Without its log, a reply in progress only lacks its beginning until the final message arrives.
      await this.page({ sessionId, maxMessages: 1 }).then(({ events }) => logs.set(sessionId, events), () => {});
    }
    this.ended.throwIfAborted();
    const frames = this.#earlyFrames ?? [];
    this.#earlyFrames = undefined;
    this.#translator.begin({ type: "baseline", sessions, workspaces, archivedSessionIds }, logs);
    for (const frame of frames) this.#accept(frame);
    this.fetchMissingProjections(sessions);
    // A call has a connection of its own, so its success says nothing about the sockets. They are pinged as well.
    this.keepProbing(() => Promise.all([describe(), ...sockets.map((socket) => this.#ping(socket))]));
  }

  /** One socket already carries the events of every session, so there is nothing to subscribe to. */
  follow(sessionIds: ReadonlySet<string>): void {
    this.#open = sessionIds;
  }

  /** Reading a log never makes this DSH load the session. */
  async page({ withoutLoading: _, ...request }: PageRequest) {
    const history = await readHistory(this.rpc, request);
    const { hasMore, projections } = history;
    if (projections && !this.#earlyFrames) this.emit({ type: "projection", sessionId: request.sessionId, projections });
    const events = withUnfinishedReplies(history.events.map(currentEvent));
    return { events, hasMore, endsInReply: endsInChunks(events) };
  }

  messagesOf(sessionId: string) {
    const path = `session.export?${new URLSearchParams({ sessionId })}`;
    return messagesInExport(this.rpc.download(path, { timeoutMs: PAGE_TIMEOUT_MS }));
  }

  async prompt({ requestId: rpcId, ...request }: Request<"prompt">) {
    await this.rpc.call("session.prompt", request, { returns: z.unknown(), rpcId, timeoutMs: PROMPT_TIMEOUT_MS });
  }

  async interruptSubagent(address: SubagentAddress) {
    await this.rpc.call("subagent.interrupt", { ...address, mode: "continuable" }, { returns: z.unknown() });
  }

  async agentPresets() {
    return (await this.rpc.call("agentPreset.list", {}, { returns: AgentPresets })).presets;
  }

  async models(request: { sessionId: string }) {
    const models = await this.rpc.call("session.models", request, { returns: SessionModels });
    this.#noteModel(request.sessionId, models.current);
    return models;
  }

  async archiveSession(request: { sessionId: string }) {
    await this.rpc.call("workspace.archiveSession", request, { returns: z.unknown() });
    this.#translator.archive([request.sessionId]);
  }

  unarchiveSession() {
    return Promise.reject(new HostError("unsupported", "This DSH cannot restore a session"));
  }

  async answer(eventId: string, answer: AskResult) {
    const address = this.#translator.addressOf(eventId);
    if (!address) throw alreadySettled();
    const value = { ...address, [typeof answer === "string" ? "outcome" : "answer"]: answer };
    const body = { type: "client-response", rpcId: eventId, result: { ok: true, value } };
    const { accepted, reason } = await this.rpc.post("respond", body, { returns: Receipt });
    if (!accepted) throw reason === "not-pending" ? alreadySettled() : new HostError("invalid", "answer rejected");
  }

  override async selectModel(request: Request<"selectModel">) {
    const selected = await super.selectModel(request);
    this.#noteModel(request.sessionId, selected);
    return selected;
  }

  async invoke(endpoint: string, args: Record<string, unknown>, signal = this.ended) {
    const value = await this.#gateway.invoke(endpoint, args, signal);
    if (endpoint === "workspace/archiveSession") this.#translator.archive(Archived.parse(value).archivedSessionIds);
    return value;
  }

  stream(request: object, reader: StreamReader) {
    return this.#gateway.follow(request, reader);
  }

  protected override emit(signal: HostSignal): void {
    this.#gateway.accept(signal);
    super.emit(signal);
  }

  protected request<T>(endpoint: string, request: object, options: CallOptions<T>): Promise<T> {
    return this.rpc.call(METHODS.get(endpoint) ?? endpoint.replace("/", "."), request, options);
  }

  protected readProjections(sessionId: string) {
    return this.page({ sessionId, maxMessages: 1 });
  }

  /** This DSH has no projection for a session's model, so one is made up. Its seq is not the log's. */
  #noteModel(sessionId: string, next: ModelSelection): void {
    this.#gateway.selections.set(sessionId, next);
    this.emit({ type: "projection", sessionId, projections: { asOfSeq: -1, values: { modelSelection: { next } } } });
  }

  async #listen(name: string): Promise<WebSocket> {
    const socket = new WebSocket(`${this.#origin}/api/events.${name}`, { handshakeTimeout: SOCKET_WAIT_MS });
    this.ended.addEventListener("abort", () => socket.terminate());
    socket.on("error", (error) => this.close(error.message)).on(
      "close",
      () => this.close("it closed its event stream"),
    );
    socket.on("message", (data) => {
      const frame = Frame.safeParse(parseJson(String(data))).data;
      if (frame?.payload.type === "stream/error") this.close("its event stream failed");
      else if (frame) this.guard(() => this.#accept(frame));
    });
    await once(socket, "open");
    return socket;
  }

  async #ping(socket: WebSocket): Promise<void> {
    socket.ping();
    const pong = once(socket, "pong", { signal: this.ended });
    if (!await within(this.clock, SOCKET_WAIT_MS, pong)) throw new Error("its event stream fell silent");
  }

  #accept(frame: Frame): void {
    if (this.#earlyFrames) return void this.#earlyFrames.push(frame);
    this.#translator.accept(frame);
    if (frame.payload.type === "host/session-added" && frame.payload.parentSessionId) {
      this.fetchMissingProjections([{ ...frame.payload, updatedAt: 0, running: false }]);
    }
    // DSH saves each choice of a model as the default, and that is the only sign of a choice made on its own page.
    if (frame.payload.type === "host/remote-event" && frame.payload.event === "settings/document-updated") {
      for (const sessionId of this.#open.intersection(this.#gateway.selections)) {
        this.models({ sessionId }).catch(() => {});
      }
    }
  }
}
