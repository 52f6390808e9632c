// Records what a phone of protocol v1 does in the bridge's audit.
import { outcomeOfHostFailure } from "../../sessions/audit_facts.ts";
import { type Audit, type AuditedAction, V1 } from "../../store/audit/audit.ts";
import { V1Error } from "../wire.ts";

export interface AuditedOp extends AuditedAction {
  /** For work that reports a refusal in its result. */
  isDone?(result: unknown): boolean;
}

/** Resolves once the entry is synced. Only an Allow waits for that before `work`: a Stop must not overtake a prompt. */
export async function runAudited(
  audit: Audit,
  { isDone, ...action }: AuditedOp,
  work: () => unknown,
): Promise<unknown> {
  const entry = audit.begin(V1, action);
  try {
    if (action.action === "allow") await entry.synced;
    const result = await work();
    entry.settle(isDone?.(result) === false ? "refused" : "done");
    await entry.synced;
    return result;
  } catch (error) {
    entry.settle(error instanceof V1Error ? "refused" : outcomeOfHostFailure(error));
    throw error;
  }
}
