// Finds out which optional features a DSH with the Remote API has, by trying their endpoints.
import * as z from "zod";
import { SECOND } from "../../runtime/clock.ts";
import { isHostError } from "../errors.ts";
import type { HostCapabilities } from "../host.ts";
import type { Rpc } from "../rpc.ts";

/** A missing endpoint is refused at once, so one that takes longer than this is there. */
const TIMEOUT_MS = 2 * SECOND;

/**
 * DSH does not list its endpoints. So each is called with a session or a path that cannot exist, which changes nothing.
 */
export async function probeCapabilities(rpc: Rpc): Promise<HostCapabilities> {
  const sessionId = `session-${crypto.randomUUID()}`;
  const probes: Record<Exclude<keyof HostCapabilities, "turnChanges">, Record<string, object>> = {
    models: {
      "session/modelCatalog": {},
      "session/selectModel": { request: { sessionId, provider: "none", model: "none" } },
    },
    sessionManagement: {
      "session/rename": { request: { sessionId, title: "none" } },
      "workspace/archiveSession": { request: { sessionId } },
    },
    projectSelection: { "workspace/create": { request: { path: "/dev/null/none" } } },
    promptQueue: { "session/updateQueue": { request: { sessionId, itemId: "none", action: { kind: "remove" } } } },
    sessionFork: { "session/fork": { request: { sessionId } } },
    sessionRestore: { "workspace/unarchiveSession": { request: { sessionId } } },
    skills: { "skills/list": { request: { sessionId } } },
    commands: { "commands/list": { agentId: sessionId } },
    references: { "fileReferences/list": { agentId: sessionId, query: "" } },
    goalManagement: { "goals/pause": { agentId: sessionId, ref: { id: "none", revision: 1 } } },
    jobControl: { "job/kill": { request: { sessionId, jobId: "none" } } },
    schedules: { "schedule/catalog": {} },
    schedulesHost: { "schedule/catalog": {}, "schedule/view": { request: { id: "none" } } },
  };
  const has = ([endpoint, args]: [string, object]) =>
    rpc.call(endpoint, { args }, { returns: z.unknown(), timeoutMs: TIMEOUT_MS })
      .then(() => true, (error) => !isHostError(error, "unsupported"));
  const found = Object.entries(probes).map(async ([capability, calls]) => [
    capability,
    (await Promise.all(Object.entries(calls).map(has))).every(Boolean),
  ]);
  // This route answers 404 for an unknown session too. Without a query it has another complaint, if it is there.
  const turnChanges = rpc.get("changes.summary", {}, { returns: z.unknown(), timeoutMs: TIMEOUT_MS })
    .then(() => false, () => true);
  return { ...Object.fromEntries(await Promise.all(found)), turnChanges: await turnChanges };
}
