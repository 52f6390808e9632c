// The `Host` interface: one connection to DSH, as the rest of the bridge sees it. It has calls, and one ordered stream
// of signals that report what DSH does. It uses the words of DSH's current API, and each API has an adapter that
// implements it.
//
// DSH does not replay what a connection missed, and may reuse a `seq` after a crash. So a `Host` never reconnects:
// `link.ts` makes a new one, whose first signal is the whole state.
import type { Cancel } from "../runtime/clock.ts";
import type { Commands } from "./commands.ts";
import type { HostError } from "./errors.ts";
import type { GoalChange } from "./goals.ts";
import type { FileReferences } from "./references.ts";
import type { HostSchedules } from "./schedules.ts";
import type {
  AgentPreset,
  DirectoryListing,
  HostJob,
  HostSession,
  InboxItem,
  ModelCatalog,
  ModelSelection,
  Projections,
  Question,
  SessionEvent,
  SessionModels,
  Skill,
  Workspace,
} from "./schemas.ts";
import type { HostTurnChanges } from "./turn_changes.ts";

/** Calls fail with a {@link HostError}. */
export interface Host {
  readonly api: string;
  readonly capabilities: HostCapabilities;
  readonly commands: Commands;
  /** Unset without the capability `jobControl`. Jobs are signalled all the same. */
  readonly jobs?: Jobs | undefined;
  /** Unset without the capability `schedules`. */
  readonly schedules?: HostSchedules | undefined;
  /** Unset without the capability of that name. */
  readonly turnChanges?: HostTurnChanges | undefined;
  /** False if the log is sure to announce neither deliverables nor changes, and so need not be read for them. */
  readonly logsResources: boolean;
  /** The home directory of the user that DSH runs as. */
  readonly home: string;
  /** Resolves, with the cause, once the connection has ended. A `Host` never reconnects. */
  readonly closed: Promise<string>;
  close(): void;

  /**
   * Starts the signals. A `baseline`, which holds the whole state, and the asks that are waiting are delivered before
   * this returns. What a call changes is signalled before that call resolves.
   */
  watch(listener: (signal: HostSignal) => void): void;

  /**
   * Says which sessions are open on a phone. An adapter that has to subscribe to each session can then do so at once,
   * rather than when it hears that the session is running.
   */
  follow(sessionIds: ReadonlySet<string>): void;

  /** A page of the log, oldest first, that holds at least the last `maxMessages` messages before `beforeSeq`. */
  page(request: PageRequest): Promise<Page>;
  /** All the `user/message` and `assistant/message` events of a log, oldest first. Set where that beats paging. */
  messagesOf?(sessionId: string): AsyncIterable<SessionEvent>;
  create(request: CreateRequest): Promise<{ sessionId: string }>;
  rename(request: { sessionId: string; title: string }): Promise<{ title: string }>;
  prompt(request: PromptRequest & { sessionId: string; mode: "queue" | "steer" }): Promise<void>;
  /** False if it is too late to steer. */
  updateQueue(request: { sessionId: string; itemId: string; action: "remove" | "steer" }): Promise<boolean>;
  /** Returns the new session's id. Up to 0.1.2 the fork has all of the turn that holds `atSeq`. */
  fork(request: { sessionId: string; atSeq?: number }): Promise<string>;
  skills(request: { sessionId: string }): Promise<Skill[]>;
  /** Succeeds for an idle session too. */
  cancel(request: { sessionId: string }): Promise<void>;
  /** For a continuable subagent, as is the next call. */
  promptSubagent(request: PromptRequest & SubagentAddress): Promise<void>;
  interruptSubagent(request: SubagentAddress): Promise<void>;
  /** Returns the goal's new ref. */
  changeGoal(sessionId: string, change: GoalChange): Promise<{ id: string; revision: number }>;
  findFiles(request: { sessionId: string; query: string }): Promise<FileReferences>;
  agentPresets(): Promise<AgentPreset[]>;
  modelCatalog(): Promise<ModelCatalog>;
  attachment(request: { sessionId: string; attachmentId: string }): Promise<{ mediaType: string; data: string }>;
  models(request: { sessionId: string }): Promise<SessionModels>;
  selectModel(request: { sessionId: string } & ModelSelection): Promise<ModelSelection>;
  createWorkspace(request: { path: string }): Promise<{ workspace: Workspace; created: boolean }>;
  archiveSession(request: { sessionId: string }): Promise<void>;
  unarchiveSession(request: { sessionId: string }): Promise<void>;
  listDirectory(request: { path?: string | undefined }): Promise<DirectoryListing>;
  /** Opens a dialog on the computer's screen. Null if it was dismissed. */
  pickDirectory(signal: AbortSignal): Promise<string | null>;
  /** Answers an ask. Fails with `not-found` if the ask is already settled. */
  answer(eventId: string, value: AskResult): Promise<void>;

