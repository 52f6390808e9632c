// The types of the objects that frames of protocol v2 carry: transcript rows, session summaries, approvals and so on.
// All are DeepPilot's, except for the types and fields marked "Our extension".
import type * as z from "zod";
import type { BackgroundCounts } from "./background.ts";
import type { Goal } from "./goals.ts";
import type { SelectModel } from "./payloads.ts";

export interface Attachment {
  kind: "image" | "document";
  mediaType: string;
  name?: string | undefined;
  attachmentId?: string;
  width?: number | undefined;
  height?: number | undefined;
  truncated?: boolean | undefined;
}

/**
 * A call and its result. The result replaces `summary`, which has no colour codes. After a failure it is the end of the
 * output, then `[exit code: N]`.
 */
export interface Tool {
  name: string;
  state: "running" | "ok" | "error";
  summary: string;
  callId: string;
  /** What the call acts on. Unlike the summary, it stays when the result comes. */
  target?: Target;
  edit?: Edit;
  /** Our extension. Unset for a tool that the bridge does not know. */
  kind?: ToolKind;
  /** Our extension: how many lines a call that changes files adds and deletes. */
  changes?: LineCounts;
}

/** Our extension: what a tool does, whatever its name is. */
export type ToolKind =
  | "command"
  | "read"
  | "image"
  | "search"
  | "edit"
  | "write"
  | "web"
  | "job"
  | "agent"
  | "goal"
  | "question"
  | "plan"
  | "todos"
  | "skill";

export interface LineCounts {
  added: number;
  deleted: number;
}

/**
 * As in the DeepPilot plugin's table. A tool that is not in it has a target too if it has an argument such as
 * `command`, `path` or `url`. That of `ask_user_question` is its first question, that of `run_code` its code, and that
 * of `apply_patch` the first file that it names.
 */
export interface Target {
  kind: "path" | "command" | "pattern" | "url" | "text";
  value: string;
  /** For a command: what the model says that it does. */
  label?: string;
  /** For a pattern: where it is looked for. */
  scope?: string;
}

/**
 * A call that writes a whole file is a `create` while it runs. If the file existed, `tool.end` brings another edit: the
 * changed places with three lines around each, and a line of `⋯` between them.
 */
export interface Edit {
  path: string;
  operation: "replace" | "create" | "insert";
  oldText?: string;
  newText?: string;
  insertLine?: number;
  /** The change was too large to send. Both texts are then left out, since part of a change would mislead. */
  truncated?: boolean;
}

/**
 * Our extension: a slash command has a row when it starts and another when it ends, with the same `id`. So has a
 * compaction. The `text` of an end is the command's result, the compaction's summary, or why either failed. On DSH's
 * Remote API, a start that is logged under the `seq` of a reply that is streaming has no row.
 */
export interface Operation {
  kind: "command" | "compaction";
  id: string;
  state: "started" | "ok" | "error";
  /** The command as it was typed. An end has it only if the start has no row. */
  line?: string;
}

/** One row of a transcript. Its `seq` is the same live, in a tail, in a page and after a restart. */
export interface Message {
  seq: number;
  role: "user" | "assistant" | "tool" | "system" | "error";
  text?: string;
  thinking?: string;
  streaming?: boolean;
  /** On a reply's `message.final`, for a connection that was sent its stream: the stream that it replaces. */
  streamId?: string;
  tool?: Tool;
  attachments?: Attachment[];
  context?: { label: string; form?: string };
  /** Our extension, on a `system` row. */
  operation?: Operation;
  /** Our extension: on the row of a prompt, the `clientSendId` that it was sent with. */
  clientSendId?: string;
  /** Our extension: set on a reply that was stopped, or that broke off. */
  interrupted?: true;
  ts: number;
  truncated?: boolean;
}

/** One change to a session's transcript, as `s2c.session.event` carries it. */
export type LiveEvent =
  & { seq: number }
  & (
    | { kind: "turn.start"; data: Record<string, never> }
    | { kind: "message.delta" | "thinking.delta"; data: { text: string; ts: number; truncated?: boolean } }
    | { kind: "message.start" | "message.final" | "tool.start"; data: Message }
    | {
      kind: "tool.end";
      // Our extensions: `edit` and `changes`, which replace the row's own when the result tells better.
      data:
        & { seq: number; role: "tool"; ok: boolean; callId: string; ts: number }
        & Pick<Message, "attachments" | "truncated">
        & Partial<Pick<Tool, "summary" | "edit" | "changes">>;
    }
    | { kind: "turn.end"; data: { ok: boolean; text?: string; reason?: "interrupted"; ts: number } }
  );

