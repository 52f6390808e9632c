// For `bridge doctor`: connects to an address as a phone would, as far as is possible without a pairing, and reports
// which step fails.
import { once } from "node:events";
import type { Socket } from "node:net";
// @ts-types="@types/ws"
import { WebSocket } from "ws";
import * as z from "zod";
import type { Status } from "../../daemon/admin/api.ts";
import { findServedKey } from "../../net/certificates/fingerprint.ts";
import { dialUrl } from "../../net/dial.ts";
import { getJson } from "../../net/get_json.ts";
import { KIB, parseJson } from "../../runtime/bytes.ts";
import { SECOND } from "../../runtime/clock.ts";
import { type Proxy, ProxyError, withProxy } from "../../runtime/proxy/settings.ts";
import { messageOf } from "../../runtime/text.ts";
import { trustDenoCert } from "../../runtime/workarounds/deno_cert.ts";

const TIMEOUT_MS = 10 * SECOND;
const MAX_REPLY_BYTES = 16 * KIB;

const Health = z.object({ protocolVersion: z.number(), enabled: z.boolean() });
const Challenge = z.object({ payload: z.object({ audience: z.string() }) });

/** The step that failed. `identity` means that another bridge answered. */
export type ProbeStep = "connect" | "certificate" | "http" | "upgrade" | "identity";

type ProbeResult = { failedAt: ProbeStep; cause: string } | { failedAt?: undefined; servesOwnKey: boolean };

/** An address on this computer or its LAN `isDirectOnly`: a proxy would say nothing about it. */
export async function probeAddress(
  url: URL,
  bridge: Pick<Status, "tlsFingerprint" | "audience">,
  { isDirectOnly = false } = {},
): Promise<ProbeResult> {
  let step: ProbeStep = "connect";
  let proxy: Proxy | undefined, signal: AbortSignal | undefined;
  try {
    const served = url.protocol === "https:" ? await findServedKey(url, { isDirectOnly }) : undefined;
    const servesOwnKey = served?.fingerprint === bridge.tlsFingerprint;
    [proxy, signal] = [served?.proxy, AbortSignal.timeout(TIMEOUT_MS)];
    if (served?.fingerprint && !servesOwnKey) step = "certificate";
    // A phone takes the pinned key, or else a certificate that it trusts.
    const trust = servesOwnKey || !served ? { rejectUnauthorized: false } : await trustDenoCert();
    const route = { proxy, trust, signal };
    const socket = await dialUrl(url, route);
    step = "http";
    const { status, json } = await getJson(socket, new URL("/phone/health", url), signal);
    const { data: health } = Health.safeParse(json);
    if (!health) throw new Error(`HTTP ${status} for /phone/health, and not a bridge's answer`);
    // A paused bridge refuses sockets.
    if (!health.enabled) return { servesOwnKey };
    step = "upgrade";
    const audience = await readChallengeAudience(await dialUrl(url, route), url, signal);
    step = "identity";
    if (audience !== bridge.audience) throw new Error("it has another identity");
    return { servesOwnKey };
  } catch (error) {
    if (error instanceof ProxyError) return { failedAt: "connect", cause: `${url.origin}: ${error.message}` };
    if (signal?.aborted && step === "certificate") step = "http";
    const cause = signal?.aborted ? `no answer in ${TIMEOUT_MS / SECOND} s` : messageOf(error);
    return { failedAt: step, cause: `${url.origin}: ${step === "connect" ? withProxy(cause, proxy) : cause}` };
  }
}

/** Opens a WebSocket, and returns the bridge id in its login challenge. A ping checks that frames pass both ways. */
async function readChallengeAudience(socket: Socket, url: URL, signal: AbortSignal): Promise<string | undefined> {
  const options = { createConnection: () => socket, origin: url.origin, maxPayload: MAX_REPLY_BYTES };
  const ws = new WebSocket(new URL("/phone", url), options);
  try {
    const [data] = await once(ws.on("error", () => {}), "message", { signal });
    ws.ping();
    await once(ws, "pong", { signal });
    return Challenge.safeParse(parseJson(String(data))).data?.payload.audience;
  } finally {
    ws.terminate();
  }
}
