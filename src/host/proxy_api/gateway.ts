// Protocol v1 passes a phone's calls straight to DSH's Remote API, which DSH 0.1.0 and 0.1.1 do not have. This emulates
// those endpoints on the older Proxy API.
import * as z from "zod";
import type { Cancel } from "../../runtime/clock.ts";
import { LIST_TIMEOUT_MS, PROMPT_TIMEOUT_MS } from "../base_adapter.ts";
import { broken, HostError } from "../errors.ts";
import { flatEvent, type WireEvent } from "../events.ts";
import type { HostSignal, StreamReader } from "../host.ts";
import type { CallOptions, Rpc } from "../rpc.ts";
import { ModelSelection, Projections } from "../schemas.ts";
import { readHistory } from "./history.ts";

/** Later releases log no chunks. A header holds the whole system prompt, which no phone shows. */
const OMITTED_EVENTS = new Set(["assistant/chunk", "request/header"]);
/** Agent presets that were renamed: from the name in later releases to the name in this one. */
const PRESETS = new Map([["ptc", "code"]]);
const NO_PROJECTIONS = { asOfSeq: -1, values: {} };

const Address = z.union([
  z.object({ sessionId: z.string() }).transform(({ sessionId }) => sessionId),
  z.object({ childSessionId: z.string() }).transform(({ childSessionId }) => childSessionId),
]);
const Paging = z.object({
  address: Address,
  maxMessages: z.number().optional(),
  throughSeq: z.number().optional(),
  beforeSeq: z.number().optional(),
  assistantStream: z.boolean().optional(),
});
const Request = z.looseObject({ sessionId: z.string().default(""), agentPreset: z.string().optional() });
const Prompt = z.looseObject({ requestId: z.string(), content: z.array(z.looseObject({ type: z.string() })) });

const ListedSession = z.looseObject({
  sessionId: z.string(),
  running: z.boolean(),
  origin: z.string().optional(),
  agentPreset: z.string().optional(),
  projections: Projections.default(NO_PROJECTIONS),
});
const Models = z.looseObject({ groups: z.array(z.looseObject({ id: z.string() })) });

export class Gateway {
  /**
   * The selected model, by session. It is remembered because this DSH tells a session's model only when asked, and
   * asking loads the session.
   */
  readonly selections = new Map<string, ModelSelection>();
  readonly #rpc: Rpc;
  readonly #followers = new Set<{ sessionId: string; accept(signal: HostSignal): void; end: StreamReader["end"] }>();

