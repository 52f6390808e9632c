// The schemas of what a phone may send, with the limits of the spec's section 10. Unknown fields are dropped. All are
// DeepPilot's, except for those marked "Our extension".
import { isAbsolute } from "node:path";
import * as z from "zod";
import { MIB } from "../runtime/bytes.ts";
import {
  MAX_ATTACHMENTS,
  MAX_COMMAND_LENGTH,
  MAX_LAST_REPLIES,
  MAX_OBJECTIVE_LENGTH,
  MAX_PROMPT_LENGTH,
  MAX_SEARCH_LENGTH,
  SEND_ID,
} from "./constants.ts";
import { parsePublicKey } from "./public_key.ts";

const MAX_INTEREST = 16;
/**
 * Far more scopes than exist, since unknown ones are allowed and dropped. The list still needs a bound, because the
 * parser builds an error for each item of the wrong type.
 */
const MAX_SCOPES = 256;

const id = z.string().min(1).max(4096);
const path = z.string().max(32768).refine(
  (path) => isAbsolute(path) && !path.includes("\0"),
  "Must be an absolute path",
);
const note = z.string().max(65536);
const longText = z.string().max(MAX_PROMPT_LENGTH);
const fileName = z.string().max(4096);
const clientSendId = z.string().regex(SEND_ID, "Must be 13 digits of milliseconds, a hyphen and a UUID");
const seq = z.int().min(0);
const offset = z.int().min(0).default(0);
const binary = z.boolean().default(false);
const imageType = z.enum(["image/png", "image/jpeg", "image/webp", "image/gif"]);

function base64(maxLength: number) {
  return z.string().max(maxLength, { abort: true }).regex(/^[A-Za-z\d+/]+={0,2}$/, "Must be standard base64");
}

/** Checks the length first, so that a huge list is refused without reading its items. */
function list<T extends z.ZodType>(item: T, max: number) {
  return z.custom<z.input<T>[]>(
    (value) => !Array.isArray(value) || value.length <= max,
    `Must have at most ${max} items`,
  )
    .pipe(z.array(item));
}

export const Envelope = z.object({
  type: z.string().min(1).max(4096),
  id: z.string().max(4096).optional(),
  ts: z.number().optional().catch(undefined),
  payload: z.unknown().optional(),
});
export type Envelope = z.infer<typeof Envelope>;

export const PairRequest = z.object({
  v: z.literal(2),
  code: z.string(),
  publicKey: z.string(),
  deviceName: z.string().default(""),
  appVersion: z.string().default(""),
  scopes: list(z.string(), MAX_SCOPES).optional(),
});
export type PairRequest = z.infer<typeof PairRequest>;

export const Proof = z.object({
  nonce: z.string(),
  audience: z.string(),
  issuedAt: z.int(),
  expiresAt: z.int(),
  deviceId: id,
  deviceName: z.string(),
  appVersion: z.string(),
  resumeCursor: z.int().optional(),
  clientRole: z.string().optional(),
  signature: z.string().max(256),
  // The signature covers none of these, and an invalid value counts as not given.
  watchSessions: list(id, MAX_INTEREST).optional().catch(undefined),
  acceptEncoding: z.array(z.unknown()).optional().catch(undefined),
  /** Our extension: asks for the capability of that name, or declines it. */
  assistantStream: z.boolean().optional().catch(undefined),
});
export type Proof = z.infer<typeof Proof>;

export const Nothing = z.object({});
export const Session = z.object({ sessionId: id });
export const Open = Session.extend({ tailCount: z.int().min(1).max(10000).default(100), sinceSeq: seq.optional() });
export const Watch = z.object({ sessionIds: list(id, MAX_INTEREST) });
export const History = Session.extend({ beforeSeq: seq, limit: z.int().min(1).max(500).default(100) });
export const Attachment = Session.extend({ attachmentId: id, maxFrameBytes: z.int().min(1).optional(), binary });
export const Export = Session.extend({ format: z.enum(["zip", "markdown"]).optional(), binary });
export const Fork = Session.extend({ clientRequestId: clientSendId, atSeq: seq.optional() });
export const Rename = Session.extend({ title: z.string().max(4096).regex(/\S/, "Must not be blank") });
export const SelectModel = Session.extend({
  provider: z.string().min(1).max(256),
  model: z.string().min(1).max(1024),
  reasoningEffort: z.string().min(1).max(128).optional(),
});
export const Create = z.object({
  workspaceId: id.optional(),
  cwd: path.optional(),
  // Our extensions. With `clientRequestId`, a repeated request names the same session.
  agentPreset: id.optional(),
  clientRequestId: clientSendId.optional(),
}).transform(
  ({ workspaceId, cwd, ...rest }, context) => {
    if (workspaceId && !cwd) return { workspaceId, ...rest };
    if (cwd && !workspaceId) return { cwd, ...rest };
    context.addIssue("Give either workspaceId or cwd");
    return z.NEVER;
  },
);
export const Directory = z.object({ path: path.optional() });
/** Our extension: with `makeFolder`, the last part of the path is made if it does not exist. */
export const Workspace = z.object({ path, makeFolder: z.boolean().default(false) });

