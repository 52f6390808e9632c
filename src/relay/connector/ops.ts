// The table of ops, the operations that a phone can call on a desktop in protocol v1. Each entry gives the schema of an
// op's arguments, what the audit records of it, and how it maps to DSH. Every call is checked against the sessions
// that are shared. A phone can reach no other endpoint of DSH.
import { Buffer } from "node:buffer";
import * as z from "zod";
import { Archived } from "../../host/schemas.ts";
import { readJson } from "../../runtime/json.ts";
import type { Sessions } from "../../sessions/sessions.ts";
import type { Audit } from "../../store/audit/audit.ts";
import { Fields, type Op, parseArgs, STREAM_OP, V1Error } from "../wire.ts";
import { type AuditedOp, runAudited } from "./audited.ts";
import type { SentPrompts } from "./sent_prompts.ts";

export interface OpContext {
  sessions: Sessions;
  /** Undefined if every session is allowed. */
  isAllowed: ((sessionId: string) => boolean) | undefined;
  prompts: SentPrompts;
  audit: Audit;
  info(): object;
}

type Call = OpContext & { signal: AbortSignal };

const id = z.string().min(1).max(4096);
// Fields that are not named here go to DSH unchanged, so that a newer app can use a newer DSH.
const Session = z.looseObject({ sessionId: id });
const LogRange = z.looseObject({
  address: z.discriminatedUnion("kind", [
    z.object({ kind: z.literal("session"), sessionId: id }),
    z.object({ kind: z.literal("subagent"), parentSessionId: id, childSessionId: id, mode: z.string() }),
  ]),
  maxMessages: z.int().min(1).optional(),
  throughSeq: z.int().min(-1).optional(),
  beforeSeq: z.int().min(0).optional(),
  assistantStream: z.boolean().optional(),
});
const Prompt = Session.extend({
  requestId: id,
  mode: z.enum(["queue", "steer"]),
  content: z.array(z.looseObject({ type: z.string() })),
});
const List = z.object({ cursor: z.string().optional(), includeArchived: z.boolean().optional() });
const Create = z.looseObject({ workspaceId: id.optional(), cwd: z.string().optional(), agentPreset: id.optional() });

const SessionList = z.looseObject({
  items: z.array(z.looseObject({
    sessionId: z.string(),
    projections: z.looseObject({ values: Fields }).optional().catch(undefined),
  })),
});

/** What the audit records of a call, if anything. It must not copy text that a person has written. */
type Describe<A> = (args: A, call: Call) => AuditedOp | undefined;

const ONLY_READS = () => undefined;

function defineOp<A>(schema: z.ZodType<A>, describe: Describe<A>, run: (args: A, call: Call) => unknown) {
  return async (given: unknown, call: Call) => {
    const args = checkAllowed(parseArgs(schema, given), call);
    const action = describe(args, call);
    return await (action ? runAudited(call.audit, action, () => run(args, call)) : run(args, call));
  };
}

function forward<A>(schema: z.ZodType<A>, describe: Describe<A>, endpoint: string) {
  return defineOp(schema, describe, (request, call) => invoke(call, endpoint, { request }));
}

function archive(detail: "archive" | "unarchive") {
  const describe: Describe<{ sessionId: string }> = ({ sessionId }) => (
    { action: "session", sessionId, detail, isNeverBlocked: true }
  );
  return defineOp(Session, describe, async (request, call) => {
    const { archivedSessionIds } = Archived.parse(await invoke(call, `workspace/${detail}Session`, { request }));
    return { archivedSessionIds: archivedSessionIds.filter((id) => call.isAllowed?.(id) ?? true) };
  });
}