/** A prompt that waits for the next turn, or when `steering` for the next step of this one. */
export interface QueueItem {
  itemId: string;
  placement: "queued" | "steering";
  text: string;
  truncated?: boolean;
  imageCount: number;
  documentCount: number;
  clientSendId?: string;
}

/**
 * A prompt that an idle session takes at once never shows here. DSH 0.1.0 drops its queue when it is stopped, and keeps
 * it when it is killed. Only the prompts that were queued within the tail are then shown, though older ones still run.
 */
export interface Queue {
  sessionId: string;
  items: QueueItem[];
}

export interface TodoItem {
  content: string;
  status: "pending" | "in_progress" | "completed";
}

/** Our extension: a call to the model has failed, and DSH will try again at the time `at`. */
export interface Retry {
  attempt: number;
  maxAttempts?: number | undefined;
  at: number;
  /** Why it failed, in the words that an error row would use. */
  cause: string;
}

/** Our extension. A field is unset while it is not known. */
export interface Modes {
  /** The `value` of a permission preset, or `custom`. */
  permission?: string | undefined;
  /** With `pending`, the opposite of `active` holds from the turn's next step. */
  plan?: { active: boolean; pending: boolean } | undefined;
  /** On DSH 0.1.0 it is known only after `session.models`. */
  model?: ModelSelection | undefined;
}

/** How full the model's context is. `projectedTokens` is for the next request, and falls with a compaction. */
export interface ContextPressure {
  pressureTokens?: number | undefined;
  projectedTokens?: number | undefined;
  contextWindow?: number | undefined;
}

export interface SessionSummary {
  id: string;
  title: string;
  /**
   * Covers only the session's own turn, and not its background work. `error` outlasts a restart of the bridge, but is
   * not set for a turn that began and failed while the bridge was stopped.
   */
  status: "running" | "idle" | "error";
  lastActivityTs: number;
  todos: { done: number; total: number } | null;
  todoItems: TodoItem[] | null;
  pendingApproval: boolean;
  pendingQuestion: boolean;
  stats: Record<string, number> | null;
  workspaceLabel: string | null;
  workspaceId?: string;
  workspacePath?: string;
  /** Unset if unknown, and null if there is none. */
  goal?: Goal | null;
  context?: ContextPressure;
  /** The tool call that is running, on one line. */
  activity?: string;
  /** Our extensions, from here on. */
  retry?: Retry;
  modes?: Modes;
  background?: BackgroundCounts;
  /** Only if the bridge saw it start. On DSH's Remote API it sees that in a session that is open or running. */
  compacting?: true;
  /** The end of the newest reply, on one line, if the bridge saw it come. `sessions.lastReplies` has the others. */
  lastReply?: string;
}

export interface WorkspaceView {
  id: string;
  title: string;
  path: string;
  sessionIds: string[];
  /** Our extension: the folder no longer exists. */
  isMissing?: true;
}

/**
 * Our extension: what an argument of a tool is for. A `subject` names what the call is about, and a `text` is free text
 * that the call passes on.
 */
export type ArgumentRole =
  | "command"
  | "code"
  | "folder"
  | "timeoutMs"
  | "background"
  | "path"
  | "content"
  | "oldText"
  | "newText"
  | "replaceAll"
  | "insertLine"
  | "operation"
  | "patch"
  | "pattern"
  | "url"
  | "subject"
  | "text"
  | "description"
  | "sandbox"
  | "reason";

/** Our extension: what a person needs to know of an approval beside the call's arguments. */
interface ApprovalDetails {
  /** By the argument's name. An argument that is missing here has no known meaning. */
  roles: Record<string, ArgumentRole>;
  /** Where a command runs, and what a relative path starts from. */
  folder?: string;
  /** DSH's own words on why it asks. */
  reason?: string;
  /** For a call that replaces a whole file: what the file holds now, if it is text of a size that can be shown. */
  currentText?: string;
}

/**
 * Our extension: how an approval ended. It is `cancelled` if its turn ended first. It is `unknown` if it ended before
 * the bridge started, lies more than 1,024 approvals or 200 messages back, or a later one has used its call id again.
 */
export type ApprovalOutcome = "pending" | "allowed" | "denied" | "cancelled" | "unknown";

export type RiskLevel = "read" | "write" | "destructive";

export interface PendingApproval {
  requestId: string;
  sessionId: string;
  toolName: string;
  summary: string;
  riskLevel: RiskLevel;
  /** The call's whole arguments, as the model wrote them, unless the card is `truncated`. */
  toolArguments?: string;
  /** Our extension. */
  details?: ApprovalDetails;
  /** Our extension: it is a subagent of the session that asks. */
  bySubagent?: true;
  /** Our extension: the card was too large, and has been truncated. */
  truncated?: boolean;
}