  constructor(rpc: Rpc, ended: AbortSignal) {
    this.#rpc = rpc;
    ended.addEventListener("abort", () => {
      for (const { end } of this.#followers) end(broken());
    });
  }

  accept(signal: HostSignal): void {
    if (!("sessionId" in signal)) return;
    for (const follower of this.#followers) if (follower.sessionId === signal.sessionId) follower.accept(signal);
  }

  async invoke(endpoint: string, { request }: Record<string, unknown>, signal: AbortSignal): Promise<unknown> {
    const call = (method: string, payload: object, options?: Partial<CallOptions<unknown>>) =>
      this.#rpc.call(method, payload, { returns: z.unknown(), signal, ...options });
    switch (endpoint) {
      case "session/list":
        return { items: (await this.#listSessions(signal)).map((session) => this.#inCurrentShape(session)) };
      case "session/page": {
        const { address: sessionId, maxMessages, throughSeq = Infinity, beforeSeq = Infinity } = Paging.parse(request);
        const end = Math.min(throughSeq + 1, beforeSeq);
        const { events, hasMore } = await readHistory(this.#rpc, {
          sessionId,
          maxMessages,
          ...end < Infinity && { beforeSeq: end },
        }, signal);
        return { records: events.flatMap(recordsOf), hasMore };
      }
      case "session/prompt": {
        const { requestId: rpcId, ...prompt } = Prompt.parse(request);
        if (prompt.content.length === 0) throw new HostError("invalid", "The prompt is empty");
        if (prompt.content.some(({ type }) => type === "file")) {
          throw new HostError("unsupported", "This DSH takes no files");
        }
        return await call("session.prompt", prompt, { rpcId, timeoutMs: PROMPT_TIMEOUT_MS });
      }
      case "session/create": {
        const { sessionId, agentPreset, ...place } = Request.parse(request);
        const preset = agentPreset && { agentPreset: PRESETS.get(agentPreset) ?? agentPreset };
        return await call("session.create", { ...place, ...sessionId && { sessionId }, ...preset });
      }
      case "session/selectModel": {
        const choice = Request.parse(request);
        const returns = z.object({ selected: ModelSelection });
        const result = await this.#rpc.call("session.selectModel", choice, { returns, signal });
        this.selections.set(choice.sessionId, result.selected);
        return result;
      }
      case "session/modelCatalog": {
        const [selection, models] = await Promise.all([
          this.#rpc.call("host.describe", {}, { returns: ModelSelection, signal }),
          this.#rpc.call("llm.models", {}, { returns: Models, signal }),
        ]);
        return { default: selection, routableProviders: models.groups.map(({ id }) => id), ...models };
      }
      case "workspace/archiveSession": {
        const { sessionId, stopActivity } = Request.parse(request);
        // This DSH would hide the session and let its turn run on.
        if ((await this.#listSessions(signal)).some((session) => session.sessionId === sessionId && session.running)) {
          if (stopActivity !== true) throw new HostError("busy", "The session is running", "workspace/session-active");
          await call("session.cancel", { sessionId });
        }
        return await call("workspace.archiveSession", { sessionId });
      }
      default:
        throw new HostError("unsupported", `This DSH has no ${endpoint}`);
    }
  }

  /**
   * Emulates `session/follow`. Live events are buffered while the log is read for the snapshot, and those that the
   * snapshot already holds are dropped.
   */
  follow(request: object, reader: StreamReader): Cancel {
    const { address: sessionId, maxMessages, assistantStream } = Paging.parse(request);
    const cancelled = new AbortController();
    const early: HostSignal[] = [];
    const cancel = () => {
      this.#followers.delete(follower);
      cancelled.abort();
    };
    const follower = {
      sessionId,
      accept: (signal: HostSignal) => void early.push(signal),
      end(error: HostError) {
        if (!cancelled.signal.aborted) reader.end(error);
        cancel();
      },
    };
    this.#followers.add(follower);
    Promise.all([
      readHistory(this.#rpc, { sessionId, maxMessages }, cancelled.signal),
      this.#rpc.call("session.models", { sessionId }, { returns: z.object({ current: ModelSelection }) })
        .then(({ current }) => this.selections.set(sessionId, current), () => {}),
    ]).then(([{ events, hasMore, projections = NO_PROJECTIONS }]) => {
      if (cancelled.signal.aborted) return;
      const cursor = events.at(-1)?.seq ?? -1;
      const records = events.flatMap(recordsOf);
      const values = { ...projections.values, ...this.#selectionOf(sessionId) };
      reader.item({
        type: "snapshot",
        header: { id: sessionId },
        cursor,
        records,
        hasMore,
        projections: { ...projections, values },
      });
      follower.accept = (signal) => {
        if (cancelled.signal.aborted) return;
        if (signal.type === "assistant-stream" && assistantStream) {
          reader.item({ type: signal.type, frame: signal.frame });
        }
        const event = signal.type === "event" && signal.event.wire;
        if (event && event.seq > cursor) recordsOf(event).forEach((record) => reader.item(record));
      };
      for (const signal of early.splice(0)) if (signal.type === "event") follower.accept(signal);
    }).catch(follower.end);
    return cancel;
  }

  async #listSessions(signal: AbortSignal) {
    const options = { returns: z.object({ items: z.array(ListedSession) }), timeoutMs: LIST_TIMEOUT_MS, signal };
    return (await this.#rpc.call("session.list", {}, options)).items;
  }

  /**
   * After a restart DSH may list a session without projections. The app recognises a subagent only by its `subagent`
   * projection, so that one is filled in.
   */
  #inCurrentShape({ agentPreset, projections, ...session }: z.infer<typeof ListedSession>): object {
    const values = {
      ...session.origin === "subagent" && { subagent: { mode: "unknown" } },
      agentPreset: [...PRESETS].find(([, own]) => own === agentPreset)?.[0] ?? agentPreset,
      ...projections.values,
      ...this.#selectionOf(session.sessionId),
    };
    return { ...session, agentAvailable: true, projections: { ...projections, values } };
  }

  #selectionOf(sessionId: string): object {
    const next = this.selections.get(sessionId);
    return next ? { modelSelection: { next, lastUsed: null } } : {};
  }
}

function recordsOf(event: WireEvent): object[] {
  return OMITTED_EVENTS.has(event.type) ? [] : [{ type: "event", event: flatEvent(event) }];
}
