import { z } from "zod";
import { type Clock, MINUTE, SECOND } from "../../runtime/clock.ts";
import { type Host, HostError, type HostSignal, isHostError, type PageRequest } from "../host.ts";
import {
  DirectoryListing,
  type HostSession,
  ModelSelection,
  Projections,
  type SessionEvent,
  SessionModels,
  Workspace,
} from "../shapes.ts";
import { currentEvent, Entry } from "./events.ts";
import type { Frame } from "./frames.ts";
import type { Rpc } from "./rpc.ts";
import { Translator } from "./translator.ts";

/** Each one makes DSH read a whole log. Older sessions get their title when they are opened. */
const MAX_TITLE_LOOKUPS = 200;

const History = z.object({ events: z.array(Entry), hasMore: z.boolean(), projections: Projections.optional() });
const Image = z.object({ attachment: z.object({ mediaType: z.string() }), data: z.string() });

type Request<M extends "create" | "rename" | "prompt" | "attachment" | "selectModel"> = Parameters<Host[M]>[0];

interface Parts {
  rpc: Rpc;
  home: string;
  clock: Clock;
  /** Aborts, with the cause, when the connection is over. */
  closed: AbortSignal;
  end(cause: string): void;
}

/** {@link Host} on the Proxy API of DSH 0.1.0 and 0.1.1. */
export class ProxyApiHost implements Host {
  readonly api = "Proxy API";
  readonly capabilities = { models: true, sessionManagement: true, projectSelection: true };
  readonly home: string;
  readonly closed: Promise<string>;
  readonly #parts: Parts;
  readonly #rpc: Rpc;
  readonly #translator: Translator;
  /** Frames that arrive before the baseline is known, and signals that arise before anyone watches. */
  #earlyFrames: Frame[] | undefined = [];
  #earlySignals: HostSignal[] = [];
  #listener: (signal: HostSignal) => void = (signal) => this.#earlySignals.push(signal);

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#rpc = parts.rpc;
    this.home = parts.home;
    this.#translator = new Translator((signal) => this.#emit(signal), parts.clock);
    this.closed = new Promise((resolve) =>
      parts.closed.addEventListener("abort", () => {
        this.#translator.stop();
        resolve(String(parts.closed.reason));
      })
    );
  }

  accept(frame: Frame): void {
    if (this.#earlyFrames) return void this.#earlyFrames.push(frame);
    this.#translator.accept(frame);
    // A fork starts with its parent's title, and no frame says so.
    if (frame.payload.type === "host/session-added" && frame.payload.parentSessionId) {
      this.#lookUpTitles([frame.payload]);
    }
  }

  begin(baseline: Extract<HostSignal, { type: "baseline" }>, logs: Map<string, SessionEvent[]>): void {
    const frames = this.#earlyFrames ?? [];
    this.#earlyFrames = undefined;
    this.#earlySignals = [];
    this.#translator.begin(baseline, logs);
    for (const frame of frames) this.accept(frame);
    // After a restart DSH can list a session without its projections, and the apps hide a session with no title.
    const untitled = baseline.sessions.filter(({ projections }) => !projections?.values.title);
    this.#lookUpTitles(untitled.sort((a, b) => b.updatedAt - a.updatedAt));
  }

  watch(listener: (signal: HostSignal) => void): void {
    this.#listener = listener;
    for (const signal of this.#earlySignals.splice(0)) listener(signal);
  }

  close(): void {
    this.#parts.end("the bridge closed it");
  }

  async page(request: PageRequest) {
    const options = { returns: History, timeoutMs: 18 * SECOND };
    const { events, hasMore, projections } = await this.#rpc.call("session.history", request, options);
    if (projections) this.#emit({ type: "projection", sessionId: request.sessionId, projections });
    return { events: events.map(currentEvent), hasMore };
  }

  async create(request: Request<"create">) {
    const { sessionId } = await this.#rpc.call("session.create", request, {
      returns: z.object({ sessionId: z.string() }),
    });
    const updatedAt = this.#parts.clock.now();
    this.#emit({ type: "added", session: { ...request, sessionId, updatedAt, running: false, blank: true } });
    return { sessionId };
  }

  async rename(request: Request<"rename">) {
    const returns = z.object({ title: z.string(), seq: z.int() });
    const { title, seq } = await this.#rpc.call("session.rename", request, { returns });
    this.#emit({ type: "projection", sessionId: request.sessionId, projections: { asOfSeq: seq, values: { title } } });
    return { title };
  }

  async prompt({ requestId, ...request }: Request<"prompt">) {
    await this.#rpc.call("session.prompt", request, { returns: z.unknown(), rpcId: requestId, timeoutMs: 45 * SECOND });
  }

  async cancel(request: { sessionId: string }) {
    try {
      await this.#rpc.call("session.cancel", request, { returns: z.unknown() });
    } catch (error) {
      if (!isHostError(error, "not-found")) throw error;
      // DSH says the same of an idle session that it has not loaded yet. Only one that does not exist has no log.
      await this.page({ ...request, beforeSeq: 0, maxMessages: 1 });
    }
  }

  async attachment(request: Request<"attachment">) {
    const options = { returns: Image, timeoutMs: 25 * SECOND };
    const { attachment, data } = await this.#rpc.call("session.attachment", request, options);
    return { mediaType: attachment.mediaType, data };
  }

  models(request: { sessionId: string }) {
    return this.#rpc.call("session.models", request, { returns: SessionModels });
  }

  async selectModel(request: Request<"selectModel">) {
    const returns = z.object({ selected: ModelSelection });
    return (await this.#rpc.call("session.selectModel", request, { returns })).selected;
  }

  async createWorkspace(request: { path: string }) {
    const returns = z.object({ workspace: Workspace, created: z.boolean() });
    const result = await this.#rpc.call("workspace.create", request, { returns });
    if (result.created) this.#emit({ type: "workspace-upsert", workspace: result.workspace });
    return result;
  }

  async archiveSession(request: { sessionId: string }) {
    await this.#rpc.call("workspace.archiveSession", request, { returns: z.unknown() });
    this.#translator.archive([request.sessionId]);
  }

  listDirectory(request: { path?: string | undefined }) {
    return this.#rpc.call("host.listDirectory", request, { returns: DirectoryListing });
  }

  async pickDirectory(signal: AbortSignal) {
    const returns = z.object({ path: z.string().nullable() });
    return (await this.#rpc.call("host.pickDirectory", {}, { returns, signal, timeoutMs: 5 * MINUTE })).path;
  }

  async answer(eventId: string, value: Parameters<Host["answer"]>[1]) {
    const address = this.#translator.addressOf(eventId);
    if (!address) throw new HostError("not-found", "The request is already settled");
    await this.#rpc.respond(eventId, { ...address, [typeof value === "string" ? "outcome" : "answer"]: value });
  }

  #emit(signal: HostSignal): void {
    if (!this.#parts.closed.aborted) this.#listener(signal);
  }

  /** Reading the newest page signals the session's projections. */
  async #lookUpTitles(sessions: Pick<HostSession, "sessionId" | "blank" | "origin">[]): Promise<void> {
    const wanted = sessions.filter(({ blank, origin }) => !blank && origin !== "subagent");
    for (const { sessionId } of wanted.slice(0, MAX_TITLE_LOOKUPS)) {
      if (this.#parts.closed.aborted) return;
      await this.page({ sessionId, maxMessages: 1 }).catch(() => {});
    }
  }
}
