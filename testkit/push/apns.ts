// A fake of Apple's push service (APNs), written from Apple's documents and sharing no push code with the bridge. It
// speaks only HTTP/2.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { generateKeyPairSync, verify } from "node:crypto";
import { startFakeHttpsServer } from "./https_server.ts";
import { activityFault } from "./live_activity.ts";

export const APPLE = { keyId: "KEY1234567", teamId: "TEAM123456", topic: "com.example.app" };
const TYPE_SUFFIXES = { alert: "", widgets: ".push-type.widgets", liveactivity: ".push-type.liveactivity" };
/** The key of `aps` that a push of each type must have. */
const TYPE_KEYS = { alert: "alert", widgets: "content-changed", liveactivity: "content-state" };

export const refusal = (status, reason, more) => ({ status, body: { reason, ...more } });

/** Disposal fails if a request broke one of Apple's rules, unless the test has taken it out of `violations`. */
export async function startApple(now = Date.now) {
  const { privateKey, publicKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const violations = [];
  /** By connection: the provider token that it last used. */
  const logins = new Map();

  function loginFault(call) {
    const [, header, claims, signature] = /^bearer ([\w-]+)\.([\w-]+)\.([\w-]+)$/.exec(call.headers.authorization) ??
      [];
    if (!signature) return [403, "MissingProviderToken"];
    const [{ alg, kid }, { iss, iat }] = [header, claims].map((part) => JSON.parse(Buffer.from(part, "base64url")));
    const key = { key: publicKey, dsaEncoding: "ieee-p1363" };
    const signed = verify("sha256", Buffer.from(`${header}.${claims}`), key, Buffer.from(signature, "base64url"));
    const isOurs = signed && alg === "ES256" && kid === APPLE.keyId && iss === APPLE.teamId;
    if (!isOurs || !Number.isInteger(iat) || iat > now() / 1000 + 60) return [403, "InvalidProviderToken"];
    if (now() / 1000 - iat > 3600) return [403, "ExpiredProviderToken"];
    const before = logins.get(call.connection);
    logins.set(call.connection, call.login = { signature, iat });
    if (before && before.signature !== signature && Math.abs(iat - before.iat) < 1200) {
      return [429, "TooManyProviderTokenUpdates"];
    }
  }

  function requestFault(call) {
    const { method, path, headers, bytes } = call;
    const type = headers["apns-push-type"];
    call.token = /^\/3\/device\/((?:[\da-f]{2})+)$/.exec(path)?.[1];
    if (method !== "POST") return [405, "MethodNotAllowed"];
    if (!call.token) return [404, "BadPath"];
    if (bytes.length === 0) return [400, "PayloadEmpty"];
    if (bytes.length > 4096) return [413, "PayloadTooLarge"];
    const { aps } = call.body = JSON.parse(bytes);
    if (!aps[TYPE_KEYS[type]]) return [400, "InvalidPushType"];
    if (headers["apns-topic"] !== APPLE.topic + TYPE_SUFFIXES[type]) return [400, "TopicDisallowed"];
    if (!/^(10|5|1)$/.test(headers["apns-priority"] ?? "10")) return [400, "BadPriority"];
    if (!/^\d{1,10}$/.test(headers["apns-expiration"] ?? "0")) return [400, "BadExpirationDate"];
    if (Buffer.byteLength(headers["apns-collapse-id"] ?? "") > 64) return [400, "BadCollapseId"];
    if (!/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/.test(headers["apns-id"] ?? crypto.randomUUID())) {
      return [400, "BadMessageId"];
    }
    if (type === "liveactivity") return activityRequestFault(call);
  }

  /** Apple itself would accept most of these mistakes, and the phone would ignore the push without a word. */
  function activityRequestFault({ headers, body: { aps, ...beside } }) {
    const { event, timestamp, "content-state": contentState, ...dates } = aps;
    const [date, priority] = event === "end" ? ["dismissal-date", "10"] : ["stale-date", "5"];
    const isSoon = (seconds) => Number.isInteger(seconds) && seconds > timestamp && seconds <= timestamp + 4 * 3600;
    if (headers["apns-priority"] !== priority) return [400, "BadPriority"];
    if (!isSoon(Number(headers["apns-expiration"]))) return [400, "BadExpirationDate"];
    const fault = Object.keys({ ...beside, ...dates }).join() !== date || !isSoon(dates[date])
      ? `only ${date}, in seconds`
      : activityFault({ event, timestamp, contentState }, now());
    if (fault) return [400, `A Live Activity needs ${fault}`];
  }

  const server = await startFakeHttpsServer({ http2: true }, (call) => {
    const fault = requestFault(call) ?? loginFault(call);
    if (fault) violations.push(fault[1]);
    return fault ? refusal(...fault) : { status: 200 };
  });
  return {
    ...server,
    violations,
    p8: privateKey.export({ type: "pkcs8", format: "pem" }),
    /**
     * Refuses the next push as expired. As at Apple, the JWT that replaces the expired one does not count as too soon.
     */
    expireLogin() {
      server.script.push(() => {
        logins.clear();
        return refusal(403, "ExpiredProviderToken");
      });
    },
    [Symbol.dispose]() {
      server.close();
      assert.deepEqual(violations, []);
    },
  };
}
