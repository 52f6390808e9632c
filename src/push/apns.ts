// Sends pushes straight to the Apple Push Notification service (APNs). This needs the key of whoever signed the iOS
// app, with which the bridge signs the JWT that Apple calls a provider token. Apple takes pushes for an app only
// from the team that signed it, so a personal key cannot reach the TestFlight app.
import { type CryptoKey, importPKCS8, SignJWT } from "jose";
import * as z from "zod";
import { type Clock, MINUTE, SECOND } from "../runtime/clock.ts";
import { readSmallFile } from "../runtime/files.ts";
import type { AppleToken } from "../store/records.ts";
import { apnsRequest } from "./apns_message.ts";
import { Reason, resultOf } from "./apns_reasons.ts";
import { Endpoint } from "./endpoint.ts";
import type { AppleProvider, AttemptResult, PushMessage } from "./provider.ts";

const HOSTS = { production: "https://api.push.apple.com", development: "https://api.sandbox.push.apple.com" };
/** Apple wants a new JWT every 20 to 60 minutes. The middle leaves the most room for a clock that is off. */
const RENEW_AFTER_MS = 40 * MINUTE;
const NEEDS_NEW_CONNECTION = ["IdleTimeout", "UnrelatedKeyIdInToken", "Shutdown"];
/** A push to a token that no device has. */
const PROBE = {
  token: "0".repeat(64),
  alert: { category: "turn.completed", notificationId: "", sessionId: "", hostAudience: "", title: "Test", body: "" },
} as const;

const ErrorBody = z.object({ reason: Reason, timestamp: z.number().optional().catch(undefined) }).catch({});

interface ApnsOptions {
  key: CryptoKey;
  keyId: string;
  teamId: string;
  /** The app's bundle id. */
  topic: string;
  /** Replaces both of Apple's hosts. */
  url?: URL | undefined;
  caCerts?: string[];
  clock: Clock;
}

export async function readApnsKey(path: string): Promise<CryptoKey> {
  const pem = await readSmallFile(path, "the APNs key");
  return importPKCS8(pem.trim(), "ES256").catch(() => {
    throw new Error(
      `${path} is not an APNs key. That is the file AuthKey_<key id>.p8 from Apple's developer site: ` +
        'a P-256 key in plain text, which starts with "-----BEGIN PRIVATE KEY-----".',
    );
  });
}

export class Apns implements AppleProvider {
  readonly name = "apns";
  readonly ready = true;
  readonly configured = true;
  readonly #options: ApnsOptions;
  readonly #endpoints: Record<AppleToken["environment"], Endpoint>;
  #providerToken: { jwt: Promise<string>; signedAt: number } | undefined;
  /**
   * Set from when an expired JWT is replaced until Apple accepts a push. If the new JWT is called expired too, the
   * clock is wrong, and signing yet another would not help.
   */
  #renewalUnproven = false;

  constructor(options: ApnsOptions) {
    const { url, clock, caCerts = [] } = options;
    const endpoint = (host: string) =>
      new Endpoint(url ?? new URL(host), clock, { http1: false, http2: true, poolIdleTimeout: false, caCerts });
    this.#options = options;
    this.#endpoints = { production: endpoint(HOSTS.production), development: endpoint(HOSTS.development) };
  }

  async send(
    { token, environment }: Pick<AppleToken, "token" | "environment">,
    message: PushMessage,
  ): Promise<AttemptResult> {
    const endpoint = this.#endpoints[environment];
    const { headers, body } = apnsRequest(message, this.#options.topic);
    const jwt = this.#jwt();
    const reply = await endpoint.post(`/3/device/${token}`, { ...headers, authorization: `bearer ${await jwt}` }, body);
    if ("cause" in reply) return { action: "retry", afterMs: SECOND, ...reply };
    if (reply.status === 200) {
      this.#renewalUnproven = false;
      return { action: "sent" };
    }
    const { reason, timestamp } = ErrorBody.parse(reply.json);
    if (reason === "ExpiredProviderToken" && this.#replaceJwt(jwt)) return { action: "retryNow" };
    if (NEEDS_NEW_CONNECTION.includes(reason ?? "")) endpoint.reconnect();
    const result = resultOf(reply.status, reason);
    if (result.action === "retry" && reply.retryAfterMs) return { ...result, afterMs: reply.retryAfterMs };
    return result.action === "forgetToken" ? { ...result, since: timestamp } : result;
  }

  /**
   * Apple checks the JWT before the device token, so a complaint about the made-up device token shows that the key
   * works. Both environments are tried, since a key may be valid in only one.
   */
  async probe(): Promise<string | undefined> {
    const message = { kind: "alert", id: crypto.randomUUID(), expiresAt: 0, alert: PROBE.alert } as const;
    let firstCause;
    for (const environment of ["production", "development"] as const) {
      const result = await this.send({ token: PROBE.token, environment }, message);
      if (result.action === "sent" || result.action === "forgetToken") return undefined;
      const { cause } = result.action === "retryNow" ? resultOf(403, "ExpiredProviderToken") : result;
      if (cause.includes("BadDeviceToken")) return undefined;
      firstCause ??= cause;
    }
    return firstCause;
  }

  close(): void {
    for (const endpoint of Object.values(this.#endpoints)) endpoint.close();
  }

  #jwt(): Promise<string> {
    const { key, keyId, teamId, clock } = this.#options;
    const now = clock.now();
    const age = now - (this.#providerToken?.signedAt ?? now);
    // After the clock is set back, the token would date from the future.
    if (!this.#providerToken || age >= RENEW_AFTER_MS || age < -MINUTE) {
      const claims = new SignJWT({ iss: teamId, iat: Math.floor(now / SECOND) });
      this.#providerToken = { jwt: claims.setProtectedHeader({ alg: "ES256", kid: keyId }).sign(key), signedAt: now };
    }
    return this.#providerToken.jwt;
  }

  /** Returns whether the next attempt will use another JWT. A push to the other environment may have replaced it. */
  #replaceJwt(expired: Promise<string>): boolean {
    if (this.#providerToken?.jwt !== expired) return true;
    if (this.#renewalUnproven) return false;
    this.#providerToken = undefined;
    return this.#renewalUnproven = true;
  }
}
