// Every request of protocol v2, with the schema of its payload and the type and shape of its reply, which `s2c.error`
// can always replace. The server's handlers and the client are both type-checked against this table. The protocol is
// DeepPilot's: throughout this folder, only what is marked "Our extension" was added by this project.
import type * as z from "zod";
import type { BackgroundWork, JobOutput } from "./background.ts";
import type { DiffPage } from "./diffs.ts";
import type { ControlReceipt } from "./goals.ts";
import type {
  ApprovalOutcome,
  Command,
  CommandResult,
  DirectoryListing,
  Message,
  ModelSelection,
  NewSessionOptions,
  PendingApproval,
  PendingQuestion,
  Permissions,
  Receipt,
  References,
  SessionModels,
  SessionSummary,
  Skill,
  Tail,
  WorkspaceView,
} from "./objects.ts";
import * as payloads from "./payloads.ts";
import type { FileInfo, FileListing, FileManifest, FileText, GitStatus } from "./project.ts";
import type { ResourcePage, TurnDiffPage } from "./resources.ts";
import type { HostTask, HostTaskPage, ScheduleHistory, ScheduleUpdated, SessionTask } from "./schedules.ts";
import type { SearchPage } from "./search.ts";
import type { ToolDetail, ToolOutputPage } from "./tool_results.ts";

type Empty = Record<string, never>;
type SessionId = { sessionId: string };
/** How much was sent in the chunk frames before the reply. */
type Chunked = { chunks: number; bytes: number };
type SessionTaskUpdated = SessionId & ScheduleUpdated<SessionTask>;
type HostTaskUpdated = ScheduleUpdated<HostTask>;

