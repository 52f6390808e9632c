// The HTTP client for one push server. It keeps the connection open between requests, and bounds both the wait for a
// reply and the reply's size.
import { Buffer } from "node:buffer";
import { KIB, parseJson } from "../runtime/bytes.ts";
import { type Clock, SECOND } from "../runtime/clock.ts";
import { writeJson } from "../runtime/json.ts";
import { fetchClient } from "../runtime/proxy/fetch_client.ts";
import { type Proxy, ProxyError, proxyFor, withProxy } from "../runtime/proxy/settings.ts";
import { retryAfterOf } from "../runtime/retry_after.ts";
import { fetchFailureOf } from "../runtime/workarounds/fetch_errors.ts";

/** Under the 12 s after which the apps give up on a registration. */
const TIMEOUT_MS = 10 * SECOND;
const MAX_REPLY_BYTES = 16 * KIB;

export interface Reply {
  status: number;
  /** The wait that the server asks for, if it does. */
  retryAfterMs: number | undefined;
  /** Undefined if the body is not JSON, or is too long to be an answer. */
  json: unknown;
}

export class Endpoint {
  readonly #base: string;
  readonly #clock: Clock;
  readonly #clientOptions: Deno.CreateHttpClientOptions;
  readonly #closed = new AbortController();
  #client: Deno.HttpClient | undefined;

  constructor(url: URL, clock: Clock, clientOptions: Deno.CreateHttpClientOptions) {
    this.#base = url.href.replace(/\/+$/, "");
    this.#clock = clock;
    this.#clientOptions = clientOptions;
  }

  /** If no answer comes, the result says why, and the next request makes a new connection. */
  async post(
    path: string,
    headers: Record<string, string>,
    body: Uint8Array<ArrayBuffer> | object,
  ): Promise<Reply | { cause: string; maybeSent: boolean }> {
    const timeout = new AbortController();
    const cancel = this.#clock.after(TIMEOUT_MS, () => timeout.abort(`no answer in ${TIMEOUT_MS / SECOND} s`));
    const signal = AbortSignal.any([timeout.signal, this.#closed.signal]);
    let proxy: Proxy | undefined;
    try {
      signal.throwIfAborted();
      proxy = proxyFor(new URL(this.#base));
      const response = await fetch(this.#base + path, {
        client: this.#client ??= fetchClient(proxy, this.#clientOptions),
        method: "POST",
        headers: { "content-type": "application/json", ...headers },
        body: body instanceof Uint8Array ? body as Uint8Array<ArrayBuffer> : writeJson(body),
        // A redirect would carry the credential and the preview to an address that nobody chose.
        redirect: "manual",
        signal,
      });
      return {
        status: response.status,
        retryAfterMs: retryAfterOf(response.headers),
        json: await boundedJson(response),
      };
    } catch (error) {
      // After sleep or a change of network, a connection is dead without having been closed.
      this.reconnect();
      if (error instanceof ProxyError) {
        return { cause: `Cannot reach ${this.#base}: ${error.message}.`, maybeSent: false };
      }
      const { reason, maybeSent } = fetchFailureOf(error);
      return { cause: `Cannot reach ${this.#base}: ${withProxy(reason, proxy)}.`, maybeSent };
    } finally {
      cancel();
    }
  }

  reconnect(): void {
    this.#client?.close();
    this.#client = undefined;
  }

  close(): void {
    this.#closed.abort("the bridge is stopping");
    this.reconnect();
  }
}

async function boundedJson({ body }: Response): Promise<unknown> {
  let bytes = Buffer.alloc(0);
  for await (const chunk of body ?? []) {
    bytes = Buffer.concat([bytes, chunk]);
    if (bytes.length > MAX_REPLY_BYTES) return undefined;
  }
  return parseJson(bytes.toString());
}