  /** A call by the Remote API's name, with its arguments and result in that API's shapes. Nothing is checked. */
  invoke(endpoint: string, args: Record<string, unknown>, signal?: AbortSignal): Promise<unknown>;
  /** Like `invoke`, for the stream `session/follow`. */
  stream(request: object, reader: StreamReader): Cancel;
}

export type CreateRequest = ({ workspaceId: string } | { cwd: string }) & { agentPreset?: string | undefined };

export interface SubagentAddress {
  parentSessionId: string;
  childSessionId: string;
}

export interface JobAddress {
  sessionId: string;
  jobId: string;
}

export interface Jobs {
  /** What the job has printed from `offset` on. The agent can still read it afterwards. */
  output(request: JobAddress & { offset: number }): Promise<{ text: string; nextOffset: number; hasGap: boolean }>;
  /** Succeeds for a job that has ended too. */
  kill(request: JobAddress): Promise<void>;
}

export interface StreamReader {
  item(value: unknown): void;
  /** Not called for a stream that the bridge cancels. */
  end(error: HostError): void;
}

export const ALL_CAPABILITIES = {
  models: true,
  sessionManagement: true,
  projectSelection: true,
  promptQueue: true,
  sessionFork: true,
  sessionRestore: true,
  skills: true,
  commands: true,
  references: true,
  goalManagement: true,
  jobControl: true,
  schedules: true,
  schedulesHost: true,
  turnChanges: true,
};
export type HostCapabilities = typeof ALL_CAPABILITIES;

export interface PageRequest {
  sessionId: string;
  /** Exclusive. Without it, the page ends where the log does. */
  beforeSeq?: number | undefined;
  maxMessages: number;
  /** For reading many sessions: DSH must not load this one, which would keep it in memory. It can cost another call. */
  withoutLoading?: true;
}

export interface Page {
  events: SessionEvent[];
  hasMore: boolean;
  /** True if a reply may have begun in this page whose `assistant/message` event comes after the page. */
  endsInReply: boolean;
}

export interface PromptRequest {
  requestId: string;
  content: PromptPart[];
  /** An IANA name. DSH refuses the prompt if it does not know the zone. */
  clientTimeZone?: string | undefined;
}

export type PromptPart =
  | { type: "text"; text: string }
  | { type: "image"; mediaType: string; data: string; name?: string | undefined };

export interface Answer {
  id: string;
  selected: string[];
  custom?: string | undefined;
}

export type AskResult = "allowed-once" | "rejected" | { answers: Answer[] };

/**
 * An approval or a question that waits for a person. Its `eventId` is the same on every connection to one DSH process.
 */
export type HostAsk =
  & { eventId: string; sessionId: string }
  & (
    | { event: "approval/request"; toolName: string; callId?: string | undefined; reason?: string | undefined }
    | { event: "user-questions/request"; questions: Question[] }
  );

/**
 * A frame of one attempt by the model to reply. If DSH keeps the reply, its `assistant/message` event comes before
 * `end`.
 */
export type AssistantStreamFrame =
  | { type: "start"; startedAfterSeq: number }
  | { type: "chunk"; time: number; chunk: { type: "text-delta" | "reasoning-delta"; text: string } }
  | { type: "end" };

/** What a `Host` emits. `event` and `assistant-stream` cover at least every running session. */
export type HostSignal =
  | { type: "baseline"; sessions: HostSession[]; workspaces: Workspace[]; archivedSessionIds: string[] }
  | { type: "added"; session: HostSession }
  /** DSH has unloaded the session, which stays in the list. */
  | { type: "removed"; sessionId: string }
  | { type: "status"; sessionId: string; running: boolean }
  | { type: "projection"; sessionId: string; projections: Projections }
  | { type: "workspace-upsert"; workspace: Workspace }
  | { type: "workspace-remove"; workspaceId: string }
  | { type: "archived"; archivedSessionIds: string[] }
  | { type: "event"; sessionId: string; event: SessionEvent }
  | { type: "assistant-stream"; sessionId: string; frame: AssistantStreamFrame }
  | { type: "queue"; sessionId: string; items: InboxItem[] }
  /** All of a session's jobs, with those that have ended. */
  | { type: "jobs"; sessionId: string; jobs: HostJob[] }
  /** From 0.1.7. It holds for that revision of the goal alone. */
  | { type: "goal-activation"; sessionId: string; id: string; revision: number; activation: "armed" | "disarmed" }
  /** The list of skills or of commands may have changed, for one session or for all. */
  | { type: "command-list"; list: "skills" | "commands"; sessionId?: string | undefined }
  /** A scheduled task was made, changed, run or deleted. DSH does not say which. */
  | { type: "schedules" }
  | { type: "ask"; ask: HostAsk }
  | { type: "settled"; eventId: string };