/** Our extensions. */
export const LastReplies = z.object({ sessionIds: list(id, MAX_LAST_REPLIES) });
export const Search = z.object({
  query: z.string().max(MAX_SEARCH_LENGTH).regex(/\S/, "Must not be blank"),
  cursor: z.string().max(128).optional(),
});
/** Our extension. DSH uses a job's id again after a restart, so `startedAt` is part of its name. */
export const Job = Session.extend({ jobId: id, startedAt: z.number() });
export const JobOutput = Job.extend({ offset });

export const ControlStatus = Session.extend({ clientRequestId: clientSendId });
const GoalRef = z.object({ id: z.string().min(1).max(512), revision: z.int().min(1) });
const objective = z.string().max(MAX_OBJECTIVE_LENGTH).regex(/\S/, "Must not be blank");
const maxGoalRounds = z.int().min(1).optional();
export const ManageGoal = z.discriminatedUnion("action", [
  ControlStatus.extend({
    action: z.literal("create"),
    expectedGoal: GoalRef.nullable(),
    patch: z.object({ objective, maxGoalRounds }),
  }),
  ControlStatus.extend({
    action: z.literal("edit"),
    expectedGoal: GoalRef,
    patch: z.object({ objective: objective.optional(), maxGoalRounds })
      .refine((patch) => patch.objective ?? patch.maxGoalRounds, "Must have an objective or maxGoalRounds"),
  }),
  ControlStatus.extend({ action: z.enum(["pause", "resume", "clear"]), expectedGoal: GoalRef }),
]);

// DSH checks what the parts of a timing mean, such as whether a time lies in the future.
const timeText = z.string().min(1).max(128);
const ruleText = z.string().min(1).max(4096);
const weekdays = list(z.int().min(1).max(7), 7);
const TimeOfDay = z.object({ time: timeText, time_zone: timeText });
const SELECTORS = {
  after_seconds: z.int().min(1),
  at: z.union([timeText, TimeOfDay.extend({ date: timeText })]),
  every_seconds: z.int().min(60),
  daily: TimeOfDay,
  weekly: TimeOfDay.extend({ weekdays }),
  cron: z.object({ expression: ruleText, time_zone: timeText }),
};
const TimingChange = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("at"), at: SELECTORS.at }),
  z.object({ kind: z.literal("every"), every_seconds: SELECTORS.every_seconds }),
  z.object({ kind: z.literal("daily"), daily: SELECTORS.daily }),
  z.object({ kind: z.literal("weekly"), weekly: SELECTORS.weekly }),
  z.object({ kind: z.literal("cron"), cron: SELECTORS.cron }),
]);
const Timing = z.discriminatedUnion("kind", [
  ...TimingChange.options,
  z.object({ kind: z.literal("after"), after_seconds: SELECTORS.after_seconds }),
  z.object({ kind: z.literal("rrule"), rrule: ruleText }),
]);
const Target = z.discriminatedUnion("kind", [
  Session.extend({ kind: z.literal("session") }),
  z.object({
    kind: z.enum(["new_once", "new"]),
    create: z.object({ cwd: path.optional(), agentPreset: id.optional() }).optional(),
  }),
]);
const TaskText = z.object({
  title: z.string().max(120).regex(/\S/, "Must not be blank"),
  prompt: longText.regex(/\S/, "Must not be blank"),
});
const NewTask = TaskText.extend({ timing: Timing, target: Target.optional() });

