// For `bridge doctor`: connects to an address as a phone would, as far as is possible without a pairing, and reports
// which step fails.
import { once } from "node:events";
import { get as getPlain, type IncomingMessage } from "node:http";
import { get as getTls } from "node:https";
// @ts-types="@types/ws"
import { WebSocket } from "ws";
import * as z from "zod";
import type { Status } from "../../daemon/admin/api.ts";
import { readBytes } from "../../net/body.ts";
import { servedFingerprint } from "../../net/certificates/fingerprint.ts";
import { KIB, parseJson } from "../../runtime/bytes.ts";
import { SECOND } from "../../runtime/clock.ts";
import { messageOf } from "../../runtime/text.ts";
import { trustDenoCert } from "../../runtime/workarounds/deno_cert.ts";

const TIMEOUT_MS = 10 * SECOND;
const MAX_REPLY_BYTES = 16 * KIB;

const Health = z.object({ protocolVersion: z.number(), enabled: z.boolean() });
const Challenge = z.object({ payload: z.object({ audience: z.string() }) });

type Trust = { rejectUnauthorized?: boolean; ca?: string[] };

/** The step that failed. `identity` means that another bridge answered. */
export type ProbeStep = "connect" | "certificate" | "http" | "upgrade" | "identity";

type ProbeResult = { failedAt: ProbeStep; cause: string } | { failedAt?: undefined; servesOwnKey: boolean };

export async function probeAddress(
  url: URL,
  bridge: Pick<Status, "tlsFingerprint" | "audience">,
): Promise<ProbeResult> {
  const served = url.protocol === "https:" ? await servedFingerprint(url) : undefined;
  const servesOwnKey = served === bridge.tlsFingerprint;
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  let step: ProbeStep = served && !servesOwnKey ? "certificate" : "connect";
  try {
    // A phone takes the pinned key, or else a certificate that it trusts.
    const trust = servesOwnKey || url.protocol === "http:" ? { rejectUnauthorized: false } : await trustDenoCert();
    const request = (url.protocol === "https:" ? getTls : getPlain)(new URL("/phone/health", url), {
      ...trust,
      agent: false,
      signal,
    });
    const [response] = await once(request.on("error", () => {}), "response") as [IncomingMessage];
    step = "http";
    const { data: health } = Health.safeParse(parseJson(String(await readBytes(response, MAX_REPLY_BYTES))));
    if (!health) throw new Error(`HTTP ${response.statusCode} for /phone/health, and not a bridge's answer`);
    // A paused bridge refuses sockets.
    if (!health.enabled) return { servesOwnKey };
    step = "upgrade";
    const audience = await readChallengeAudience(url, trust, signal);
    step = "identity";
    if (audience !== bridge.audience) throw new Error("it has another identity");
    return { servesOwnKey };
  } catch (error) {
    if (signal.aborted && step === "certificate") step = "http";
    const cause = signal.aborted ? `no answer in ${TIMEOUT_MS / SECOND} s` : messageOf(error);
    return { failedAt: step, cause: `${url.origin}: ${cause}` };
  }
}

/** Opens a WebSocket, and returns the bridge id in its login challenge. A ping checks that frames pass both ways. */
async function readChallengeAudience(url: URL, trust: Trust, signal: AbortSignal): Promise<string | undefined> {
  const ws = new WebSocket(new URL("/phone", url), { ...trust, origin: url.origin, maxPayload: MAX_REPLY_BYTES });
  try {
    const [data] = await once(ws.on("error", () => {}), "message", { signal });
    ws.ping();
    await once(ws, "pong", { signal });
    return Challenge.safeParse(parseJson(String(data))).data?.payload.audience;
  } finally {
    ws.terminate();
  }
}