export const REQUESTS = {
  "c2s.ping": request(payloads.Nothing, "s2c.pong", shape<{ serverTime: number }>()),
  "c2s.resume": request(payloads.Nothing, "s2c.resync", shape<{ reason: "gap" }>()),
  /** Unpairs the device that sends it. The ack comes once that is on disk, and then the socket closes with 4401. */
  "c2s.device.revoke": request(payloads.Revoke, "s2c.ack", shape<{ revoked: true }>()),

  "c2s.sessions.list": request(
    payloads.Nothing,
    "s2c.sessions.snapshot",
    // Our extension: `archivedActive`, the archived sessions that run or wait for an answer, if there are any.
    shape<{ full: true; sessions: SessionSummary[]; archivedActive?: SessionSummary[] | undefined }>(),
  ),
  /** As many of the newest as fit a page. It works on every DSH, also where `sessionRestore` is false. */
  "c2s.sessions.archived": request(
    payloads.Nothing,
    "s2c.sessions.archived.snapshot",
    shape<{ sessions: (SessionSummary & { archived: true })[] }>(),
  ),
  /**
   * The tail is whole in spite of `sinceSeq` if more than `tailCount` rows, or more than a page, have changed.
   *
   * The prompt queue follows the tail. An empty one is sent only to a connection that has used `watchSessions`,
   * `acceptEncoding` or a prompt's `mode`, and not if nothing has changed since `sinceSeq`.
   */
  "c2s.session.open": request(payloads.Open, "s2c.session.tail", shape<Tail>()),
  "c2s.session.close": request(payloads.Session, undefined, shape<never>()),
  "c2s.session.watch": request(payloads.Watch, "s2c.ack", shape<Empty>()),
  "c2s.session.history": request(
    payloads.History,
    "s2c.history.page",
    shape<SessionId & { messages: Message[]; hasMore: boolean }>(),
  ),
  /** A connection gets one attachment or export at a time, in the order of its requests. A chunk has at most 48 KiB. */
  "c2s.session.attachment": request(
    payloads.Attachment,
    "s2c.ack",
    shape<{ mediaType: string } & ({ data: string } | Chunked)>(),
  ),
  /** A ZIP of DSH's log, or Markdown with the prompts, replies, failures, commands and a line for each tool call. */
  "c2s.session.export": request(
    payloads.Export,
    "s2c.ack",
    shape<SessionId & Chunked & { fileName: string; mediaType: string }>(),
  ),

  // Our extensions.
  "c2s.session.toolDetail": request(payloads.ToolCall, "s2c.session.toolDetail", shape<ToolDetail>()),
  "c2s.session.toolOutput": request(payloads.ToolCallPage, "s2c.session.toolOutput", shape<ToolOutputPage>()),
  "c2s.session.toolDiff": request(payloads.ToolCallPage, "s2c.session.toolDiff", shape<DiffPage>()),
  /**
   * Reads logs for about a quarter of a second. Repeat it with the reply's `cursor` and the same `query` until there is
   * none, or stop asking to cancel. It can be repeated after a drop. `E_NOT_FOUND` means that the bridge has forgotten
   * the search.
   */
  "c2s.sessions.search": request(payloads.Search, "s2c.sessions.search", shape<SearchPage>()),
  // `text` is empty for a session whose log does not end in a reply, or cannot be read.
  "c2s.sessions.lastReplies": request(
    payloads.LastReplies,
    "s2c.sessions.lastReplies",
    shape<{ replies: (SessionId & { text: string })[] }>(),
  ),
  "c2s.session.newOptions": request(payloads.Nothing, "s2c.session.newOptions", shape<NewSessionOptions>()),
  /** Covers the session and all subagents below it. Ask again when the summary's `background.revision` changes. */
  "c2s.session.background": request(payloads.Session, "s2c.session.background", shape<BackgroundWork>()),
  /** What was printed from `offset` on, which the agent can still read. With nothing new, it waits up to a second. */
  "c2s.job.output": request(payloads.JobOutput, "s2c.job.output", shape<JobOutput>()),
  // The ack means that DSH has been asked. The job's status tells when it has stopped. It is safe to repeat.
  "c2s.job.stop": request(payloads.Job, "s2c.ack", shape<SessionId & { jobId: string }>()),
  "c2s.git.status": request(payloads.GitStatus, "s2c.git.status", shape<GitStatus>()),
  "c2s.git.diff": request(payloads.GitDiff, "s2c.git.diff", shape<DiffPage>()),

  "c2s.workspace.files.list": request(payloads.FileList, "s2c.workspace.files", shape<SessionId & FileListing>()),
  /** Matches paths, not contents. It honours `.gitignore` files, but not git's other lists of excluded files. */
  "c2s.workspace.files.search": request(payloads.FileSearch, "s2c.workspace.files", shape<SessionId & FileListing>()),
  /**
   * A FIFO or a device is refused at once. While files come and go in both a folder and its parent, any read there
   * waits for up to 2 s and then gets `E_BUSY`, since the folder might have been swapped for a link.
   */
  "c2s.file.stat": request(payloads.FileStat, "s2c.file.info", shape<SessionId & FileInfo>()),
  /** Takes only UTF-8, and drops a byte order mark. */
  "c2s.file.text": request(payloads.FileText, "s2c.file.text", shape<SessionId & FileText>()),
  /** Copies the file, so a download is of one version however long it takes. */
  "c2s.file.open": request(payloads.FileOpen, "s2c.file.manifest", shape<SessionId & FileManifest>()),
  // One `s2c.file.chunk` comes before the reply.
  "c2s.file.read": request(
    payloads.FileRead,
    "s2c.ack",
    shape<SessionId & { transferId: string; offset: number; bytes: number; eof: boolean }>(),
  ),
  "c2s.file.close": request(payloads.FileClose, "s2c.ack", shape<SessionId & { transferId: string }>()),
  /** Paged with the transcript: `limit` counts rows, and a page has the resources that lie among them. */
  "c2s.session.resources.list": request(payloads.Resources, "s2c.session.resources", shape<SessionId & ResourcePage>()),
  "c2s.session.changes.diff": request(payloads.TurnDiff, "s2c.session.changes.diff", shape<SessionId & TurnDiffPage>()),

  /**
   * DSH makes a `cwd` that is missing. But a workspace whose folder is gone gets `E_NOT_FOUND`, here and in a fork. Set
   * the modes and the model afterwards, with their own requests.
   */
  "c2s.session.create": request(payloads.Create, "s2c.ack", shape<SessionId>()),
  "c2s.session.rename": request(payloads.Rename, "s2c.session.renamed", shape<SessionId & { title: string }>()),
  "c2s.session.archive": request(payloads.Session, "s2c.session.archived", shape<SessionId>()),
  "c2s.session.unarchive": request(payloads.Session, "s2c.session.unarchived", shape<SessionId>()),
  /** Up to DSH 0.1.2 a fork takes the whole turn that holds `atSeq`, and that turn must have ended. */
  "c2s.session.fork": request(
    payloads.Fork,
    "s2c.session.forked",
    shape<
      SessionId & {
        clientRequestId: string;
        sourceSessionId: string;
        atSeq?: number | undefined;
        replayed?: true | undefined;
      }
    >(),
  ),
  "c2s.session.models": request(payloads.Session, "s2c.session.models", shape<SessionId & SessionModels>()),
  /** DSH also makes this model its default for new sessions. */
  "c2s.session.selectModel": request(
    payloads.SelectModel,
    "s2c.session.modelSelected",
    shape<SessionId & { selected: ModelSelection }>(),
  ),

  "c2s.workspaces.list": request(payloads.Nothing, "s2c.workspaces.snapshot", shape<{ workspaces: WorkspaceView[] }>()),
  "c2s.workspace.create": request(
    payloads.Workspace,
    "s2c.workspace.created",
    shape<{ workspace: WorkspaceView; created: boolean }>(),
  ),
  "c2s.directory.list": request(payloads.Directory, "s2c.directory.listing", shape<DirectoryListing>()),
  "c2s.directory.pick": request(payloads.Nothing, "s2c.directory.picked", shape<{ path: string | null }>()),

  /**
   * A prompt without a `clientSendId` gets no receipt. With one, the journal is consulted before the session's state,
   * and the mode `queue` counts as the same prompt as no mode. If DSH does not know `timeZone`, it is left out.
   */
  "c2s.session.sendPrompt": request(payloads.SendPrompt, "s2c.ack", shape<Receipt | { userSeq: number }>()),
  "c2s.session.delivery": request(payloads.Delivery, "s2c.ack", shape<Receipt>()),
  "c2s.session.queue.update": request(payloads.QueueUpdate, "s2c.ack", shape<SessionId & { itemId: string }>()),
  /** Waits for a prompt that is still on its way to the session. It also pauses a goal that is at work. */
  "c2s.session.cancel": request(payloads.Session, "s2c.ack", shape<SessionId>()),

  "c2s.session.skills": request(payloads.Session, "s2c.session.skills", shape<SessionId & { skills: Skill[] }>()),
  "c2s.session.commands": request(
    payloads.Session,
    "s2c.session.commands",
    shape<SessionId & { commands: Command[]; permissions: boolean; export: boolean }>(),
  ),
  "c2s.session.permissions": request(payloads.Session, "s2c.session.permissions", shape<SessionId & Permissions>()),
  "c2s.session.command": request(
    payloads.RunCommand,
    "s2c.session.commandResult",
    // Our extension: `replayed`, for a `clientRequestId` that has run before. The result then has no text.
    shape<SessionId & CommandResult & { replayed?: true }>(),
  ),
  /**
   * Archived and empty sessions, and subagents, are left out. Sessions come from the bridge's own list, because DSH
   * would read every log for each query.
   */
  "c2s.session.references": request(
    payloads.References,
    "s2c.session.references",
    shape<SessionId & References & { query: string }>(),
  ),
  /**
   * In an archived session a goal can be edited, paused and cleared, but not created or resumed. Any refusal by DSH is
   * `rejected` with `E_BUSY`.
   */
  "c2s.session.goal.manage": request(payloads.ManageGoal, "s2c.session.control.receipt", shape<ControlReceipt>()),
  "c2s.session.control.status": request(payloads.ControlStatus, "s2c.session.control.receipt", shape<ControlReceipt>()),
  /**
   * Before DSH 0.1.5 it is recorded by `/feedback`, with the category in the text. Depending on its settings, DSH takes
   * feedback as leave to share the session's log.
   */
  "c2s.session.feedback": request(payloads.Feedback, "s2c.ack", shape<SessionId>()),

  /**
   * Leaves out tasks that have ended and those with an `rrule`, and cannot show that a task is paused. It has no
   * further page.
   */
  "c2s.schedule.list": request(
    payloads.Session,
    "s2c.schedule.snapshot",
    shape<SessionId & { tasks: SessionTask[] }>(),
  ),
  "c2s.schedule.history": request(
    payloads.ScheduleHistory,
    "s2c.schedule.history",
    shape<{ sessionId?: string | undefined; history: ScheduleHistory }>(),
  ),
  "c2s.schedule.create": request(payloads.ScheduleCreate, "s2c.schedule.updated", shape<SessionTaskUpdated>()),
  "c2s.schedule.update": request(payloads.ScheduleUpdate, "s2c.schedule.updated", shape<SessionTaskUpdated>()),
  "c2s.schedule.delete": request(payloads.ScheduleDelete, "s2c.schedule.updated", shape<SessionTaskUpdated>()),
  "c2s.schedule.host.list": request(payloads.HostScheduleList, "s2c.schedule.host.snapshot", shape<HostTaskPage>()),
  "c2s.schedule.host.view": request(payloads.ScheduleView, "s2c.schedule.host.task", shape<{ task: HostTask }>()),
  "c2s.schedule.host.create": request(payloads.HostScheduleCreate, "s2c.schedule.updated", shape<HostTaskUpdated>()),
  "c2s.schedule.host.edit": request(payloads.HostScheduleEdit, "s2c.schedule.updated", shape<HostTaskUpdated>()),
  "c2s.schedule.host.run": request(payloads.ScheduleRun, "s2c.schedule.updated", shape<HostTaskUpdated>()),
  "c2s.schedule.host.deleteEnded": request(payloads.ScheduleChange, "s2c.schedule.updated", shape<HostTaskUpdated>()),
  "c2s.schedule.host.limits": request(
    payloads.Nothing,
    "s2c.schedule.host.limits",
    shape<{ newSessionIntervalSeconds: number }>(),
  ),

  "c2s.pending.list": request(
    payloads.Nothing,
    "s2c.pending.snapshot",
    shape<{ approvals: PendingApproval[]; questions: PendingQuestion[] }>(),
  ),
  "c2s.approval.respond": request(payloads.ApprovalResponse, "s2c.ack", shape<Empty>()),
  /**
   * Our extension. It fails while DSH hangs, so `pending` means that no answer is on its way. A question is only ever
   * `pending` or `unknown`.
   */
  "c2s.approval.outcome": request(
    payloads.Approval,
    "s2c.approval.outcome",
    shape<{ requestId: string; outcome: ApprovalOutcome }>(),
  ),
  "c2s.question.respond": request(payloads.QuestionResponse, "s2c.ack", shape<Empty>()),

  /** `preferences` stay with the device until it sends others. */
  "c2s.push.register": request(payloads.PushRegister, "s2c.ack", shape<{ enabled: boolean }>()),
  "c2s.widget.push.register": request(payloads.PushRegister, "s2c.ack", shape<{ enabled: boolean }>()),
  "c2s.liveActivity.register": request(payloads.LiveActivityRegister, "s2c.ack", shape<{ enabled: boolean }>()),
  "c2s.liveActivity.unregister": request(payloads.LiveActivity, "s2c.ack", shape<Empty>()),
  // Our extension, with the capability `webPush`: this request and the next.
  "c2s.webPush.register": request(payloads.WebPushRegister, "s2c.ack", shape<{ enabled: boolean }>()),
  "c2s.webPush.unregister": request(payloads.Nothing, "s2c.ack", shape<{ enabled: boolean }>()),
};

export type RequestType = keyof typeof REQUESTS;
/** As a client writes it. */
export type RequestPayload<T extends RequestType> = z.input<typeof REQUESTS[T]["payload"]>;
/** As a handler gets it: checked, and with the defaults filled in. */
export type ParsedPayload<T extends RequestType> = z.output<typeof REQUESTS[T]["payload"]>;
export type ReplyType<T extends RequestType> = typeof REQUESTS[T]["replyType"];
export type ReplyPayload<T extends RequestType> = typeof REQUESTS[T]["replyShape"];

/** The requests that get no reply. */
export type UnansweredType = { [T in RequestType]: ReplyType<T> extends undefined ? T : never }[RequestType];
export type AnsweredType = Exclude<RequestType, UnansweredType>;

/** `replyType` is undefined for a request that gets no reply. */
function request<Schema extends z.ZodType, Type extends `s2c.${string}` | undefined, Shape>(
  payload: Schema,
  replyType: Type,
  replyShape: Shape,
) {
  return { payload, replyType, replyShape };
}

/** Carries a type into the table. The bridge makes the replies itself, so they need no check while it runs. */
function shape<Shape>(): Shape {
  return undefined as Shape;
}
