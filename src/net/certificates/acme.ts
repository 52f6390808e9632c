// Orders a certificate for one name from a certificate authority (CA), by ACME (RFC 8555) and its HTTP-01 challenge.
// The libraries for this wait out a rate limit in silence and cannot take up an order after a restart. We need both the
// cause and the order.
import { FlattenedSign, type JWK } from "jose";
import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import { backoffMs } from "../../runtime/backoff.ts";
import { parseJson, sha256 } from "../../runtime/bytes.ts";
import { SECOND } from "../../runtime/clock.ts";
import { fetchClient } from "../../runtime/proxy/fetch_client.ts";
import { type Proxy, ProxyError, proxyFor, withProxy } from "../../runtime/proxy/settings.ts";
import { retryAfterOf } from "../../runtime/retry_after.ts";
import { VERSION } from "../../runtime/version.ts";
import { fetchFailureOf } from "../../runtime/workarounds/fetch_errors.ts";

/** The waits between looks at an order, if the CA names none. */
const POLL = { firstMs: SECOND / 4, maxMs: 4 * SECOND };
/** A CA that asks for a longer wait gets it between two attempts, and not within one. */
const MAX_POLL_WAIT_MS = 30 * SECOND;
/** A CA may refuse any nonce, and sends a new one with the refusal. */
const NONCE_TRIES = 8;
const UNFINISHED = "The order is not finished yet";

const ErrorDocument = z.object({
  type: z.string().transform((urn) => urn.replace(/.*:/, "")),
  detail: z.string().default(""),
});
const Directory = z.object({
  newNonce: z.url(),
  newAccount: z.url(),
  newOrder: z.url(),
  meta: z.object({ termsOfService: z.url().max(500).optional() }).optional(),
});
const Order = z.object({
  status: z.string(),
  authorizations: z.array(z.url()),
  finalize: z.url(),
  certificate: z.url().optional(),
  error: ErrorDocument.optional(),
});
const Authorization = z.object({
  status: z.string(),
  challenges: z.array(
    z.object({ type: z.string(), url: z.url(), status: z.string(), error: ErrorDocument.optional() }),
  ),
});

/** `type` is the last part of an ACME error's type, such as `rateLimited`, or `unreachable` if no CA answered. */
export class AcmeError extends Error {
  /** The order can never succeed, so the next attempt needs a new one. */
  readonly endsOrder: boolean;
  readonly retryAfterMs: number | undefined;

  constructor(
    readonly type: string,
    detail: string,
    more: Partial<Pick<AcmeError, "endsOrder" | "retryAfterMs">> = {},
  ) {
    super(detail);
    this.endsOrder = more.endsOrder ?? false;
    this.retryAfterMs = more.retryAfterMs;
  }
}

/** By RFC 7638. It is public: the answer to a challenge is the challenge's token, a dot and this. */
export function thumbprintOf({ crv, kty, x, y }: JWK): string {
  return sha256(JSON.stringify({ crv, kty, x, y }));
}

interface Answer {
  headers: Headers;
  text: string;
}

export class AcmeClient {
  readonly termsUrl: string | undefined;
  /** The time on the CA's clock when the client was opened, or NaN if it did not say. */
  readonly time: number;
  readonly #directory: z.infer<typeof Directory>;
  readonly #accountKey: JWK;
  readonly #signal: AbortSignal;
  #accountUrl: string | undefined;
  #nonce: string | null = null;

  private constructor(directory: Answer, accountKey: JWK, signal: AbortSignal) {
    this.#directory = bodyOf(directory, Directory);
    this.termsUrl = this.#directory.meta?.termsOfService;
    this.time = Date.parse(directory.headers.get("date") ?? "");
    this.#accountKey = accountKey;
    this.#signal = signal;
  }

  /** `accountKey` is a private P-256 key. `signal` ends all that this client does. */
  static async open(directoryUrl: URL, accountKey: JWK, signal: AbortSignal): Promise<AcmeClient> {
    return new AcmeClient(await send(directoryUrl.href, { signal }), accountKey, signal);
  }

  /** Finds the key's account, or makes it and accepts the CA's terms. Returns the account's URL. */
  async logIn(): Promise<string> {
    return this.#accountUrl = locationOf(await this.#post(this.#directory.newAccount, { termsOfServiceAgreed: true }));
  }

