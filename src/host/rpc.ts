// Request-and-reply calls to DSH over HTTP, in the JSON envelope that both of its APIs use. Replies are validated, and
// failures become `HostError`s.
import { text as readText } from "node:stream/consumers";
import * as z from "zod";
import { parseJson } from "../runtime/bytes.ts";
import { HostError, type HostErrorKind } from "./errors.ts";
import { open, send } from "./http.ts";

export const Failure = z.object({ code: z.string(), message: z.string() });

const Reply = z.object({
  result: z.discriminatedUnion("ok", [
    z.object({ ok: z.literal(true), value: z.unknown().optional() }),
    z.object({ ok: z.literal(false), error: Failure }),
  ]),
});

export interface CallOptions<T> {
  returns: z.ZodType<T>;
  rpcId?: string;
  timeoutMs?: number;
  signal?: AbortSignal | undefined;
  /** For a reply that is too large to hold: reads its body, and returns the JSON that is left to parse. */
  read?: (body: AsyncIterable<Uint8Array>) => Promise<string>;
}

interface RpcOptions {
  origin: string;
  /** By DSH's error code. Any other code leaves it open whether the call took effect. */
  errorKinds: ReadonlyMap<string, HostErrorKind>;
  /** Calls in flight fail as soon as it aborts. */
  ended: AbortSignal;
  login?: { cookie(): string | undefined; onRefused(): void };
}

export class Rpc {
  readonly #options: RpcOptions;

  constructor(options: RpcOptions) {
    this.#options = options;
  }

  async call<T>(method: string, payload: object, options: CallOptions<T>): Promise<T> {
    const body = { type: "client-request", rpcId: options.rpcId ?? crypto.randomUUID(), method, payload };
    const { result } = await this.post(method, body, { ...options, returns: Reply });
    if (!result.ok) throw this.errorOf(result.error);
    return expect(options.returns, result.value, method);
  }

  async post<T>(path: string, body: object, options: CallOptions<T>): Promise<T> {
    const reply = await open(`${this.#options.origin}/api/${path}`, { body, ...this.#sendOptions(options) });
    const { status } = reply;
    const text = await (status === 200 && options.read || readText)(reply.body);
    if (status === 200) return expect(options.returns, parseJson(text), path);
    throw status === 404 ? new HostError("unsupported", `This DSH has no ${path}`) : this.#failureOf(status, path);
  }

  /** For the few routes that give plain JSON. Undefined if DSH does not have what is asked for. */
  async get<T>(path: string, query: Record<string, string | number>, options: CallOptions<T>): Promise<T | undefined> {
    const search = new URLSearchParams(Object.entries(query).map(([name, value]) => [name, String(value)]));
    const { status, text } = await send(`${this.#options.origin}/api/${path}?${search}`, this.#sendOptions(options));
    if (status === 200) return expect(options.returns, parseJson(text), path);
    if (status !== 404) throw this.#failureOf(status, path);
  }

  /** Streams a file that DSH makes of a session, such as its export. So a 404 means that there is no such session. */
  async *download(path: string, options: Pick<CallOptions<never>, "timeoutMs" | "signal">): AsyncGenerator<Uint8Array> {
    const { status, body } = await open(`${this.#options.origin}/api/${path}`, this.#sendOptions(options));
    if (status === 200) return yield* body;
    await Array.fromAsync(body);
    throw status === 404
      ? new HostError("not-found", "DSH has no such session")
      : this.#failureOf(status, "a download");
  }

  errorOf({ code, message }: z.infer<typeof Failure>): HostError {
    return new HostError(this.#options.errorKinds.get(code) ?? "uncertain", message, code);
  }

  #sendOptions({ timeoutMs, signal }: Pick<CallOptions<never>, "timeoutMs" | "signal">) {
    const { ended, login } = this.#options;
    return { cookie: login?.cookie(), timeoutMs, signal: signal ? AbortSignal.any([ended, signal]) : ended };
  }

  #failureOf(status: number | undefined, what: string): HostError {
    if (status === 401) this.#options.login?.onRefused();
    if (status === 401 || status === 403) return new HostError("unreachable", "DSH refuses the bridge's login");
    return new HostError("uncertain", `DSH answered ${what} with HTTP ${status}`);
  }
}

export function expect<T>(schema: z.ZodType<T>, value: unknown, method: string): T {
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw new HostError("uncertain", `The reply to ${method} is not what DSH sends`);
  return parsed.data;
}