export const ScheduleView = z.object({ id });
export const ScheduleChange = z.object({ clientRequestId: clientSendId });
export const ScheduleRun = ScheduleChange.extend({ id });
export const ScheduleDelete = ScheduleRun.extend({ sessionId: id });
export const ScheduleHistory = ScheduleView.extend({
  sessionId: id.optional(),
  limit: z.int().min(1).max(100).default(20),
  before: id.optional(),
});
export const ScheduleCreate = z.object(SELECTORS).partial()
  .extend({ ...TaskText.shape, sessionId: id, clientRequestId: clientSendId })
  .transform(({ clientRequestId, sessionId, title, prompt, ...selectors }, context) => {
    const [name, ...others] = Object.keys(selectors);
    if (name && others.length === 0) {
      return {
        clientRequestId,
        sessionId,
        title,
        prompt,
        timing: { kind: name.replace("_seconds", ""), ...selectors },
      };
    }
    context.addIssue(`Give exactly one of ${Object.keys(SELECTORS).join(", ")}`);
    return z.NEVER;
  });
export const ScheduleUpdate = ScheduleDelete.extend({
  ...TaskText.partial().shape,
  change: TimingChange.optional(),
  /** The task as the phone last read it. */
  expected: TaskText.extend({
    id,
    kind: timeText,
    scheduledAt: timeText,
    afterSeconds: SELECTORS.after_seconds.optional(),
    everySeconds: z.int().min(1).optional(),
    time: timeText.optional(),
    timeZone: timeText.optional(),
    weekdays: weekdays.optional(),
    expression: ruleText.optional(),
  }),
});
export const HostScheduleList = z.object({
  active: z.boolean().optional(),
  limit: z.int().min(1).max(500).default(100),
  offset,
});
export const HostScheduleCreate = NewTask.extend(ScheduleChange.shape);
/** Null stands for a task that has no `updatedAt`. */
const Edit = ScheduleRun.extend({ expectedUpdatedAt: timeText.nullish() });
export const HostScheduleEdit = z.discriminatedUnion("action", [
  Edit.extend({
    action: z.literal("update"),
    patch: NewTask.extend({ active: z.boolean() }).partial()
      .refine((patch) => Object.keys(patch).length > 0, "Must have a field to change"),
  }),
  Edit.extend({ action: z.literal("delete") }),
]);

/** Our extension: `seq` is that of the call's row. */
export const ToolCall = Session.extend({ seq, callId: id });
export const ToolCallPage = ToolCall.extend({ offset });

/** A path below a session's folder. The empty path is the folder itself. */
const projectPath = z.string().max(4096).refine(
  (path) => path === "" || (!/[\\\0]/.test(path) && path.split("/").every((part) => !/^\.{0,2}$/.test(part))),
  "Must be relative, with no backslash and no empty, . or .. part",
);
/** Our extension: `against` says whether to compare with HEAD, or with where the branch left its base. */
export const GitStatus = Session.extend({ against: z.enum(["head", "base"]).default("head") });
export const GitDiff = GitStatus.extend({ path: projectPath.min(1), offset });

const rootRef = z.string().min(1).max(128);
const transferId = z.string().min(1).max(128);
export const FileList = Session.extend({
  rootRef: rootRef.optional(),
  path: projectPath.default(""),
  hidden: z.boolean().default(false),
});
export const FileSearch = FileList.extend({
  query: z.string().min(1).max(1024).regex(/^[^\r\n\0]*$/, "Must be one line"),
});
export const FileStat = Session.extend({
  ref: z.discriminatedUnion("kind", [
    z.object({ kind: z.literal("workspace"), rootRef, path: projectPath.min(1) }),
    z.object({ kind: z.literal("deliverable"), sourceSeq: seq, fileIndex: seq }),
  ]),
});
export const FileText = FileStat.extend({ offset: z.int().min(1).default(1), version: id.optional() });
export const FileOpen = FileStat.extend({ transferId });
export const FileClose = Session.extend({ transferId });
export const FileRead = FileClose.extend({ offset: z.int().min(0), binary });
export const TurnDiff = Session.extend({ sourceSeq: seq, fileIndex: seq, offset });
export const Resources = Session.extend({ beforeSeq: seq.optional(), limit: z.int().min(1).max(120).default(60) });

const Image = z.object({ mediaType: imageType, data: base64(8 * MIB), name: fileName.optional() });
const Document = z.object({
  mediaType: z.string().min(1).max(256),
  name: fileName.min(1),
  text: longText,
  truncated: z.boolean().optional(),
});
export const SendPrompt = Session.extend({
  text: longText.default(""),
  images: list(Image, MAX_ATTACHMENTS).default([]),
  documents: list(Document, MAX_ATTACHMENTS).default([]),
  clientSendId: clientSendId.optional(),
  mode: z.enum(["queue", "steer"]).optional(),
  /** Our extension: the IANA name of the phone's time zone, in place of the computer's. */
  timeZone: z.string().max(128).optional(),
})
  .refine(
    ({ images, documents }) => images.length + documents.length <= MAX_ATTACHMENTS,
    `At most ${MAX_ATTACHMENTS} attachments`,
  )
  .refine(({ text, images, documents }) => text.trim() || images.length || documents.length, "The prompt is empty");
