// The relay's HTTP API as a table, with one entry for each route. Requests are parsed with these schemas, replies are
// typed by them, and the OpenAPI document is made from them.
import * as z from "zod";
import { oneLine } from "../../runtime/text.ts";
import { Decision, Fields, OPS } from "../wire.ts";

export const Name = z.string().max(64).transform((name) => oneLine(name));
/** People type a code in groups of digits, and some keyboards give full-width digits. */
export const PairCode = z.string().max(32).transform((code) => code.normalize("NFKC").replace(/[\s-]/g, ""))
  .pipe(z.string().regex(/^\d{6}$/, "Must be six digits"));

const seconds = z.int().describe("Unix seconds");
const Call = z.object({ op: z.string().meta({ examples: [...OPS] }), args: Fields.nullish() });

export interface Route {
  method: "get" | "post";
  path: string;
  summary: string;
  /** Needs no token. */
  isPublic?: true;
  /** Counts towards the phone's requests per minute. */
  isCounted?: true;
  query?: z.ZodObject;
  body?: z.ZodType;
  /** The reply, which is sent as `{ok: true, value}`. */
  value?: z.ZodType;
  /** A reply with no envelope. A route with neither `value` nor `bare` is a stream of server-sent events. */
  bare?: z.ZodType;
}

export const API = {
  service: {
    method: "get",
    path: "/",
    summary: "Says what this is.",
    isPublic: true,
    bare: z.object({
      service: z.string(),
      version: z.string(),
      protocol: z.int(),
      health: z.string(),
      docs: z.string().optional(),
    }),
  },
  health: {
    method: "get",
    path: "/healthz",
    summary: "Says how much the relay holds, or fails with 503 while it cannot reach its Redis.",
    isPublic: true,
    bare: z.object({
      status: z.literal("ok"),
      version: z.string(),
      protocol: z.int(),
      uptimeSeconds: z.int(),
      devices: z.object({ total: z.int(), online: z.int() }),
      phones: z.int(),
      pendingAsks: z.int(),
      phoneConnections: z.int(),
    }),
  },
  pairStart: {
    method: "post",
    path: "/api/v1/auth/pair/start",
    summary: "Makes a six-digit code, for an admin to approve with `bridge relay pair-approve`.",
    isPublic: true,
    body: z.object({ deviceName: Name.nullish() }),
    value: z.object({ code: z.string(), expiresAt: seconds, ttlSeconds: z.int() }),
  },
  pairClaim: {
    method: "post",
    path: "/api/v1/auth/pair/claim",
    summary: "Exchanges an approved code for a token, once.",
    isPublic: true,
    body: z.object({ code: PairCode }),
    value: z.object({ deviceToken: z.string(), deviceId: z.string(), deviceName: z.string() }),
  },
  devices: {
    method: "get",
    path: "/api/v1/devices",
    summary: "Lists the desktops that have ever connected.",
    value: z.object({
      items: z.array(z.object({
        id: z.string(),
        name: z.string(),
        online: z.boolean(),
        platform: z.string(),
        harnessVersion: z.string(),
        capabilities: z.array(z.string()),
        lastSeen: seconds,
        pendingRequests: z.int(),
        connectedAt: seconds.nullable(),
        linkAgeSeconds: z.int().nullable(),
      })),
      online: z.array(z.string()),
    }),
  },
  sessions: {
    method: "get",
    path: "/api/v1/devices/:id/sessions",
    summary: "Calls session.list on a desktop.",
    isCounted: true,
    query: z.object({ cursor: z.string().optional(), includeArchived: z.stringbool().optional() }),
    value: z.unknown(),
  },
  op: {
    method: "post",
    path: "/api/v1/devices/:id/op",
    summary: "Calls an op on a desktop.",
    isCounted: true,
    body: Call,
    value: z.unknown(),
  },
  stream: {
    method: "post",
    path: "/api/v1/devices/:id/stream",
    summary: "Calls session.follow on a desktop. The events are `open`, each `chunk`, and `end` or `error`.",
    isCounted: true,
    body: Call,
  },
  asks: {
    method: "get",
    path: "/api/v1/approvals",
    summary: "Lists the open approvals and questions, oldest first.",
    query: z.object({ deviceId: z.string().optional() }),
    value: z.object({
      items: z.array(z.object({
        askId: z.string(),
        deviceId: z.string(),
        topic: z.string(),
        payload: Fields,
        expiresInSeconds: z.int(),
      })),
    }),
  },
  decide: {
    method: "post",
    path: "/api/v1/approvals/:id",
    summary: "Answers an approval or a question. `deviceId` is needed only if two desktops use one id.",
    query: z.object({ deviceId: z.string().optional() }),
    body: Decision,
    value: z.object({ askId: z.string(), decision: Decision.shape.decision }),
  },
} as const satisfies Record<string, Route>;

type Api = typeof API;
export type Reply<N extends keyof Api> = Api[N] extends { value: infer S } | { bare: infer S } ? z.infer<S> : never;
