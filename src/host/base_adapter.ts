// The base class of the two `Host` adapters, one for each of DSH's APIs. It holds what they share: the lifetime of a
// connection, the delivery of signals, and the calls that differ between the APIs in name only.
import * as z from "zod";
import { type Cancel, type Clock, MINUTE, SECOND } from "../runtime/clock.ts";
import { messageOf } from "../runtime/text.ts";
import type { Commands } from "./commands.ts";
import { HostError, isHostError } from "./errors.ts";
import { changeGoal, type GoalChange } from "./goals.ts";
import type { Host, HostSignal, Page, PageRequest } from "./host.ts";
import { findFiles } from "./references.ts";
import { type CallOptions, expect, type Rpc } from "./rpc.ts";
import { DirectoryListing, type HostSession, ModelCatalog, ModelSelection, Skill, Workspace } from "./schemas.ts";

/** A DSH that hangs keeps its sockets open, so the bridge has to probe it to notice. */
const PROBE_EVERY_MS = 15 * SECOND;
/**
 * How many sessions have their missing projections fetched, newest first. Each lookup makes DSH read a whole log, so
 * older sessions get theirs only when they are opened.
 */
const MAX_LOOKUPS = 200;

export const PROMPT_TIMEOUT_MS = 45 * SECOND;
export const PAGE_TIMEOUT_MS = 18 * SECOND;
export const LIST_TIMEOUT_MS = 2 * MINUTE;

const Image = z.object({ attachment: z.object({ mediaType: z.string() }), data: z.string() });

type Call = "create" | "rename" | "prompt" | "updateQueue" | "fork" | "attachment" | "selectModel" | "promptSubagent";
export type Request<M extends Call> = Parameters<Host[M]>[0];

export abstract class BaseAdapter {
  abstract readonly commands: Commands;
  readonly closed: Promise<string>;
  /** Aborts, with the cause, when the connection ends. */
  protected readonly ended: AbortSignal;
  protected readonly clock: Clock;
  protected abstract readonly rpc: Rpc;
  readonly #endController = new AbortController();
  /** Signals that arise before anyone watches. */
  readonly #earlySignals: HostSignal[] = [];
  #listener: (signal: HostSignal) => void = (signal) => this.#earlySignals.push(signal);

