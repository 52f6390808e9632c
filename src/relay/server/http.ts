// The handlers of the relay's HTTP API, whose routes are listed in `api.ts`. They check the phone's token, parse the
// request, and put the result or the error in the protocol's envelope.
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { type Context, Hono } from "hono";
import { Buffer } from "node:buffer";
import type * as z from "zod";
import { readBytes } from "../../net/body.ts";
import type { MemoryBudget } from "../../net/memory_budget.ts";
import type { Bindings } from "../../net/routes.ts";
import { KIB } from "../../runtime/bytes.ts";
import { readJson } from "../../runtime/json.ts";
import { messageOf } from "../../runtime/text.ts";
import { VERSION } from "../../runtime/version.ts";
import { REACH_PATH, reachUrlOf } from "../reach/wire.ts";
import { ATTACH_PATH, EVENTS_PATH, parseArgs, PROTOCOL_VERSION, RELAY_FAULT, V1Error } from "../wire.ts";
import { API, type Reply, type Route } from "./api.ts";
import type { RelayContext } from "./context.ts";
import type { Desktops } from "./desktops.ts";
import { addressOf } from "./limits.ts";
import { docsPage, openApiDocument } from "./openapi.ts";
import { type Pairing, UNNAMED } from "./pairing.ts";
import { streamTo } from "./sse.ts";
import { bearerToken, type TokenLease, type TokenLeases } from "./token_leases.ts";

/** For the routes that need no token. */
const MAX_UNAUTHENTICATED_BODY_BYTES = 16 * KIB;
const JSON_HEADERS = { "content-type": "application/json", "cache-control": "no-store" };

type Env = { Bindings: Bindings; Variables: { caller: TokenLease<"phone"> } };

interface HttpParts extends RelayContext {
  leases: TokenLeases;
  pairing: Pairing;
  desktops: Desktops;
  memoryBudget: MemoryBudget;
  health(): Promise<Reply<"health">>;
}

