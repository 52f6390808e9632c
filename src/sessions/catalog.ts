// The bridge's copy of DSH's sessions and workspaces. It makes the session list that phones see, and reports changes to
// that list in batches.
import type { HostSignal } from "../host/host.ts";
import type { HostJob, HostSession, Projections, Workspace } from "../host/schemas.ts";
import { isJobRunning } from "../protocol/background.ts";
import type { SessionSummary, WorkspaceView } from "../protocol/objects.ts";
import { KIB } from "../runtime/bytes.ts";
import type { Cancel, Clock } from "../runtime/clock.ts";
import type { Change } from "./changes.ts";
import { GoalState } from "./goals.ts";
import type { Progress } from "./progress.ts";
import { backgroundOf, familyOf, KEPT_PROJECTIONS, type SessionState, summarize } from "./summary.ts";
import { firstPage, truncateJson } from "./truncate.ts";
import type { SessionTimes } from "./turn_outcome.ts";

/** One step of a turn changes several projections. Changes within this time are reported together. */
const BATCH_MS = 100;
/**
 * The budget for the active archived sessions. It is small because they share a frame with a whole page of the list.
 */
const ARCHIVED_ACTIVE_BYTES = 64 * KIB;

interface CatalogOptions {
  clock: Clock;
  failedTurns: SessionTimes;
  pendingOf(sessionId: string): Pick<SessionSummary, "pendingApproval" | "pendingQuestion">;
  /** A job or a subagent of a top-level session has changed. */
  onBackgroundChange(sessionId: string): void;
  emit(change: Change): void;
}

export class Catalog {
  readonly #options: CatalogOptions;
  readonly #states = new Map<string, SessionState>();
  readonly #workspaces = new Map<string, Workspace>();
  readonly #workspaceIds = new Map<string, string>();
  #archived = new Set<string>();
  /** The list as it was last reported. */
  readonly #listed = new Map<string, SessionSummary>();
  /** The archived sessions that run or wait for an answer, as they were last reported. */
  readonly #archivedActive = new Map<string, SessionSummary>();
  readonly #changed = new Set<string>();
  #cancelFlush: Cancel | undefined;

  constructor(options: CatalogOptions) {
    this.#options = options;
  }