export const Delivery = Session.extend({ clientSendId });
export const QueueUpdate = Session.extend({ itemId: id, action: z.enum(["remove", "steer", "edit"]) });

const Upload = z.object({ name: fileName, data: base64(16 * MIB) });
export const RunCommand = Session.extend({
  line: z.string().max(MAX_COMMAND_LENGTH).regex(
    /^\/[a-z][a-z\d_-]*(\s|$)/,
    "Must begin with a slash and the name of a command",
  ),
  attachments: list(
    z.discriminatedUnion("type", [
      Upload.extend({ type: z.literal("image"), mediaType: imageType }),
      Upload.extend({ type: z.literal("document") }),
    ]),
    MAX_ATTACHMENTS,
  ).default([]),
  expectedDefinitionId: z.string().min(1).max(512).optional(),
  /** Our extension: with it the command runs at most once, and `session.delivery` tells whether it has. */
  clientRequestId: clientSendId.optional(),
});
export const References = Session.extend({ query: z.string().max(1024).regex(/^[^\r\n]*$/, "Must be one line") });
export const Feedback = Session.extend({
  text: note,
  category: z.enum([
    "task-result",
    "instruction-following",
    "product-interaction",
    "service-stability",
    "resource-cost",
    "security-privacy-permission",
    "other",
  ]).optional(),
});

export const Approval = z.object({ requestId: id });
export const ApprovalResponse = Approval.extend({
  decision: z.enum(["allow", "deny"]),
  reason: note.optional(),
});
export const QuestionResponse = z.object({
  requestId: id,
  answers: list(z.object({ id, selected: list(note, 100).default([]), custom: note.optional() }), 100)
    .refine((answers) => new Set(answers.map(({ id }) => id)).size === answers.length, "An id is repeated"),
});

const categories = z.record(z.string(), z.boolean()).default({});

const minuteOfDay = z.int().min(0).max(1439);
const PushPreferences = z.object({
  soundEnabled: z.boolean(),
  quietHours: z.object({
    enabled: z.boolean(),
    startMinutes: minuteOfDay,
    endMinutes: minuteOfDay,
    timeZone: z.string().max(128, { abort: true }).refine(isTimeZone, "Must be the IANA name of a time zone"),
  }).optional(),
});

function isTimeZone(timeZone: string): boolean {
  try {
    // `Intl` takes an offset too, which would not follow summer time.
    return /^[a-z]/i.test(new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone);
  } catch {
    return false;
  }
}

export const Revoke = z.object({ deviceId: id.optional() });
const environment = z.enum(["development", "production"]);
const enrollKey = z.string().max(4096).trim().optional();
export const PushRegister = z.object({
  deviceToken: z.string().regex(/^[\da-f]{32,512}$/, "Must be 32 to 512 lower-case hex digits"),
  environment: environment.default("development"),
  categories,
  enrollKey,
  preferences: PushPreferences.optional(),
});
export const LiveActivity = z.object({ activityId: z.string().min(1).max(128) });
export const LiveActivityRegister = LiveActivity.extend({
  sessionId: id,
  deviceToken: z.string().regex(/^[\da-f]{32,512}$/i, "Must be 32 to 512 hex digits").toLowerCase(),
  environment,
  goalId: z.string().min(1).max(128).optional(),
  enrollKey,
});
/** Our extension: a browser's push subscription, and the address of the web app that a notification opens. */
export const WebPushRegister = z.object({
  endpoint: z.string().max(4096),
  keys: z.object({
    p256dh: z.string().max(88).refine(parsePublicKey, "Must be an uncompressed P-256 point in base64url"),
    auth: z.string().regex(/^[\w-]{22}(==)?$/, "Must be 16 bytes in base64url"),
  }),
  appUrl: z.url({ protocol: /^https?$/ }).max(512).transform((url) => new URL(url).origin),
  /** Given if another computer serves the app. A notification's link then starts with `#@` and this. */
  computerId: z.string().regex(/^[\w-]{1,400}$/).optional(),
  categories,
  preferences: PushPreferences.optional(),
});
