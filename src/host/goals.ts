// Changes a session's goal. Both of DSH's APIs have these endpoints under the same names.
import * as z from "zod";
import { HostError } from "./errors.ts";
import type { Rpc } from "./rpc.ts";

const Ref = z.object({ id: z.string(), revision: z.int() });
type Ref = z.infer<typeof Ref>;
/** `create` wraps its ref, and the others return the ref or the whole goal. */
const Reply = z.union([z.object({ ref: Ref }).transform(({ ref }) => ref), Ref]);

interface GoalFields {
  objective?: string | undefined;
  maxGoalRounds?: number | undefined;
}

export type GoalChange =
  | { action: "create"; request: GoalFields }
  | { action: "edit"; ref: Ref; request: GoalFields }
  | { action: "pause" | "resume" | "clear"; ref: Ref };

/** Returns the goal's new ref. If DSH refuses, as for an old ref or the wrong phase, the error's kind is `busy`. */
export async function changeGoal(rpc: Rpc, agentId: string, { action, ...fields }: GoalChange): Promise<Ref> {
  try {
    return await rpc.call(`goals/${action}`, { args: { agentId, ...fields } }, { returns: Reply });
  } catch (error) {
    // DSH calls these refusals internal errors. It makes them before it logs the change, so nothing has happened.
    const isRefused = error instanceof HostError && error.kind === "uncertain" && error.code !== undefined;
    throw isRefused ? new HostError("busy", error.message, error.code) : error;
  }
}
