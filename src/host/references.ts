// What a prompt can mention with `@`: the files that DSH finds, and other sessions. Both of DSH's APIs do this alike.
import { Buffer } from "node:buffer";
import * as z from "zod";
import { SECOND } from "../runtime/clock.ts";
import type { Rpc } from "./rpc.ts";

/** The apps wait 8 s for the menu. */
const TIMEOUT_MS = 5 * SECOND;

const Files = z.array(z.object({ path: z.string(), kind: z.enum(["file", "directory"]) }));
export type FileReferences = z.infer<typeof Files>;

export function findFiles(rpc: Rpc, agentId: string, query: string): Promise<FileReferences> {
  return rpc.call("fileReferences/list", { args: { agentId, query } }, { returns: Files, timeoutMs: TIMEOUT_MS });
}

/**
 * The text by which a prompt names a session. DSH has a call that lists these, but it reads every log for each query,
 * which takes 7 s among 1,000 sessions.
 */
export function mentionOf(sessionId: string, label: string): string {
  const id = Buffer.from(JSON.stringify(sessionId)).toString("base64url");
  return `@[${label.replace(/[\\\]]/g, "\\$&")}](dsh-session:${id})`;
}