  /** Aborting `signal` ends the connection, or the attempt to make it. */
  constructor(clock: Clock, signal: AbortSignal) {
    // Each part of an adapter cleans up in an abort listener, which would never run for a signal that is already
    // aborted.
    signal.throwIfAborted();
    this.clock = clock;
    this.ended = AbortSignal.any([signal, this.#endController.signal]);
    this.closed = new Promise((resolve) =>
      this.ended.addEventListener("abort", () => resolve(String(this.ended.reason)))
    );
  }

  /** `endpoint` is the Remote API's name for the call. */
  protected abstract request<T>(endpoint: string, request: object, options: CallOptions<T>): Promise<T>;
  /** Fetches a session's projections and emits them as a signal, without making DSH load the session. */
  protected abstract readProjections(sessionId: string): Promise<unknown>;
  abstract page(request: PageRequest): Promise<Page>;
  abstract invoke(endpoint: string, args: Record<string, unknown>): Promise<unknown>;

  /**
   * If `listener` throws on a signal that was buffered before this call, the error goes to the caller. If it throws on
   * a later signal, the connection ends.
   */
  watch(listener: (signal: HostSignal) => void): void {
    this.#listener = listener;
    for (const signal of this.#earlySignals.splice(0)) listener(signal);
  }

  close(cause = "the bridge closed it"): void {
    this.#endController.abort(cause);
  }

  async create(request: Request<"create">) {
    const returns = z.object({ sessionId: z.string() });
    const { sessionId } = await this.request("session/create", request, { returns });
    const updatedAt = this.clock.now();
    this.emit({ type: "added", session: { ...request, sessionId, updatedAt, running: false, blank: true } });
    return { sessionId };
  }

  async rename(request: Request<"rename">) {
    const returns = z.object({ title: z.string(), seq: z.int() });
    const { title, seq } = await this.request("session/rename", request, { returns });
    this.emit({ type: "projection", sessionId: request.sessionId, projections: { asOfSeq: seq, values: { title } } });
    return { title };
  }

  async updateQueue({ action: kind, ...item }: Request<"updateQueue">) {
    try {
      await this.#requestLoaded("session/updateQueue", { ...item, action: { kind } }, z.unknown());
      return true;
    } catch (error) {
      if (error instanceof HostError && error.code?.endsWith("steer-unavailable")) return false;
      throw error;
    }
  }

  async fork(request: Request<"fork">) {
    const options = { returns: z.object({ sessionId: z.string() }), timeoutMs: PAGE_TIMEOUT_MS };
    const { sessionId } = await this.request("session/fork", request, options);
    const fields = { parentSessionId: request.sessionId, updatedAt: this.clock.now(), running: false, blank: false };
    this.emit({ type: "added", session: { sessionId, ...fields } });
    return sessionId;
  }

  async skills(request: { sessionId: string }) {
    return (await this.#requestLoaded("skills/list", request, z.object({ skills: z.array(Skill) }))).skills;
  }

  async cancel(request: { sessionId: string }) {
    try {
      await this.request("session/cancel", request, { returns: z.unknown() });
    } catch (error) {
      if (!isHostError(error, "not-found")) throw error;
      // DSH also says "not found" of an idle session that it has not loaded yet. Reading the log tells the two cases
      // apart: it fails only if the session does not exist.
      await this.page({ ...request, beforeSeq: 0, maxMessages: 1 });
    }
  }

  async promptSubagent(request: Request<"promptSubagent">) {
    // DSH refuses unless it has loaded the parent. If that cannot be done, its refusal says why.
    await this.commands.list(request.parentSessionId).catch(() => {});
    // Each release reads the fields that it knows, and drops the others.
    const fields = { ...request, mode: "continuable", delivery: "queue" };
    const options = { returns: z.unknown(), rpcId: request.requestId, timeoutMs: PROMPT_TIMEOUT_MS };
    await this.request("subagents/prompt", fields, options);
  }

  changeGoal(sessionId: string, change: GoalChange) {
    return changeGoal(this.rpc, sessionId, change);
  }

  findFiles({ sessionId, query }: { sessionId: string; query: string }) {
    return findFiles(this.rpc, sessionId, query);
  }

  async modelCatalog() {
    return expect(ModelCatalog, await this.invoke("session/modelCatalog", {}), "session/modelCatalog");
  }

  async attachment(request: Request<"attachment">) {
    const options = { returns: Image, timeoutMs: 25 * SECOND };
    const { attachment, data } = await this.request("session/attachment", request, options);
    return { mediaType: attachment.mediaType, data };
  }

  async selectModel(request: Request<"selectModel">) {
    const returns = z.object({ selected: ModelSelection });
    return (await this.request("session/selectModel", request, { returns })).selected;
  }

  async createWorkspace(request: { path: string }) {
    const returns = z.object({ workspace: Workspace, created: z.boolean() });
    const result = await this.request("workspace/create", request, { returns });
    if (result.created) this.emit({ type: "workspace-upsert", workspace: result.workspace });
    return result;
  }

  listDirectory(request: { path?: string | undefined }) {
    return this.request("directoryPicker/list", request, { returns: DirectoryListing });
  }

  pickDirectory(signal: AbortSignal) {
    const returns = z.union([
      z.string().nullable(),
      z.object({ path: z.string().nullable() }).transform(({ path }) => path),
    ]);
    return this.request("directoryPicker/pick", {}, { returns, signal, timeoutMs: 5 * MINUTE });
  }

  protected emit(signal: HostSignal): void {
    if (!this.ended.aborted) this.guard(() => this.#listener(signal));
  }

  /**
   * If handling a frame throws, the state of the sessions may be wrong. So the connection is closed: the next one
   * rebuilds the state, and tells the phones to resync.
   */
  protected guard(handleFrame: () => void): void {
    try {
      handleFrame();
    } catch (error) {
      this.close(`the bridge failed on one of its events: ${messageOf(error)}`);
    }
  }

  protected keepProbing(probe: () => Promise<unknown>): void {
    let cancel: Cancel;
    const schedule = () => {
      if (this.ended.aborted) return;
      cancel = this.clock.after(PROBE_EVERY_MS, () => probe().then(schedule, (error) => this.close(messageOf(error))));
    };
    this.ended.addEventListener("abort", () => cancel());
    schedule();
  }

  /**
   * In DSH's list a session may lack its title after a restart or a fork, and from 0.2.2 it always lacks its todos and
   * usage. This fetches them, one session at a time.
   */
  protected async fetchMissingProjections(sessions: HostSession[]): Promise<void> {
    const isComplete = ({ projections }: HostSession) => projections?.values.title && projections.values.sessionStats;
    const wanted = sessions.filter((session) =>
      !session.blank && session.origin !== "subagent" && !isComplete(session)
    );
    for (const { sessionId } of wanted.sort((a, b) => b.updatedAt - a.updatedAt).slice(0, MAX_LOOKUPS)) {
      const error = await this.readProjections(sessionId).then(() => {}, (error) => error);
      if (this.ended.aborted || isHostError(error, "unsupported")) return;
    }
  }

  /**
   * Older releases answer some calls with "not found" until they have loaded the session. Listing the session's
   * commands loads it, and the call is then made again.
   */
  #requestLoaded<T, R extends { sessionId: string }>(endpoint: string, request: R, returns: z.ZodType<T>): Promise<T> {
    const call = () => this.request(endpoint, request, { returns });
    return call().catch((error) =>
      isHostError(error, "not-found") ? this.commands.list(request.sessionId).then(call) : Promise.reject(error)
    );
  }
}
