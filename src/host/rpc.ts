// Unary calls. Both of DSH's APIs use this envelope.
import { z } from "zod";
import { parseJson } from "../runtime/bytes.ts";
import { HostError, type HostErrorKind } from "./host.ts";
import { send } from "./http.ts";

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
}

export interface RpcOptions {
  origin: string;
  /** By DSH's error code. Any other code leaves it open whether the call took effect. */
  errorKinds: ReadonlyMap<string, HostErrorKind>;
  /** Calls in flight fail as soon as it aborts. */
  closed: AbortSignal;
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

  async post<T>(path: string, body: object, { returns, timeoutMs, signal }: CallOptions<T>): Promise<T> {
    const { origin, closed, login } = this.#options;
    const { status, text } = await send(`${origin}/api/${path}`, {
      body,
      cookie: login?.cookie(),
      timeoutMs,
      signal: signal ? AbortSignal.any([closed, signal]) : closed,
    });
    if (status === 200) return expect(returns, parseJson(text), path);
    if (status === 401) login?.onRefused();
    if (status === 401 || status === 403) throw new HostError("unreachable", "DSH refuses the bridge's login");
    if (status === 404) throw new HostError("unsupported", `This DSH has no ${path}`);
    throw new HostError("uncertain", `DSH answered ${path} with HTTP ${status}`);
  }

  errorOf({ code, message }: z.infer<typeof Failure>): HostError {
    return new HostError(this.#options.errorKinds.get(code) ?? "uncertain", message, code);
  }
}

export function expect<T>(schema: z.ZodType<T>, value: unknown, method: string): T {
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw new HostError("uncertain", `The reply to ${method} is not what DSH sends`);
  return parsed.data;
}