  /** Replaces everything, and reports nothing: phones are told to resync instead. */
  reset({ sessions, workspaces, archivedSessionIds }: Extract<HostSignal, { type: "baseline" }>): void {
    const known = new Map(this.#states);
    for (const map of [this.#states, this.#workspaces, this.#workspaceIds, this.#listed, this.#archivedActive]) {
      map.clear();
    }
    this.#archived = new Set(archivedSessionIds);
    for (const workspace of workspaces) this.putWorkspace(workspace.workspaceId, workspace);
    for (const session of sessions) this.add(session);
    // DSH's list has the time of the last prompt, but not when or how its turn ended. So those are restored from what
    // the bridge knew.
    const { failedTurns } = this.#options;
    for (const [id, failedAt] of failedTurns.times) {
      const state = this.#states.get(id);
      if (state?.status === "idle" && state.lastActivityTs <= failedAt) this.setStatus(id, "error", failedAt);
      else failedTurns.set(id);
    }
    for (const [id, state] of this.#states) {
      state.lastActivityTs = Math.max(state.lastActivityTs, known.get(id)?.lastActivityTs ?? 0);
    }
    this.#takeChanges();
  }

  add({ sessionId, origin, parentSessionId, cwd, blank, running, updatedAt, projections }: HostSession): void {
    const state = this.#touch(sessionId);
    state.cwd ??= cwd;
    if (projections) this.project(sessionId, projections);
    // DSH also "adds" an old session whenever it loads one.
    if (state.kind) return;
    state.kind = origin === "subagent" ? "subagent" : "session";
    state.parentId = parentSessionId;
    state.blank &&= blank;
    state.lastActivityTs = Math.max(state.lastActivityTs, updatedAt);
    if (running) state.status = "running";
    // A goal that is armed keeps its session running.
    else if (state.status !== "running") state.goalState.setActivation("disarmed");
    if (state.kind === "subagent" && parentSessionId) (this.#touch(parentSessionId).subagents ??= []).push(state);
    this.#noteSubagentChange(state);
  }

  project(sessionId: string, { asOfSeq: seq, values }: Projections): void {
    if ("goal" in values) this.#touch(sessionId).goalState.project(values.goal, seq);
    for (const key of KEPT_PROJECTIONS) {
      if (!(key in values)) continue;
      const { projections } = this.#touch(sessionId);
      if (seq >= (projections[key]?.seq ?? -Infinity)) projections[key] = { seq, value: values[key] };
    }
  }

  setStatus(sessionId: string, status: SessionSummary["status"], ts = 0): void {
    const state = this.#touch(sessionId);
    Object.assign(state, {
      status,
      blank: false,
      progress: { lastReply: state.progress.lastReply, compacting: state.progress.compacting },
      lastActivityTs: Math.max(state.lastActivityTs, ts),
    });
    this.#options.failedTurns.set(sessionId, status === "error" ? state.lastActivityTs : undefined);
    this.#noteSubagentChange(state);
  }

  setProgress(sessionId: string, fields: Progress): void {
    Object.assign(this.#touch(sessionId).progress, fields);
  }

  /** The model is answering again. This is called for each token, so it marks no change unless there is one. */
  clearRetry(sessionId: string): void {
    if (this.#states.get(sessionId)?.progress.retry) this.setProgress(sessionId, { retry: undefined });
  }

  setJobs(sessionId: string, jobs: HostJob[]): void {
    if (jobs.length === 0 && !this.#states.get(sessionId)?.jobs) return;
    this.#touch(sessionId).jobs = jobs;
    this.#noteBackgroundChange(sessionId);
  }

  /** For changing what is known of the goal, so the session's summary is made anew afterwards. */
  goalStateOf(sessionId: string): GoalState {
    return this.#touch(sessionId).goalState;
  }

  /** How many events the session's log has for each call to the model, if DSH has said. */
  eventsPerStep(sessionId: string): number | undefined {
    const { seq = 0, value } = this.#states.get(sessionId)?.projections.sessionStats ?? {};
    const { steps } = Object(value);
    return typeof steps === "number" ? seq / Math.max(1, steps) : undefined;
  }

  /** Without `workspace`, removes it. */
  putWorkspace(workspaceId: string, workspace?: Workspace): void {
    const old = this.#workspaces.get(workspaceId);
    if (workspace) this.#workspaces.set(workspaceId, workspace);
    else this.#workspaces.delete(workspaceId);
    const [before, after] = [new Set(old?.sessionIds), new Set(workspace?.sessionIds)];
    for (const id of before) if (this.#workspaceIds.get(id) === workspaceId) this.#workspaceIds.delete(id);
    for (const id of after) this.#workspaceIds.set(id, workspaceId);
    const looksTheSame = old?.title === workspace?.title && old?.path === workspace?.path;
    for (const id of looksTheSame ? before.symmetricDifference(after) : before.union(after)) this.markChanged(id);
  }

  setArchived(sessionIds: string[]): void {
    const archived = new Set(sessionIds);
    for (const id of archived.symmetricDifference(this.#archived)) this.markChanged(id);
    this.#archived = archived;
  }

  markChanged(sessionId: string): void {
    this.#changed.add(sessionId);
    this.#cancelFlush ??= this.#options.clock.after(BATCH_MS, () => this.flush());
  }

  /** Reports the changes so far without waiting for more. */
  flush(): void {
    const { upserted, removedIds, isArchiveChanged } = this.#takeChanges();
    // The archived list goes out first. Otherwise a running session that is being archived would briefly be in neither
    // list.
    if (isArchiveChanged) this.#options.emit({ type: "archived-active", sessions: this.listArchivedActive() });
    if (upserted.length + removedIds.length > 0) this.#options.emit({ type: "list", upserted, removedIds });
  }

  /** Newest first. Subagents and archived sessions are left out. */
  list(): SessionSummary[] {
    this.flush();
    return [...this.#listed.values()].sort(newestFirst);
  }

  /** Newest first. */
  listArchived(): SessionSummary[] {
    const states = [...this.#archived].flatMap((id) => this.#states.get(id) ?? []);
    return states.filter(({ kind }) => kind === "session").map((state) => this.#summarize(state)).sort(newestFirst);
  }

  /** Archiving does not stop a turn, so a person must still be able to find and stop it. */
  listArchivedActive(): SessionSummary[] {
    const brief = this.#archivedActive.values().map((summary) => truncateJson(summary, ARCHIVED_ACTIVE_BYTES / 8));
    return firstPage(brief, ARCHIVED_ACTIVE_BYTES);
  }

  /** As last reported. */
  summaryOf(sessionId: string): SessionSummary | undefined {
    return this.#listed.get(sessionId);
  }

  titleOf(sessionId: string): string {
    const title = this.#states.get(sessionId)?.projections.title?.value;
    return typeof title === "string" ? title : "";
  }

  folderOf(sessionId: string): string | undefined {
    return this.#states.get(sessionId)?.cwd;
  }

  get archived(): ReadonlySet<string> {
    return this.#archived;
  }

  isListed(sessionId: string): boolean {
    return this.#states.get(sessionId)?.kind === "session" && !this.#archived.has(sessionId);
  }

  hasParent(sessionId: string): boolean {
    return this.#states.get(sessionId)?.parentId !== undefined;
  }

  /** The session, the one that it was forked from, and so on. */
  lineageOf(sessionId: string): string[] {
    const ids = new Set([sessionId]);
    for (const id of ids) ids.add(this.#states.get(id)?.parentId ?? id);
    return [...ids];
  }

  /** Subagents and archived sessions count too. */
  get isAnyRunning(): boolean {
    return this.#states.values().some(({ status }) => status === "running");
  }

  /** Whether a job that began after `time` still runs. */
  hasJobSince(time: number): boolean {
    return this.#states.values().some(({ jobs }) => jobs?.some((job) => isJobRunning(job) && job.startedAt > time));
  }

  isRunning(sessionId: string): boolean {
    return this.#states.get(sessionId)?.status === "running";
  }

  hasBackgroundWork(sessionId: string): boolean {
    const state = this.#states.get(sessionId);
    const counts = state?.kind === "session" ? backgroundOf(state) : undefined;
    return Boolean(counts?.jobs || counts?.subagents);
  }

  /** The session and all the subagents below it. Empty if there is no such session. */
  familyOf(sessionId: string): SessionState[] {
    const state = this.#states.get(sessionId);
    return state?.kind ? familyOf(state) : [];
  }

  /** For a subagent, the top-level session that it works for. For any other session, its own id. */
  ownerOf(sessionId: string): string {
    const state = this.#states.get(sessionId);
    return state?.kind === "subagent" && state.parentId ? this.ownerOf(state.parentId) : sessionId;
  }

  /** All workspaces, ordered by their newest session, newest first. */
  workspaces(): WorkspaceView[] {
    const order = new Map(this.list().map(({ id }, index) => [id, index]));
    const rank = ({ sessionIds }: WorkspaceView) =>
      sessionIds.reduce((best, id) => Math.min(best, order.get(id) ?? best), order.size);
    return [...this.#workspaces.values()].map((workspace) => this.viewOf(workspace)).sort((a, b) => rank(a) - rank(b));
  }

  viewOf({ workspaceId: id, title, path, sessionIds }: Workspace): WorkspaceView {
    return { id, title, path, sessionIds: sessionIds.filter((id) => !this.#archived.has(id)) };
  }

  stop(): void {
    this.#cancelFlush?.();
    this.#cancelFlush = undefined;
  }

  #touch(id: string): SessionState {
    this.markChanged(id);
    return this.#states.getOrInsertComputed(
      id,
      () => ({
        id,
        blank: true,
        status: "idle",
        lastActivityTs: 0,
        progress: {},
        projections: {},
        goalState: new GoalState(),
        backgroundRevision: 0,
      }),
    );
  }

  #noteSubagentChange({ id, kind }: SessionState): void {
    if (kind === "subagent") this.#noteBackgroundChange(id);
  }

  #noteBackgroundChange(sessionId: string): void {
    const ownerId = this.ownerOf(sessionId);
    this.#touch(ownerId).backgroundRevision++;
    this.#options.onBackgroundChange(ownerId);
  }

  #takeChanges() {
    this.stop();
    const upserted: SessionSummary[] = [];
    const removedIds: string[] = [];
    let isArchiveChanged = false;
    for (const id of this.#changed) {
      const state = this.#states.get(id);
      const summary = state?.kind === "session" ? this.#summarize(state) : undefined;
      const [listed, archived] = this.#archived.has(id) ? [undefined, summary] : [summary, undefined];
      const isActive = archived?.status === "running" || archived?.pendingApproval || archived?.pendingQuestion ||
        archived?.goal?.activation === "armed" || (archived && this.hasBackgroundWork(id));
      if (put(this.#archivedActive, id, isActive ? archived : undefined)) isArchiveChanged = true;
      if (!put(this.#listed, id, listed)) continue;
      if (listed) upserted.push(listed);
      else removedIds.push(id);
    }
    this.#changed.clear();
    return { upserted, removedIds, isArchiveChanged };
  }

  #summarize(state: SessionState): SessionSummary {
    const workspace = this.#workspaces.get(this.#workspaceIds.get(state.id) ?? "");
    return summarize(state, workspace, this.#options.pendingOf(state.id));
  }
}

/** Without `summary`, removes the session. Tells whether the list has changed. */
function put(list: Map<string, SessionSummary>, id: string, summary: SessionSummary | undefined): boolean {
  if (!summary) return list.delete(id);
  if (JSON.stringify(summary) === JSON.stringify(list.get(id))) return false;
  list.set(id, summary);
  return true;
}

function newestFirst(a: SessionSummary, b: SessionSummary): number {
  return b.lastActivityTs - a.lastActivityTs;
}
