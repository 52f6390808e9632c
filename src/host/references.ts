// Finds the files and sessions that a prompt can mention with `@`. Both of DSH's APIs have these endpoints under the
// same names.
import * as z from "zod";
import { SECOND } from "../runtime/clock.ts";
import { isHostError } from "./errors.ts";
import type { Rpc } from "./rpc.ts";

/** The apps wait 8 s for both lists. */
const TIMEOUT_MS = 5 * SECOND;

const File = z.object({ path: z.string(), kind: z.enum(["file", "directory"]) });
const Session = z.object({
  sessionId: z.string(),
  label: z.string(),
  displayTitle: z.string().optional(),
  mention: z.string(),
  /** Earlier releases give `cwd`, and later ones `sameWorkspace`. */
  cwd: z.string().optional(),
  sameWorkspace: z.boolean().optional(),
});

/** A list is undefined if this DSH lacks it. */
export interface Candidates {
  files: z.infer<typeof File>[] | undefined;
  sessions: z.infer<typeof Session>[] | undefined;
}

/** A list that fails is empty, so that the other one can still be shown. */
export async function findReferences(rpc: Rpc, agentId: string, query: string): Promise<Candidates> {
  const list = <T>(endpoint: string, item: z.ZodType<T>) =>
    rpc.call(endpoint, { args: { agentId, query } }, { returns: z.array(item), timeoutMs: TIMEOUT_MS })
      .catch((error) => isHostError(error, "unsupported") ? undefined : []);
  const [files, sessions] = await Promise.all([
    list("fileReferences/list", File),
    list("sessionReferenceResolver/candidates", Session),
  ]);
  return { files, sessions };
}
