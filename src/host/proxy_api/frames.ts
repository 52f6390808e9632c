// Schemas for the frames that the Proxy API (DSH 0.1.0 and 0.1.1) sends on its two event sockets. A frame that the
// bridge has no use for fails to parse, and is skipped.
import * as z from "zod";
import { WireEvent } from "../events.ts";
import { QueueItems } from "../queues.ts";
import { HostJobs, HostSession, Question, Workspace } from "../schemas.ts";

const sessionId = z.string();

export const Frame = z.object({
  rpcId: z.string(),
  payload: z.discriminatedUnion("type", [
    z.object({ type: z.literal("session/event"), sessionId, event: WireEvent }),
    z.object({ type: z.literal("session/projection"), sessionId, key: z.string(), value: z.unknown(), seq: z.int() }),
    z.object({ type: z.literal("session/queue"), sessionId, items: QueueItems }),
    z.object({ type: z.literal("session/jobs"), sessionId, jobs: HostJobs }),
    z.object({ type: z.literal("host/remote-event"), event: z.string(), args: z.array(z.unknown()) }),
    z.object({
      type: z.literal("approval/requested"),
      sessionId,
      approvalId: z.string(),
      toolName: z.string(),
      callId: z.string().optional(),
      reason: z.string().optional(),
    }),
    z.object({ type: z.literal("approval/resolved"), approvalId: z.string() }),
    z.object({ type: z.literal("question/requested"), sessionId, questions: z.array(Question) }),
    z.object({ type: z.literal("question/resolved"), questionRpcId: z.string() }),
    HostSession.omit({ updatedAt: true, running: true }).extend({ type: z.literal("host/session-added") }),
    z.object({ type: z.literal("host/session-removed"), sessionId }),
    z.object({ type: z.literal("host/session-status"), sessionId, running: z.boolean() }),
    z.object({ type: z.literal("host/agent-error"), sessionId, message: z.string() }),
    z.object({ type: z.literal("host/workspace-changed"), workspace: Workspace }),
    z.object({ type: z.literal("host/workspace-removed"), workspaceId: z.string() }),
    z.object({ type: z.literal("host/archived-sessions-changed"), archivedSessionIds: z.array(z.string()) }),
    z.object({ type: z.literal("stream/error") }),
  ]),
});
export type Frame = z.infer<typeof Frame>;
