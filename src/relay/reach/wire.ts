// What a computer and its relay say to each other so that phones can reach the computer, and the join link that
// introduces the two. None of it is content: a phone's TLS goes through the relay unopened.
//
// 1. The computer keeps a WebSocket open at `REACH_PATH/LABEL`, with its connector's token. It sends `hello`, and the
//    relay answers `welcome`. That is repeated with each ping, so that the computer can compare their clocks.
// 2. A phone connects to the relay and sends a ClientHello for LABEL.DOMAIN. The relay sends the computer `connect`.
// 3. The computer makes a new TCP connection to the relay, and sends a `streamLine`. From then on the relay
//    copies bytes between that connection and the phone's.
//
// So each phone has a TCP connection of its own all the way, with TCP's flow control. That connection has no TLS of
// its own, since all that follows its first line is the phone's TLS.
import * as z from "zod";
import { KIB, parseJson } from "../../runtime/bytes.ts";
import { SECOND } from "../../runtime/clock.ts";

export const REACH_PATH = "/api/v1/reach";

/** The computer pings this often, which also keeps a router from forgetting the connection. */
export const PING_MS = 20 * SECOND;
export const LINK_LIMITS = { unauthenticatedBytes: Infinity, idleMs: 2.5 * PING_MS, backlogBytes: 2048 * KIB };
/** Holds the largest ClientHello in base64. */
export const MAX_FRAME_BYTES = 32 * KIB;
/** How long a phone waits for the computer's connection. */
export const STREAM_WAIT_MS = 10 * SECOND;

/** One part of a DNS name. Certificate authorities refuse most labels with two hyphens after two characters. */
export const Label = z.string().trim().toLowerCase().regex(
  /^(?!..--)[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/,
  "Must have 1 to 63 letters (a to z) and digits, with single hyphens between them",
);

/** 256 bits in base64url: a digest or a token. */
const Bits256 = z.string().regex(/^[\w-]{43}$/);

/** `account` is the thumbprint of the computer's ACME account key. With it the relay can answer the CA's checks. */
export const Hello = z.object({ t: z.literal("hello"), account: Bits256 });
export type Hello = z.infer<typeof Hello>;

export const Connect = z.object({
  t: z.literal("connect"),
  /** Works once. It is the id of the node at which the phone waits, if there is a cluster, a dot and a secret. */
  ticket: z.string().regex(/^[\w.]{1,64}$/),
  /** The phone's address, or for IPv6 its /64. */
  address: z.string().max(64),
  /** The phone's first bytes, in base64. Sending them here saves a round trip. */
  clientHello: z.base64(),
});
export type Connect = z.infer<typeof Connect>;

/** `time` is the relay's clock, in milliseconds. */
export const RelayFrame = z.discriminatedUnion("t", [z.object({ t: z.literal("welcome"), time: z.number() }), Connect]);
export type RelayFrame = z.infer<typeof RelayFrame>;

/** Undefined for a frame that is not known, which a later release may send. */
export function readFrame<T>(schema: z.ZodType<T>, data: Uint8Array): T | undefined {
  return schema.safeParse(parseJson(new TextDecoder().decode(data))).data;
}

export interface StreamLine {
  ticket: string;
  /** The line comes from another node of the cluster, and not from the computer. */
  isForwarded?: boolean;
}

export function streamLine({ ticket, isForwarded }: StreamLine): string {
  return `STREAM ${ticket}${isForwarded ? " FORWARDED" : ""}\r\n`;
}

export function parseStreamLine(line: string): StreamLine | undefined {
  const [, ticket, mark] = /^STREAM ([\w.]{1,64})( FORWARDED)?\r\n$/.exec(line) ?? [];
  return ticket ? { ticket, isForwarded: mark !== undefined } : undefined;
}

/** What a join link holds. */
export const Join = z.object({
  /** The relay's origin. */
  relayUrl: z.url({ protocol: /^https$/, hostname: /^[a-z\d.-]*[a-z][a-z\d-]*$/ }),
  label: Label,
  token: Bits256,
  /** The fingerprint of the relay's key, by which the computer knows a relay that has no certificate yet. */
  pin: z.string().optional(),
});
export type Join = z.infer<typeof Join>;

/** The token is in the fragment, which a browser or a chat's link preview sends to no server. */
export function joinUrlOf({ relayUrl, label, token, pin }: Join): string {
  return `${relayUrl}/join#${[label, token, ...pin ? [pin.replace("sha256:", "")] : []].join(".")}`;
}

/** Finds the link in what was pasted: alone, in quotes, wrapped over lines, or in the JSON of `issue-connector`. */
export function parseJoinUrl(text: string): Join | undefined {
  const joined = text.replace(/[\s\\\p{Cf}]/gu, "").replace("%23", "#");
  const [, origin = "", label, token, digest] =
    /(https:\/\/[^/"]+)\/join#([\w-]+)\.([\w-]{43})(?:\.([\w-]{43})|(?!\.[\w-]))/i
      .exec(joined.includes("://") ? joined : `https://${joined}`) ?? [];
  return Join.safeParse({ relayUrl: URL.parse(origin)?.origin, label, token, pin: digest && `sha256:${digest}` }).data;
}

/** The address at which phones reach the computer. */
export function reachUrlOf({ relayUrl, label }: Pick<Join, "relayUrl" | "label">): URL {
  return new URL(`https://${label}.${new URL(relayUrl).host}`);
}
