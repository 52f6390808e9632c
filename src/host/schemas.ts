// Schemas and types for what DSH sends, in the words of its current (Remote) API. Both adapters parse with them.
import * as z from "zod";

/** One entry of a session's log. Readers parse the `data` of the types they know and skip the rest. */
export const SessionEvent = z.object({
  type: z.string(),
  seq: z.int(),
  time: z.number(),
  data: z.unknown(),
  /** Anything but "append" rewrites the model's context and is not part of the transcript. */
  surfaceOp: z.unknown().optional(),
  /** Set by the adapter on an `assistant/message`: the value that the `start` frame of its stream had. */
  startedAfterSeq: z.int().optional(),
});
export type SessionEvent = z.infer<typeof SessionEvent> & {
  /** The event as DSH logged it. Unset on one that the adapter had to make up. */
  wire?: z.infer<typeof SessionEvent>;
  /** Set by the adapter on a `step/end`: what the model had said when its reply broke off, which no message holds. */
  unfinishedReply?: Reply;
  /** Set by the adapter: the reply that is streaming has this event's seq for its row, so the event can have none. */
  isSeqTaken?: true;
};

export interface Reply {
  startedAfterSeq: number;
  text: string;
  thinking: string;
}

export const Projections = z.object({ asOfSeq: z.int(), values: z.record(z.string(), z.unknown()) });
export type Projections = z.infer<typeof Projections>;

export const HostSession = z.object({
  sessionId: z.string(),
  updatedAt: z.number(),
  running: z.boolean(),
  /** No turn has run yet. */
  blank: z.boolean(),
  cwd: z.string().optional(),
  origin: z.string().optional(),
  parentSessionId: z.string().optional(),
  projections: Projections.optional(),
});
export type HostSession = z.infer<typeof HostSession>;

export const Workspace = z.object({
  workspaceId: z.string(),
  path: z.string(),
  title: z.string(),
  sessionIds: z.array(z.string()),
});
export type Workspace = z.infer<typeof Workspace>;

export const Archived = z.object({ archivedSessionIds: z.array(z.string()) });

export const Question = z.looseObject({
  id: z.string(),
  question: z.string(),
  multiSelect: z.boolean().default(false),
  options: z.array(z.looseObject({ label: z.string() })).default([]),
});
export type Question = z.infer<typeof Question>;

/** A message in a session's queue. A `context` item was added by DSH, and not by a person. */
export interface InboxItem {
  id: string;
  placement: "queued" | "steering" | "context";
  content: unknown[];
  rpcId?: string | undefined;
}

/** A field of another type counts as absent, and does not cost the object that has it. */
export const optionalText = z.string().optional().catch(undefined);

export const HostJobs = z.array(z.object({
  id: z.string(),
  label: z.string(),
  // A status that a later release adds must not make a job look as if it had stopped.
  status: z.enum(["running", "stopping", "completed", "killed", "failed"]).catch("running"),
  detail: optionalText,
  startedAt: z.number(),
  finishedAt: z.number().optional().catch(undefined),
}));
export type HostJob = z.infer<typeof HostJobs>[number];

export const AgentPresets = z.object({
  presets: z.array(z.object({
    id: z.string(),
    isDefault: z.boolean().default(false),
    name: optionalText,
    description: optionalText,
    broken: z.unknown().optional(),
  })),
});
export type AgentPreset = z.infer<typeof AgentPresets>["presets"][number];

export const Skill = z.object({ name: z.string(), description: z.string(), modelInvocable: z.boolean() });
export type Skill = z.infer<typeof Skill>;

export const Command = z.object({
  name: z.string(),
  description: z.string(),
  definitionId: z.string().optional(),
  // Before 0.1.3 the flag is called `images`.
  input: z.object({ hint: z.string(), attachments: z.boolean().optional(), images: z.boolean().optional() })
    .transform(({ hint, attachments, images }) => ({ hint, attachments: attachments ?? images ?? false })).optional(),
});
export type Command = z.infer<typeof Command>;

export const CommandResult = z.object({
  commandId: z.string(),
  result: z.object({
    kind: z.enum(["success", "error"]),
    text: z.string().optional(),
    sourceEventSeq: z.int().optional(),
  }),
});
export type CommandResult = z.infer<typeof CommandResult>;

export interface Permissions {
  currentValue: string | undefined;
  options: { value: string; name: string; description?: string | undefined; confirmation: boolean }[];
}

export const ModelSelection = z.object({
  provider: z.string(),
  model: z.string(),
  reasoningEffort: z.string().optional(),
});
export type ModelSelection = z.infer<typeof ModelSelection>;

const Named = z.looseObject({ id: z.string(), name: z.string() });
export const SessionModels = z.object({
  current: ModelSelection,
  routable: z.boolean(),
  groups: z.array(Named.extend({ models: z.array(Named) })),
  failures: z.array(Named),
});
export type SessionModels = z.infer<typeof SessionModels>;

/** The models that any session can choose from. */
export const ModelCatalog = SessionModels.pick({ groups: true, failures: true }).extend({
  default: ModelSelection,
  routableProviders: z.array(z.string()).optional(),
});
export type ModelCatalog = z.infer<typeof ModelCatalog>;

/** The projection `modelSelection`. */
export const SelectedModel = z.object({ next: ModelSelection.nullish(), lastUsed: ModelSelection.nullish() })
  .transform(({ next, lastUsed }) => next ?? lastUsed ?? undefined);

const DirectoryEntry = z.object({ name: z.string(), path: z.string(), hidden: z.boolean() });
export const DirectoryListing = z.object({
  path: z.string(),
  home: z.string(),
  crumbs: z.array(DirectoryEntry),
  entries: z.array(DirectoryEntry),
  truncated: z.boolean(),
});
export type DirectoryListing = z.infer<typeof DirectoryListing>;