export const UNARY_OPS: Record<Exclude<Op, typeof STREAM_OP>, (args: unknown, call: Call) => Promise<unknown>> = {
  "harness.info": defineOp(z.object({}), ONLY_READS, (_, { info }) => info()),
  "session.list": defineOp(List, ONLY_READS, list),
  "session.page": forward(LogRange, ONLY_READS, "session/page"),
  "session.prompt": defineOp(
    Prompt,
    // A repeat gets the first result, and nothing is done again.
    (request, { prompts }) =>
      prompts.has(request) ? undefined : { action: "prompt", sessionId: request.sessionId, detail: request.mode },
    (request, { sessions, prompts }) => {
      sessions.assertConnected();
      return prompts.once(request, () => sessions.prompts.forward(request));
    },
  ),
  "session.cancel": defineOp(
    Session,
    ({ sessionId }) => ({ action: "stop", sessionId, isNeverBlocked: true }),
    async (request, { sessions }) => {
      await sessions.actions.cancel(request);
      return { accepted: true };
    },
  ),
  // Unlike in protocol v2, a workspace whose folder is gone is not refused, so DSH makes that folder anew.
  "session.create": defineOp(
    Create,
    ({ cwd }) => ({ action: "session", detail: "create", path: cwd, isNeverBlocked: true }),
    (request, call) => {
      if (call.isAllowed) throw new V1Error("session_not_allowed", "This desktop shares only certain sessions");
      return invoke(call, "session/create", { request });
    },
  ),
  "session.selectModel": forward(
    Session.extend({ provider: id, model: id }),
    ({ sessionId, provider, model }) => (
      { action: "model", sessionId, detail: `${provider}/${model}`, isNeverBlocked: true }
    ),
    "session/selectModel",
  ),
  "userQuestions.answer": defineOp(
    z.object({ agentId: id, callId: id, answer: Fields }),
    ({ agentId }) => ({ action: "answer", sessionId: agentId, isDone: (result) => Object(result).value !== false }),
    async (args, call) => {
      const value = await invoke(call, "userQuestions/answer", args);
      // The app reads a bare `false` as success.
      return value === false ? { value } : value;
    },
  ),
  "fileUploads.upload": defineOp(
    z.object({ agentId: id, request: Fields }),
    ({ agentId }) => ({ action: "upload", sessionId: agentId }),
    (args, call) => invoke(call, "fileUploads/upload", args),
  ),
  "model.catalog": defineOp(z.object({}), ONLY_READS, (_, call) => invoke(call, "session/modelCatalog", {})),
  "workspace.archiveSession": archive("archive"),
  "workspace.unarchiveSession": archive("unarchive"),
};

export function followRequest(args: unknown, context: OpContext): object {
  const { assistantStream, ...request } = checkAllowed(parseArgs(LogRange, args), context);
  return { ...request, ...assistantStream && { assistantStream } };
}

/**
 * Returns `args`, or throws if they name a session that is not shared. Every field that can name a session counts,
 * whether or not this op reads it.
 */
function checkAllowed<A>(args: A, { isAllowed }: OpContext): A {
  const { sessionId, agentId, address } = args as Fields;
  const { sessionId: addressed, parentSessionId, childSessionId } = (address ?? {}) as Fields;
  const named = [sessionId, agentId, addressed, parentSessionId, childSessionId].filter((id) => id !== undefined);
  const isShared = (id: unknown) => typeof id === "string" && isAllowed?.(id);
  if (isAllowed && !(named.every(isShared) && mentionsIn(args).every(isShared))) {
    throw new V1Error("session_not_allowed", "This desktop does not share that session");
  }
  return args;
}

/**
 * The sessions that `args` mention by a `dsh-session:` URI. DSH copies a mentioned session's conversation into the
 * prompted session, so a mention could leak a session that is not shared.
 */
function mentionsIn(args: unknown): IteratorObject<unknown> {
  return JSON.stringify(args).matchAll(/dsh-session:([\w-]+)/g)
    .map(([, id = ""]) => readJson(Buffer.from(id, "base64url")).value);
}

function invoke({ sessions, signal }: Call, endpoint: string, args: Fields): Promise<unknown> {
  return sessions.actions.invoke(endpoint, args, signal);
}

async function list({ includeArchived, ..._request }: z.infer<typeof List>, call: Call): Promise<object> {
  const { sessions: { catalog }, isAllowed = () => true } = call;
  const { items, ...rest } = SessionList.parse(await invoke(call, "session/list", { _request }));
  const shown = items.filter(({ sessionId }) =>
    isAllowed(sessionId) && (includeArchived || !catalog.archived.has(sessionId))
  );
  // DSH's list can lack a title that the bridge has since looked up.
  for (const { sessionId, projections } of shown) {
    if (projections) projections.values.title ??= catalog.titleOf(sessionId) || null;
  }
  return { ...rest, items: shown, archivedSessionIds: [...catalog.archived].filter((id) => isAllowed(id)).sort() };
}
