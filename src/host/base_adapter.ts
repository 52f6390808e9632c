import * as z from "zod";
import { type Cancel, type Clock, MINUTE, SECOND } from "../runtime/clock.ts";
import { messageOf } from "../runtime/text.ts";
import type { Commands } from "./commands.ts";
import { HostError, isHostError } from "./errors.ts";
import type { Host, HostSignal, Page, PageRequest } from "./host.ts";
import type { CallOptions } from "./rpc.ts";
import { DirectoryListing, type HostSession, ModelSelection, Skill, Workspace } from "./schemas.ts";

/** Only asking shows that DSH has hung. */
const PROBE_EVERY_MS = 15 * SECOND;
/** Each one makes DSH read a whole log. Older rows are completed when they are opened. */
const MAX_LOOKUPS = 200;

export const PROMPT_TIMEOUT_MS = 45 * SECOND;
export const PAGE_TIMEOUT_MS = 18 * SECOND;
export const LIST_TIMEOUT_MS = 2 * MINUTE;

const Image = z.object({ attachment: z.object({ mediaType: z.string() }), data: z.string() });

type Call = "create" | "rename" | "prompt" | "updateQueue" | "fork" | "attachment" | "selectModel";
export type Request<M extends Call> = Parameters<Host[M]>[0];

/** What the adapters share: the life of a connection, and the calls that differ between the APIs in name only. */
export abstract class BaseAdapter {
  abstract readonly commands: Commands;
  readonly closed: Promise<string>;
  /** Aborts, with the cause, when the connection is over. */
  protected readonly over: AbortSignal;
  protected readonly clock: Clock;
  readonly #life = new AbortController();
  /** Signals that arise before anyone watches. */
  readonly #early: HostSignal[] = [];
  #listener: (signal: HostSignal) => void = (signal) => this.#early.push(signal);

  /** Aborting `signal` ends the connection, or the attempt to make it. */
  constructor(clock: Clock, signal: AbortSignal) {
    // Every part ends by listening for the abort, and would never hear one that has already happened.
    signal.throwIfAborted();
    this.clock = clock;
    this.over = AbortSignal.any([signal, this.#life.signal]);
    this.closed = new Promise((resolve) =>
      this.over.addEventListener("abort", () => resolve(String(this.over.reason)))
    );
  }

  /** `endpoint` is the Remote API's name for the call. */
  protected abstract request<T>(endpoint: string, request: object, options: CallOptions<T>): Promise<T>;
  /** Makes DSH signal a session's projections, without waking the session. */
  protected abstract readProjections(sessionId: string): Promise<unknown>;
  abstract page(request: PageRequest): Promise<Page>;

  /** What `listener` throws on the first signals goes to the caller. A later fault ends the connection. */
  watch(listener: (signal: HostSignal) => void): void {
    this.#listener = listener;
    for (const signal of this.#early.splice(0)) listener(signal);
  }

  close(cause = "the bridge closed it"): void {
    this.#life.abort(cause);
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
    const facts = { parentSessionId: request.sessionId, updatedAt: this.clock.now(), running: false, blank: false };
    this.emit({ type: "added", session: { sessionId, ...facts } });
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
      // DSH says the same of an idle session that it has not loaded yet. Only one that does not exist has no log.
      await this.page({ ...request, beforeSeq: 0, maxMessages: 1 });
    }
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
    if (!this.over.aborted) this.guard(() => this.#listener(signal));
  }

  /** After a fault the picture may be wrong. Connecting again rebuilds it, and tells the phones to resync. */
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
      if (this.over.aborted) return;
      cancel = this.clock.after(PROBE_EVERY_MS, () => probe().then(schedule, (error) => this.close(messageOf(error))));
    };
    this.over.addEventListener("abort", () => cancel());
    schedule();
  }

  /** A row may lack its title after a restart or a fork, and from 0.2.2 it always lacks its todos and usage. */
  protected async completeRows(sessions: HostSession[]): Promise<void> {
    const isComplete = ({ projections }: HostSession) => projections?.values.title && projections.values.sessionStats;
    const wanted = sessions.filter((row) => !row.blank && row.origin !== "subagent" && !isComplete(row));
    for (const { sessionId } of wanted.sort((a, b) => b.updatedAt - a.updatedAt).slice(0, MAX_LOOKUPS)) {
      const error = await this.readProjections(sessionId).then(() => {}, (error) => error);
      if (this.over.aborted || isHostError(error, "unsupported")) return;
    }
  }

  /** For a call to which older releases say "not found" until they have loaded the session. */
  #requestLoaded<T, R extends { sessionId: string }>(endpoint: string, request: R, returns: z.ZodType<T>): Promise<T> {
    const call = () => this.request(endpoint, request, { returns });
    return call().catch((error) =>
      isHostError(error, "not-found") ? this.commands.list(request.sessionId).then(call) : Promise.reject(error)
    );
  }
}
