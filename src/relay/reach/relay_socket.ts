// Opens a computer's WebSocket to the relay that it has joined. The token is sent only to a relay that has the key in
// the join link, or a trusted certificate.
import { once } from "node:events";
import type { TLSSocket } from "node:tls";
// @ts-types="@types/ws"
import { WebSocket } from "ws";
import { peerFingerprint } from "../../net/certificates/fingerprint.ts";
import { dialTls } from "../../net/dial.ts";
import { SECOND } from "../../runtime/clock.ts";
import { describe } from "../../runtime/problem.ts";
import { proxyFor } from "../../runtime/proxy/settings.ts";
import { linkProblem, NO_DOMAIN, ProblemError, REVOKED, untrustedRelay } from "./problems.ts";
import { type Join, MAX_FRAME_BYTES, REACH_PATH } from "./wire.ts";

const OPEN_WAIT_MS = 10 * SECOND;

export interface RelaySocket {
  ws: WebSocket;
  stream: TLSSocket;
}

/** `ended` closes the socket, whether or not it has opened. */
export async function openRelaySocket({ relayUrl, label, token, pin }: Join, ended: AbortSignal): Promise<RelaySocket> {
  const url = new URL(`${REACH_PATH}/${label}`, relayUrl);
  const signal = AbortSignal.any([ended, AbortSignal.timeout(OPEN_WAIT_MS)]);
  const stream = await dialTls(url, { proxy: proxyFor(url), signal });
  ended.addEventListener("abort", () => stream.destroy());
  if (peerFingerprint(stream) !== pin && !stream.authorized) {
    throw new ProblemError(untrustedRelay(String(stream.authorizationError)));
  }
  const ws = new WebSocket(url, {
    createConnection: () => stream,
    headers: { authorization: `Bearer ${token}` },
    maxPayload: MAX_FRAME_BYTES,
    perMessageDeflate: false,
  });
  ws.on("error", () => {}).once("unexpected-response", (_, { statusCode = 0 }) => {
    const problem = statusCode === 401 ? REVOKED : statusCode < 429 ? NO_DOMAIN : undefined;
    const detail = `HTTP ${statusCode}`;
    ws.emit("error", problem ? new ProblemError({ ...problem, detail }) : new Error(detail));
  });
  await once(ws, "open", { signal });
  return { ws, stream };
}

/** Fails with the step and its fix unless the relay accepts the link. A computer that has joined is not disturbed. */
export async function tryJoin(join: Join): Promise<void> {
  const attempt = new AbortController();
  try {
    await openRelaySocket(join, attempt.signal);
  } catch (error) {
    throw new Error(`${describe(linkProblem(error, new URL(join.relayUrl)))} Nothing was changed.`);
  } finally {
    attempt.abort();
  }
}
