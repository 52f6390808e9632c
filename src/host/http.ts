// HTTP requests to DSH. They use node:http because fetch does not tell a refused connection (nothing was sent) from a
// broken one (the call may have run). Neither they nor DSH's WebSockets ever go through a proxy.
import { Buffer } from "node:buffer";
import { type IncomingHttpHeaders, type IncomingMessage, request } from "node:http";
import { SECOND } from "../runtime/clock.ts";
import "../runtime/workarounds/env_proxy.ts";
import { broken, HostError, timedOut } from "./errors.ts";

/** The apps give up after 12 s. Timing out sooner lets the bridge tell them the cause. */
const DEFAULT_TIMEOUT_MS = 10 * SECOND;

interface SendOptions {
  /** Sent as JSON. Without it the request is a GET. */
  body?: object;
  cookie?: string | undefined;
  timeoutMs?: number | undefined;
  signal?: AbortSignal;
}

interface HttpReply {
  status: number | undefined;
  headers: IncomingHttpHeaders;
  text: string;
}

/** Follows no redirect. Its errors name only the origin, since `url` may hold a token. */
export async function send(url: string, options: SendOptions = {}): Promise<HttpReply> {
  const { status, headers, body } = await open(url, options);
  return { status, headers, text: Buffer.concat(await Array.fromAsync(body)).toString() };
}

/** Like `send`, but returns the body as a stream. The timeout covers the reading of the body too. */
export async function open(url: string, { body, cookie, timeoutMs, signal }: SendOptions) {
  const timeout = AbortSignal.timeout(timeoutMs ?? DEFAULT_TIMEOUT_MS);
  const init = {
    method: body ? "POST" : "GET",
    headers: { ...body && { "content-type": "application/json" }, ...cookie && { cookie } },
    // Each call has its own connection. If DSH closed a kept-alive one just as it was reused, we could not tell whether
    // a prompt had arrived.
    agent: false,
    signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
  };
  function fail(error: unknown): never {
    if ((error as { code?: string }).code === "ECONNREFUSED") {
      throw new HostError("unreachable", `DSH is not running at ${new URL(url).origin}`);
    }
    throw timeout.aborted ? timedOut() : broken();
  }
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request(url, init, resolve).on("error", reject).end(body && JSON.stringify(body));
  }).catch(fail);
  async function* read(): AsyncGenerator<Uint8Array> {
    try {
      yield* response;
    } catch (error) {
      fail(error);
    }
  }
  return { status: response.statusCode, headers: response.headers, body: read() };
}