  /** Returns the order's URL. */
  async order(name: string): Promise<string> {
    return locationOf(await this.#post(this.#directory.newOrder, { identifiers: [{ type: "dns", value: name }] }));
  }

  /** Takes an order from whatever step it is at to the certificate chain, in PEM. `csr` is in DER, in base64url. */
  async complete(orderUrl: string, csr: string): Promise<string> {
    let hasAskedForCheck = false;
    for (let polls = 0;; polls++) {
      let answer = await this.#post(orderUrl);
      const { status, authorizations: [authorizationUrl = ""], finalize, certificate, error } = bodyOf(answer, Order);
      if (certificate) return (await this.#post(certificate)).text;
      if (status === "ready") answer = await this.#post(finalize, { csr });
      else if (status !== "processing") {
        answer = await this.#post(authorizationUrl);
        const challenge = bodyOf(answer, Authorization).challenges.find(({ type }) => type === "http-01");
        if (status !== "pending" || !challenge) {
          const { type, detail } = challenge?.error ?? error ?? { type: "malformed", detail: `The order is ${status}` };
          // Of a challenge, and only there, this type means that the answer on port 80 was wrong.
          throw new AcmeError(type === "unauthorized" ? "incorrectResponse" : type, detail, { endsOrder: true });
        }
        // Let's Encrypt leaves a challenge pending while it checks. It would check again, and count each failure.
        if (challenge.status === "pending" && !hasAskedForCheck) answer = await this.#post(challenge.url, {});
        hasAskedForCheck = true;
      }
      const retryAfterMs = retryAfterOf(answer.headers) ?? 0;
      if (retryAfterMs > MAX_POLL_WAIT_MS) throw new AcmeError("busy", UNFINISHED, { retryAfterMs });
      await sleep(Math.max(backoffMs(polls, POLL), retryAfterMs), undefined, { signal: this.#signal })
        .catch(() => Promise.reject(new AcmeError("busy", UNFINISHED)));
    }
  }

  /** Without a payload this reads a resource, which ACME calls POST-as-GET. */
  async #post(url: string, payload?: object): Promise<Answer> {
    const { d: _, ...jwk } = this.#accountKey;
    const signal = this.#signal;
    const keepNonce = (headers: Headers) => this.#nonce = headers.get("replay-nonce");
    for (let tries = 1;; tries++) {
      if (!this.#nonce) await send(this.#directory.newNonce, { method: "HEAD", signal }, keepNonce);
      const signed = await new FlattenedSign(new TextEncoder().encode(payload ? JSON.stringify(payload) : ""))
        .setProtectedHeader({
          alg: "ES256",
          url,
          nonce: this.#nonce,
          ...this.#accountUrl ? { kid: this.#accountUrl } : { jwk },
        })
        .sign({ ...this.#accountKey });
      try {
        return await send(url, { method: "POST", body: JSON.stringify(signed), signal }, keepNonce);
      } catch (error) {
        if (!(error instanceof AcmeError && error.type === "badNonce") || tries === NONCE_TRIES) throw error;
      }
    }
  }
}

async function send(url: string, init: RequestInit, onHeaders?: (headers: Headers) => void): Promise<Answer> {
  let response: Response, text: string, proxy: Proxy | undefined;
  try {
    using client = fetchClient(proxy = proxyFor(new URL(url)));
    const headers = { "content-type": "application/jose+json", "user-agent": `dsh-bridge/${VERSION}` };
    response = await fetch(url, { ...init, headers, client });
    text = await response.text();
  } catch (error) {
    if (error instanceof ProxyError) throw new AcmeError("unreachable", error.message);
    const reason = init.signal?.aborted ? "no answer in time" : fetchFailureOf(error).reason;
    throw new AcmeError("unreachable", withProxy(reason, proxy));
  }
  const { ok, status, headers } = response;
  onHeaders?.(headers);
  if (ok) return { headers, text };
  const fallback = { type: status === 429 ? "rateLimited" : "unreachable", detail: `HTTP ${status}` };
  const { type, detail } = ErrorDocument.safeParse(parseJson(text)).data ?? fallback;
  const endsOrder = status < 500 && !["rateLimited", "badNonce", "orderNotReady"].includes(type);
  throw new AcmeError(type, detail, { endsOrder, retryAfterMs: retryAfterOf(headers) });
}

function bodyOf<T>({ text }: Answer, schema: z.ZodType<T>): T {
  const { data, error } = schema.safeParse(parseJson(text));
  if (error) throw new AcmeError("unreachable", "the answer is not that of an ACME server");
  return data;
}

function locationOf({ headers }: Answer): string {
  const location = headers.get("location");
  if (!location) throw new AcmeError("unreachable", "the answer has no Location");
  return location;
}
