// Unary calls of the Proxy API. They use node:http because fetch obeys HTTP_PROXY even for loopback,
// and does not tell a refused connection (nothing was sent) from a broken one (it may have run).
import { type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";
import { z } from "zod";
import { parseJson } from "../../runtime/bytes.ts";
import { SECOND } from "../../runtime/clock.ts";
import { HostError, type HostErrorKind } from "../host.ts";

/** Under the 12 s after which the apps give up, so that they get the cause. */
const DEFAULT_TIMEOUT_MS = 10 * SECOND;

/** Any other code, `internal` above all, leaves it open whether the call took effect. */
const ERROR_KINDS = new Map<string, HostErrorKind>([
  ["session-not-found", "not-found"],
  ["workspace-not-found", "not-found"],
  ["directory-unreadable", "not-found"],
  ["bad-request", "invalid"],
  ["attachment-error", "invalid"],
  ["model-unavailable", "invalid"],
  ["title-invalid", "invalid"],
  ["workspace-invalid-path", "invalid"],
  ["agent-busy", "busy"],
  ["directory-picker-unavailable", "unsupported"],
]);

const Reply = z.object({
  result: z.discriminatedUnion("ok", [
    z.object({ ok: z.literal(true), value: z.unknown().optional() }),
    z.object({ ok: z.literal(false), error: z.object({ code: z.string(), message: z.string() }) }),
  ]),
});

const Receipt = z.object({ accepted: z.boolean(), reason: z.string().optional() });

export interface CallOptions<T> {
  returns: z.ZodType<T>;
  rpcId?: string;
  timeoutMs?: number;
  signal?: AbortSignal;
}

export class Rpc {
  readonly #origin: string;
  readonly #closed: AbortSignal;

  /** Calls in flight fail as soon as `closed` aborts. */
  constructor(origin: string, closed: AbortSignal) {
    this.#origin = origin;
    this.#closed = closed;
  }

  async call<T>(method: string, payload: object, options: CallOptions<T>): Promise<T> {
    const body = { type: "client-request", rpcId: options.rpcId ?? crypto.randomUUID(), method, payload };
    const { result } = await this.#post(method, body, { ...options, returns: Reply });
    if (!result.ok) throw new HostError(ERROR_KINDS.get(result.error.code) ?? "uncertain", result.error.message);
    return expect(options.returns, result.value, method);
  }

  /** Answers the approval or question frame that carried `rpcId`. */
  async respond(rpcId: string, value: object): Promise<void> {
    const body = { type: "client-response", rpcId, result: { ok: true, value } };
    const { accepted, reason } = await this.#post("respond", body, { returns: Receipt });
    if (accepted) return;
    throw reason === "not-pending"
      ? new HostError("not-found", "The request is already settled")
      : new HostError("invalid", "answer rejected");
  }

  async #post<T>(path: string, body: object, options: CallOptions<T>): Promise<T> {
    const timeout = AbortSignal.timeout(options.timeoutMs ?? DEFAULT_TIMEOUT_MS);
    const signal = AbortSignal.any([this.#closed, timeout, ...options.signal ? [options.signal] : []]);
    let response: IncomingMessage, reply: string;
    try {
      response = await new Promise((resolve, reject) => {
        // A connection per call: one that DSH closes just as it is reused would make a prompt's fate unknown.
        const init = { method: "POST", headers: { "content-type": "application/json" }, agent: false, signal };
        request(`${this.#origin}/api/${path}`, init, resolve).on("error", reject).end(JSON.stringify(body));
      });
      reply = await text(response);
    } catch (error) {
      if ((error as { code?: string }).code === "ECONNREFUSED") {
        throw new HostError("unreachable", `DSH is not running at ${this.#origin}`);
      }
      throw new HostError("uncertain", timeout.aborted ? "DSH did not answer in time" : "The connection to DSH broke");
    }
    if (response.statusCode !== 200) throw refusal(response.statusCode, path);
    return expect(options.returns, parseJson(reply), path);
  }
}

function refusal(status: number | undefined, method: string): HostError {
  if (status === 401) {
    return new HostError(
      "unreachable",
      "This DSH asks for a login (0.1.2 or later); the bridge speaks 0.1.0 and 0.1.1",
    );
  }
  if (status === 403) return new HostError("unreachable", "DSH only answers at a loopback address such as 127.0.0.1");
  if (status === 404) return new HostError("unsupported", `DSH does not know the call ${method}`);
  return new HostError("uncertain", `DSH answered ${method} with HTTP ${status}`);
}

function expect<T>(schema: z.ZodType<T>, value: unknown, method: string): T {
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw new HostError("uncertain", `The reply to ${method} is not what DSH sends`);
  return parsed.data;
}
