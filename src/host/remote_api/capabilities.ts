import { z } from "zod";
import { SECOND } from "../../runtime/clock.ts";
import { type HostCapabilities, isHostError } from "../host.ts";
import type { Rpc } from "../rpc.ts";

/** A missing endpoint is refused at once, so one that takes longer than this is there. */
const TIMEOUT_MS = 2 * SECOND;

/** DSH does not list its endpoints. Each is called with a session or a path that cannot exist, which changes nothing. */
export async function probeCapabilities(rpc: Rpc): Promise<HostCapabilities> {
  const has = (endpoint: string, request?: object) =>
    rpc.call(endpoint, { args: request ? { request } : {} }, { returns: z.unknown(), timeoutMs: TIMEOUT_MS })
      .then(() => true, (error) => !isHostError(error, "unsupported"));
  const all = async (...probes: Promise<boolean>[]) => (await Promise.all(probes)).every(Boolean);
  const sessionId = `session-${crypto.randomUUID()}`;
  const [models, sessionManagement, projectSelection] = await Promise.all([
    all(has("session/modelCatalog"), has("session/selectModel", { sessionId, provider: "none", model: "none" })),
    all(has("session/rename", { sessionId, title: "none" }), has("workspace/archiveSession", { sessionId })),
    has("workspace/create", { path: "/dev/null/none" }),
  ]);
  return { models, sessionManagement, projectSelection };
}
