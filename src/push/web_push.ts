// Sends pushes to the web app, through the push service that each browser has chosen (RFC 8030). Requests are signed
// with the bridge's own VAPID key (RFC 8292).
import { Buffer } from "node:buffer";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import * as z from "zod";
import { base64url } from "../runtime/bytes.ts";
import { type Clock, HOUR, MINUTE, SECOND } from "../runtime/clock.ts";
import { writeJson } from "../runtime/json.ts";
import type { Stored, WebToken } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { Endpoint, type Reply } from "./endpoint.ts";
import type { AlertMessage, AttemptResult } from "./provider.ts";
import { encrypt, MAX_BODY_BYTES, type OpenAsks, payloadOf } from "./web_push_message.ts";

/**
 * The push services of Chrome, Safari, Firefox and Edge. The browser supplies the address that the bridge posts to, and
 * any other host could be inside the computer's own network.
 */
const SERVICES =
  /^((fcm\.googleapis|jmt17\.google)|[a-z\d-]+\.(push\.apple|push\.services\.mozilla|notify\.windows))\.com$/;
/** Apple takes a new JWT at most hourly, and none that lasts over a day. */
const JWT = { renewAfterMs: 6 * HOUR, lifetimeMs: 12 * HOUR };
/** The JWT names a contact, normally the app's address. This is used where Apple would refuse that address. */
const NO_CONTACT = "mailto:web-push@example.com";
/** The endings of names that exist only in a private network, or nowhere. Apple refuses such a contact. */
const PRIVATE_NAME =
  /\.(local|localhost|localdomain|internal|intranet|private|lan|home|corp|arpa|test|example|invalid)$/;
const MAX_SERVICES = 64;

const ErrorBody = z.object({ reason: z.string().regex(/^\w{1,60}$/) });

export interface WebPushOptions {
  /** One more service to allow, for tests. */
  testUrl?: URL | undefined;
  caCerts?: string[];
  store: Store;
  clock: Clock;
}

interface Service {
  endpoint: Endpoint;
  signed?: { jwt: Promise<string>; signedAt: number };
}

export class WebPush {
  /** Browsers subscribe with this key, so a new key would void every subscription. */
  readonly publicKey: string;
  readonly #key: Stored<"vapid">;
  readonly #options: WebPushOptions;
  /** By origin. */
  readonly #services = new Map<string, Service>();

  private constructor(key: Stored<"vapid">, options: WebPushOptions) {
    this.#key = key;
    this.#options = options;
    this.publicKey = base64url(
      Buffer.concat([Buffer.of(4), ...[key.x, key.y].map((n) => Buffer.from(n, "base64url"))]),
    );
  }

  static async load(options: WebPushOptions): Promise<WebPush> {
    let key = await options.store.get("vapid");
    if (!key) {
      const { privateKey } = await generateKeyPair("ES256", { extractable: true });
      key = await exportJWK(privateKey) as Stored<"vapid">;
      await options.store.commit({ kind: "vapid", value: key, isCritical: true });
    }
    return new WebPush(key, options);
  }

  allows(endpoint: string): boolean {
    const url = URL.parse(endpoint);
    if (url?.protocol !== "https:" || url.username || url.password) return false;
    return SERVICES.test(url.host) || url.origin === this.#options.testUrl?.origin;
  }

  async send(token: WebToken, { alert, expiresAt }: AlertMessage, asks: OpenAsks = {}): Promise<AttemptResult> {
    if (!this.allows(token.token)) {
      return { action: "forgetToken", cause: "The browser's push service is not a known one." };
    }
    const payload = payloadOf(alert, token.appUrl, { ...asks, computerId: token.computerId });
    const body = encrypt(writeJson(payload), token.keys);
    if (body.length > MAX_BODY_BYTES) return { action: "drop", cause: "A notice is too long for a notification." };
    const { origin, pathname, search } = new URL(token.token);
    const service = this.#serviceAt(origin);
    const reply = await service.endpoint.post(pathname + search, {
      "authorization": `vapid t=${await this.#jwt(service, origin, token)}, k=${this.publicKey}`,
      "content-type": "application/octet-stream",
      "content-encoding": "aes128gcm",
      "ttl": String(Math.max(1, Math.ceil((expiresAt - this.#options.clock.now()) / SECOND))),
      "urgency": "high",
      "topic": payload.notification.tag,
    }, body);
    return "cause" in reply ? { action: "retry", afterMs: SECOND, ...reply } : resultOf(reply);
  }

  /** Whether the service at `origin` answers at all. Resolves to the cause if not. */
  async probe(origin: string): Promise<string | undefined> {
    const reply = await this.#serviceAt(origin).endpoint.post("/", {}, {});
    return "cause" in reply ? reply.cause : undefined;
  }

  close(): void {
    for (const { endpoint } of this.#services.values()) endpoint.close();
  }

  #serviceAt(origin: string): Service {
    const { clock, caCerts = [] } = this.#options;
    for (const [name, { endpoint }] of [...this.#services].slice(0, -MAX_SERVICES)) {
      endpoint.close();
      this.#services.delete(name);
    }
    return this.#services.getOrInsertComputed(
      origin,
      () => ({ endpoint: new Endpoint(new URL(origin), clock, { caCerts }) }),
    );
  }

  #jwt(service: Service, aud: string, { appUrl }: WebToken): Promise<string> {
    const now = this.#options.clock.now();
    if (!service.signed || Math.abs(now - service.signed.signedAt) >= JWT.renewAfterMs) {
      const sub = contactOf(appUrl);
      const claims = new SignJWT({ aud, sub, exp: Math.floor((now + JWT.lifetimeMs) / SECOND) });
      service.signed = { jwt: claims.setProtectedHeader({ typ: "JWT", alg: "ES256" }).sign(this.#key), signedAt: now };
    }
    return service.signed.jwt;
  }
}

function contactOf(appUrl: string): string {
  const { protocol, hostname } = new URL(appUrl);
  return protocol === "https:" && /\.[a-z]{2,}$/.test(hostname) && !PRIVATE_NAME.test(hostname) ? appUrl : NO_CONTACT;
}

function resultOf({ status, retryAfterMs, json }: Reply): AttemptResult {
  if (status >= 200 && status < 300) return { action: "sent" };
  const reason = ErrorBody.safeParse(json).data?.reason;
  const cause = (meaning: string) =>
    `The browser's push service answered ${status}${reason ? ` ${reason}` : ""}. ${meaning}`;
  if (status === 404 || status === 410) {
    return {
      action: "forgetToken",
      cause: cause("The subscription has ended. Turn notifications on again in the app."),
    };
  }
  // Microsoft's service says 406 where the others say 429.
  if (status === 429 || status === 406) {
    const afterMs = retryAfterMs ?? MINUTE;
    return { action: "retry", afterMs, throttles: "token", cause: cause("It has had too many pushes.") };
  }
  if (status >= 500) {
    const retry = { action: "retry", afterMs: 5 * SECOND, cause: cause("It has a fault of its own.") } as const;
    return retryAfterMs ? { ...retry, afterMs: retryAfterMs, throttles: "token" } : retry;
  }
  return { action: "drop", cause: cause("Check this computer's clock, or turn notifications off and on in the app.") };
}
