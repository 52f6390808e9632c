// The HTTP routes of the v2 server, none of which needs a login: health, pairing and the web app's files.
import { Hono } from "hono";
import { readBytes } from "../net/body.ts";
import { RateLimit } from "../net/rate_limit.ts";
import type { Bindings } from "../net/routes.ts";
import { webAppRoutes, type WebAppSource } from "../net/web_app.ts";
import { PROTOCOL_VERSION } from "../protocol/constants.ts";
import type { Health, Paired } from "../protocol/http.ts";
import { PairRequest } from "../protocol/payloads.ts";
import { parsePublicKey } from "../protocol/public_key.ts";
import { KIB } from "../runtime/bytes.ts";
import { type Clock, MINUTE, SECOND } from "../runtime/clock.ts";
import { readJson } from "../runtime/json.ts";
import type { Log } from "../runtime/log.ts";
import { oneLine } from "../runtime/text.ts";
import { VERSION } from "../runtime/version.ts";
import type { Via } from "../store/audit/entry.ts";
import { type Access, MAX_DEVICES } from "./auth/access.ts";
import type { Origins } from "./auth/origins.ts";
import type { Pairing } from "./auth/pairing.ts";
import { failure, NO_STORE } from "./http_failure.ts";

const MAX_PAIR_BYTES = 16 * KIB;
/** This rate limit is consulted only after a bad code, so that it never blocks a caller who has a valid one. */
const BAD_CODES = { count: 5, windowMs: 10 * MINUTE };

export interface HttpOptions {
  access: Access;
  pairing: Pairing;
  audience: string;
  origins: Origins;
  /** The bridge's address at the relay that it has joined, and that relay's own. */
  relayed(): { url: URL; relayUrl: string } | undefined;
  webApp: WebAppSource | undefined;
  isHostUp(): boolean;
  clock: Clock;
  log: Log;
}

export function phoneHttp(options: HttpOptions) {
  const { access, pairing, audience, origins, relayed, webApp, isHostUp, clock, log } = options;
  /** The relay's own address, for a request that came through it. */
  const relayOf = (request: Request) => originOf(request) === relayed()?.url.origin ? relayed()?.relayUrl : undefined;
  const badCodes = new RateLimit(clock, BAD_CODES);
  const app = new Hono<{ Bindings: Bindings & { via: Via } }>();
  app.notFound(() => failure(404, "Not found"));
  app.onError((error) => {
    log.warn(`An HTTP request failed: ${error.message}`);
    return failure(503, "The bridge could not complete the request");
  });
  app.use(origins.guard);

  app.get("/phone/health", (c) => {
    const versions = { protocolVersion: PROTOCOL_VERSION, serverVersion: VERSION } as const;
    const health: Health = { ok: true, enabled: !access.paused, ...versions, dataPlane: isHostUp() };
    if (relayOf(c.req.raw)) health.relayed = true;
    const page = origins.foreign({ origin: c.req.query("page"), host: c.req.header("host") });
    if (!origins.isLetIn(page)) health.pairFirst = { audience };
    if (access.get(c.req.query("device") ?? "")?.revokedAt !== undefined) health.revoked = true;
    return c.json(health, 200, NO_STORE);
  });

  app.post("/phone/pair", async (c) => {
    const body = await readBytes(c.env.incoming, MAX_PAIR_BYTES);
    if (typeof body === "string") return failure(413, "The body may be at most 16 KiB");
    // A page on another site can post a form or plain text without a CORS preflight, but not JSON.
    if (!/^application\/json\s*(;|$)/i.test(c.req.header("content-type") ?? "")) {
      return failure(415, "The body must be application/json");
    }
    const { value, excess } = readJson(body);
    if (excess) return failure(400, `Not a v2 pairing request. ${excess}`);
    const { data: request, error } = PairRequest.safeParse(value);
    if (!request) {
      return failure(400, `Not a v2 pairing request: check ${error.issues[0]?.path.join(".") || "the JSON"}`);
    }
    const publicKey = parsePublicKey(request.publicKey);
    if (!publicKey) return failure(400, "publicKey must be an uncompressed P-256 point in base64url");
    if (access.paused) return failure(503, "Connections are paused on the computer");

    const from = origins.foreign(c.req.header());
    const result = await pairing.redeem(request, publicKey, { at: originOf(c.req.raw), from, via: c.env.via });
    if (result.status === "paired") {
      const { device: { deviceId, deviceName, scopes }, tlsFingerprint } = result;
      log.info(`Paired "${deviceName}" (${deviceId})${from ? `, in the web app at ${oneLine(from)}` : ""}`);
      const paired: Paired = { ok: true, v: PROTOCOL_VERSION, deviceId, audience, scopes, tlsFingerprint };
      return c.json(paired, 201, NO_STORE);
    }
    if (result.status === "full") return failure(409, `${MAX_DEVICES} devices are paired already; revoke one first`);
    const waitMs = badCodes.take(c.env.peerAddress);
    if (waitMs > 0) {
      return failure(429, "Too many bad codes", { headers: { "retry-after": String(Math.ceil(waitMs / SECOND)) } });
    }
    return failure(401, "The pairing code is wrong, expired or already used");
  });

  app.all("/phone/pair", () => failure(405, "Use POST", { headers: { allow: "POST" } }));
  app.all("/phone/health", () => failure(405, "Use GET", { headers: { allow: "GET" } }));
  app.all("/phone", () => failure(426, "Use a WebSocket", { headers: { upgrade: "websocket" } }));
  if (webApp) {
    const fileFor = webAppRoutes(webApp);
    app.get("*", async (c) => await fileFor(c.req.raw, relayOf(c.req.raw)) ?? redirectToApp(c.req.raw) ?? c.notFound());
  }
  return app;
}

function originOf({ url }: Request): string {
  return new URL(url).origin;
}

/** Leads a person who has mistyped an address, or a pairing link that has lost its `#`, into the web app. */
function redirectToApp({ url, headers }: Request): Response | undefined {
  const [, fields] = /pair(?:\?|%3F)(.*)/i.exec(url) ?? [];
  if (fields === undefined && !headers.get("accept")?.includes("text/html")) return undefined;
  return new Response(null, { status: 302, headers: { ...NO_STORE, location: fields ? `/#pair?${fields}` : "/" } });
}