/** Fields that DSH adds, such as `header` and an option's `description`, are passed on unchanged. */
export interface Question {
  id: string;
  question: string;
  multiSelect: boolean;
  options: { label: string; [more: string]: unknown }[];
  [more: string]: unknown;
}

export interface PendingQuestion {
  requestId: string;
  sessionId: string;
  questions: Question[];
  /** Our extension, as in `PendingApproval`. */
  bySubagent?: true;
  /** Our extension, as in `PendingApproval`. */
  truncated?: boolean;
}

/** An approval or a question that waits for a person, as a phone is sent it. */
export type Card = PendingApproval | PendingQuestion;

/**
 * The payload of `s2c.notify`. A phone that is offline may get it as a push notification. The id and the body are:
 *
 * - `turn.completed`: `n-` and a UUID, and the reply's last paragraph.
 * - `goal.completed`: `goal-`, the goal's id, `:` and the session's, and the objective.
 * - `session.error`: `n-` and a UUID, and the error or why a goal is blocked.
 * - `approval.required`: `apr-` and the `requestId`, and the tool with its command, also in `toolName` and `detail`.
 * - `question.asked`: the `requestId`, and the first question.
 *
 * Only the first three have the session's title in theirs. `goal.completed` is never sent after the fact: a goal that
 * ended while the bridge was stopped is announced as its last turn, or as an error if it ran out of rounds. Unlike in
 * the DeepPilot plugin, turns are announced while a goal is paused, blocked or disarmed.
 */
export type Notice = {
  notificationId: string;
  category: "turn.completed" | "goal.completed" | "session.error" | "approval.required" | "question.asked";
  sessionId: string;
  title: string;
  body: string;
  ts: number;
  toolName?: string;
  detail?: string;
};

/** The newest rows of a transcript, which a phone gets when it opens the session. */
export interface Tail {
  sessionId: string;
  messages: Message[];
  oldestSeq: number;
  hasMore: boolean;
  /** `messages` then holds only the rows that changed after `sinceSeq`. */
  incremental?: true;
  sinceSeq?: number;
}

/** What became of a prompt that had a `clientSendId`. A command's is `unknown` while it runs. */
export interface Receipt {
  clientSendId: string;
  status: "accepted" | "rejected" | "unknown" | "notFound" | "expired";
  userSeq?: number | undefined;
  code?: string | undefined;
  /** Our extension: the cause of a failure, to show to the person. */
  message?: string;
}

export interface Skill {
  name: string;
  description: string;
  modelInvocable: boolean;
}

export interface Command {
  name: string;
  description: string;
  definitionId?: string | undefined;
  input?: { hint: string; attachments: boolean } | undefined;
}

export interface CommandResult {
  commandId: string;
  result: { kind: "success" | "error"; text?: string | undefined; sourceEventSeq?: number | undefined };
}

/** What `@` can name in a prompt. A source is not `available` if this DSH lacks it. */
export interface References {
  files: { available: boolean; items: { path: string; kind: "file" | "directory" }[] };
  sessions: {
    available: boolean;
    items: { sessionId: string; label: string; mention: string; sameWorkspace: boolean }[];
  };
}

export interface Permissions {
  currentValue: string | undefined;
  options: { value: string; name: string; description?: string | undefined; confirmation: boolean }[];
}

export type ModelSelection = Omit<z.output<typeof SelectModel>, "sessionId">;

/** A provider or a model. Its other fields, such as `reasoning`, are DSH's and are passed on unchanged. */
interface Named {
  id: string;
  name: string;
  [more: string]: unknown;
}

export interface SessionModels {
  current: ModelSelection;
  routable: boolean;
  groups: (Named & { models: Named[] })[];
  failures: Named[];
}

/** Our extension: what a new session can be given. A list is empty if this DSH does not offer the choice. */
export interface NewSessionOptions {
  /** The names and descriptions of DSH's own presets are in Chinese. */
  presets: { id: string; isDefault: boolean; name?: string | undefined; description?: string | undefined }[];
  permissions: Permissions["options"];
  models: SessionModels["groups"];
  defaultModel?: ModelSelection | undefined;
}

interface DirectoryEntry {
  name: string;
  path: string;
  hidden: boolean;
}

export interface DirectoryListing {
  path: string;
  home: string;
  crumbs: DirectoryEntry[];
  entries: DirectoryEntry[];
  truncated: boolean;
}