export function relayHttp(parts: HttpParts): Hono<Env> {
  const { leases, pairing, desktops, memoryBudget, settings } = parts;
  // With a domain, a proxy passes TLS on unopened, so every header comes from the caller.
  const address = (c: Context<Env>) => addressOf(c.env, settings.trustProxyHeaders && !parts.domain);
  const id = (c: Context<Env>) => c.req.param("id") ?? "";

  async function bodyOf<T>(c: Context<Env>, schema: z.ZodType<T>): Promise<T> {
    const caller = c.get("caller");
    const maxBytes = Math.min(settings.maxRequestBytes, caller ? Infinity : MAX_UNAUTHENTICATED_BODY_BYTES);
    const body = await readBytes(c.env.incoming, maxBytes, caller && memoryBudget.of(caller.tokenHash));
    if (body === "no-room") throw new V1Error("rate_limited", "This token is uploading too much at once");
    if (body === "too-large") throw new V1Error("payload_too_large", `The body may be at most ${maxBytes} bytes`);
    const { value, excess } = readJson(body);
    if (excess) throw new V1Error("bad_args", `The body was not read. ${excess}`);
    if (value === undefined) throw new V1Error("bad_args", "The body is not JSON");
    return parseArgs(schema, value);
  }

  const handlers: Record<keyof typeof API, (c: Context<Env>) => Response | Promise<Response>> = {
    service(c) {
      const links = { health: API.health.path, ...settings.enableDocs && { docs: "/docs" } };
      const service = { service: "dsh-remote-bridge", version: VERSION, protocol: PROTOCOL_VERSION, ...links };
      return c.json(service satisfies Reply<"service">);
    },
    health: async (c) => c.json(await parts.health(), 200, JSON_HEADERS),
    async pairStart(c) {
      const { deviceName } = await bodyOf(c, API.pairStart.body);
      return ok(c, await pairing.start(deviceName || UNNAMED, address(c)) satisfies Reply<"pairStart">);
    },
    async pairClaim(c) {
      const { code } = await bodyOf(c, API.pairClaim.body);
      return ok(c, await pairing.claim(code, address(c)) satisfies Reply<"pairClaim">);
    },
    devices: async (c) => ok(c, await desktops.list(c.get("caller"))),
    async sessions(c) {
      const { includeArchived, ...page } = parseArgs(API.sessions.query, c.req.query());
      const args = { ...page, ...includeArchived && { includeArchived } };
      return okJson(c, await desktops.call(c.get("caller"), { desktopId: id(c), op: "session.list", args }));
    },
    op: async (c) =>
      okJson(c, await desktops.call(c.get("caller"), { ...await bodyOf(c, API.op.body), desktopId: id(c) })),
    async stream(c) {
      const [{ outgoing }, caller] = [c.env, c.get("caller")];
      const call = { ...await bodyOf(c, API.stream.body), desktopId: id(c) };
      await desktops.stream(caller, call, (request) => streamTo(outgoing, { ...call, ...caller, request }, parts))
        .catch((error) => outgoing.headersSent || Promise.reject(error));
      return RESPONSE_ALREADY_SENT;
    },
    asks: async (c) => ok(c, await desktops.asks(c.get("caller"), parseArgs(API.asks.query, c.req.query()).deviceId)),
    async decide(c) {
      const onlyDesktopId = parseArgs(API.decide.query, c.req.query()).deviceId;
      return ok(
        c,
        await desktops.decide(c.get("caller"), {
          askId: id(c),
          onlyDesktopId,
          decision: await bodyOf(c, API.decide.body),
        }),
      );
    },
  };

  const app = new Hono<Env>({ strict: false });
  app.notFound((c) => refuse(new V1Error("not_found", `There is no route for this ${c.req.method} request`)));
  app.onError((error) => refuse(refusalOf(error, parts)));
  for (const [name, { method, path, isPublic, isCounted }] of Object.entries<Route>(API)) {
    if (!isPublic) {
      app.on(method, path, async (c, next) => {
        const token = bearerToken(c.env.incoming.headers.authorization) ?? "";
        c.set("caller", await leases.acquire("phone", token, { connection: c.env.outgoing, isCounted }));
        c.env.keep();
        await next();
      });
    }
    app.on(method, path, handlers[name as keyof typeof API]);
  }
  // Behind a proxy that does not pass upgrades on, a WebSocket request arrives as a plain GET.
  app.on("get", [ATTACH_PATH, EVENTS_PATH], () => refuse(new V1Error("bad_args", "This route needs a WebSocket")));
  if (parts.domain) {
    // For the web app, which cannot tell from a failed connection whether its computer or its network is at fault.
    app.get(`${REACH_PATH}/:label{[a-z0-9-]+}`, async (c) => {
      const [label, site] = [c.req.param("label"), await parts.records.get("site", "")];
      const page = site && { "access-control-allow-origin": reachUrlOf({ relayUrl: site.url, label }).origin };
      return c.json({ ok: true, value: { online: parts.routing.hasComputer(label) } }, 200, {
        ...JSON_HEADERS,
        ...page,
      });
    });
    app.get("/join", (c) => c.text("This link is for a computer. Run `bridge join` there, with the whole link.\n"));
  }
  if (settings.enableDocs) {
    const document = openApiDocument(settings.publicUrl);
    app.get("/openapi.json", (c) => c.json(document));
    app.get("/docs", (c) => c.html(docsPage(document)));
  }
  return app;
}

/** Counts a failed request, and returns the error to send. An unexpected error is logged, and its text is not sent. */
export function refusalOf(error: unknown, { metrics, log }: RelayContext): V1Error {
  metrics.refusal(error instanceof V1Error ? error.failure.code : "gateway_internal");
  if (error instanceof V1Error) return error;
  log.warn(`A request failed: ${messageOf(error)}`);
  return V1Error.from(RELAY_FAULT);
}

function ok(c: Context<Env>, value: object): Response {
  return okJson(c, JSON.stringify(value));
}

/** Writes to Node's response directly, because making and reading a `Response` takes a good part of an op's time. */
function okJson({ env: { outgoing } }: Context<Env>, json: string): Response {
  const body = `{"ok":true,"value":${json}}`;
  outgoing.writeHead(200, { ...JSON_HEADERS, "content-length": Buffer.byteLength(body) }).end(body);
  return RESPONSE_ALREADY_SENT;
}

function refuse({ envelope, status }: V1Error): Response {
  return Response.json(envelope, { status, headers: JSON_HEADERS });
}
