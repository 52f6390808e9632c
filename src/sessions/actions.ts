// What phones can ask DSH to do or to look up. Protocol v1 passes most of its calls through `invoke`. Prompts are in
// prompts.ts, and answers in asks.ts.
import type { CommandRequest } from "../host/commands.ts";
import { isMissing, listDirectory, makeDirectory } from "../host/directories.ts";
import { HostError, isHostError } from "../host/errors.ts";
import type { CreateRequest, Host, StreamReader } from "../host/host.ts";
import type { GoalRef } from "../protocol/goals.ts";
import type { ModelSelection, NewSessionOptions, WorkspaceView } from "../protocol/objects.ts";
import { PROJECT_REFUSALS } from "../protocol/project.ts";
import type { ParsedPayload } from "../protocol/requests.ts";
import type { Cancel } from "../runtime/clock.ts";
import { messageOf } from "../runtime/text.ts";
import type { Background } from "./background.ts";
import type { Catalog } from "./catalog.ts";
import { forkPoint } from "./history.ts";
import type { Prompts } from "./prompts.ts";
import { findReferences } from "./references.ts";

type Session = { sessionId: string };
type WithoutIds<T> = T extends unknown ? Omit<T, "sessionId" | "clientRequestId"> : never;

/** Each action fails with a {@link HostError}, whose kind is `unreachable` while DSH is down. */
export class Actions {
  readonly #host: () => Host;
  readonly #catalog: Catalog;
  readonly #prompts: Prompts;
  readonly #background: Background;

  constructor(host: () => Host, parts: { catalog: Catalog; prompts: Prompts; background: Background }) {
    this.#host = host;
    this.#catalog = parts.catalog;
    this.#prompts = parts.prompts;
    this.#background = parts.background;
  }

  /** DSH would make the folder of a project anew, empty, if it had been moved or deleted. So that is refused here. */
  async create(request: CreateRequest) {
    const host = this.#host();
    const project = this.#catalog.workspaces().find(({ id, path }) =>
      "cwd" in request ? path === request.cwd : id === request.workspaceId
    );
    await refuseMissing(project?.path);
    return await host.create(request);
  }

  /** A choice that DSH fails to list is left out, since a session can be made without it. */
  async newSessionOptions(): Promise<NewSessionOptions> {
    const host = this.#host();
    const [presets, permissions, catalog] = await Promise.all([
      host.agentPresets().catch(() => []),
      host.capabilities.commands ? host.commands.permissionPresets().catch(() => []) : [],
      host.modelCatalog().catch(() => undefined),
    ]);
    const usable = presets.filter(({ broken }) => !broken).map(({ broken: _, ...preset }) => preset);
    return { presets: usable, permissions, models: catalog?.groups ?? [], defaultModel: catalog?.default };
  }

  workspaces(): Promise<WorkspaceView[]> {
    return Promise.all(
      this.#catalog.workspaces().map(async (view) => await isMissing(view.path) ? { ...view, isMissing: true } : view),
    );
  }

  rename(request: Session & { title: string }) {
    return this.#host().rename(request);
  }

  archive(request: Session) {
    return this.#host().archiveSession(request);
  }

  unarchive(request: Session) {
    return this.#host().unarchiveSession(request);
  }

  /** Returns the new session's id. `atSeq` is the seq of the last row that the fork should have. */
  async fork({ sessionId, atSeq }: Session & { atSeq?: number | undefined }): Promise<string> {
    const host = this.#host();
    if (!this.#catalog.isListed(sessionId)) throw notListed();
    // DSH would make the fork, and then fail to add it to the project.
    await refuseMissing(this.#catalog.workspaces().find(({ sessionIds }) => sessionIds.includes(sessionId))?.path);
    if (atSeq === undefined) return await host.fork({ sessionId });
    const point = await forkPoint(host, sessionId, atSeq);
    if (point === undefined) throw new HostError("not-found", `The session has no seq ${atSeq}`);
    return await host.fork({ sessionId, atSeq: point });
  }

  /** Stops the turn, also one whose prompt is still on its way to DSH, and pauses a goal that would start another. */
  async cancel({ sessionId }: Session): Promise<void> {
    await this.#prompts.untilLogged(sessionId);
    const subagent = await this.#background.addressOf(sessionId);
    if (subagent) return await this.#host().interruptSubagent(subagent);
    // The turn is stopped even if the goal cannot be paused.
    await this.#pauseGoal(sessionId).finally(() => this.#host().cancel({ sessionId }));
  }

  /** Fails with `busy` if the goal is no longer `expectedGoal`. */
  async changeGoal(sessionId: string, change: WithoutIds<ParsedPayload<"c2s.session.goal.manage">>): Promise<GoalRef> {
    const host = this.#host();
    // Archiving does not halt a goal, so that must remain possible. It only may not be started there.
    const starts = change.action === "create" || change.action === "resume";
    const isSession = this.#catalog.familyOf(sessionId)[0]?.kind === "session";
    if (!isSession || (starts && !this.#catalog.isListed(sessionId))) throw notListed();
    if (change.action === "edit") {
      return await host.changeGoal(sessionId, { action: "edit", ref: change.expectedGoal, request: change.patch });
    }
    if (change.action !== "create") {
      return await host.changeGoal(sessionId, { action: change.action, ref: change.expectedGoal });
    }
    // DSH takes no ref for a new goal, so it is compared here. Reading the log's end brings the goal as it is now.
    await host.page({ sessionId, maxMessages: 1 }).catch(beforeAnyEffect);
    const { goal } = this.#catalog.goalStateOf(sessionId);
    if (goal?.id !== change.expectedGoal?.id || goal?.revision !== change.expectedGoal?.revision) {
      throw new HostError("busy", "The session's goal has changed");
    }
    return await host.changeGoal(sessionId, { action: "create", request: change.patch });
  }

  references(request: Session & { query: string }) {
    return findReferences(this.#host(), this.#catalog, request);
  }

  /** False if it is too late to steer. */
  updateQueue(request: Session & { itemId: string; action: "remove" | "steer" }) {
    return this.#host().updateQueue(request);
  }

  models(request: Session) {
    return this.#host().models(request);
  }

  selectModel(request: Session & ModelSelection) {
    return this.#host().selectModel(request);
  }

  async createWorkspace({ path, makeFolder }: { path: string; makeFolder: boolean }) {
    const host = this.#host();
    if (makeFolder) await makeDirectory(path);
    const { workspace, created } = await host.createWorkspace({ path });
    return { workspace: this.#catalog.viewOf(workspace), created };
  }

  /** Without `path`, the home directory. */
  listDirectory(path: string | undefined) {
    return listDirectory(this.#host(), path);
  }

  /** Opens a dialog on the computer's screen. Null if it was dismissed. */
  pickDirectory(signal: AbortSignal) {
    return this.#host().pickDirectory(signal);
  }

  attachment(request: Session & { attachmentId: string }) {
    return this.#host().attachment(request);
  }

  /** A ZIP of the session's log. */
  exportLog(sessionId: string, signal: AbortSignal) {
    return this.#host().commands.export(sessionId, signal);
  }

  commands(sessionId: string) {
    return this.#host().commands.list(sessionId);
  }

  permissions(sessionId: string) {
    return this.#host().commands.permissions(sessionId);
  }

  /** With `expectedDefinitionId`, it runs only if the name still means the command that the person chose. */
  async runCommand(name: string, request: CommandRequest, expectedDefinitionId: string | undefined) {
    const { commands } = this.#host();
    const command = (await commands.list(request.sessionId).catch(beforeAnyEffect)).find((command) =>
      command.name === name
    );
    if (!command) throw new HostError("not-found", `This session has no command /${name}`);
    if (expectedDefinitionId !== undefined && expectedDefinitionId !== command.definitionId) {
      throw new HostError("not-found", `/${name} is now another command. Choose it again`);
    }
    if (request.attachments.length > 0 && !command.input?.attachments) {
      throw new HostError("invalid", `/${name} takes no attachments`);
    }
    return await commands.run(request);
  }

  feedback(request: Session & { text: string; category?: string | undefined }) {
    return this.#host().commands.feedback(request);
  }

  /** For protocol v1, which passes DSH's own calls on. The caller decides which endpoints are allowed. */
  invoke(endpoint: string, args: Record<string, unknown>, signal: AbortSignal) {
    return this.#host().invoke(endpoint, args, signal);
  }

  /** Like `invoke`, for the stream `session/follow`. */
  stream(request: object, reader: StreamReader): Cancel {
    return this.#host().stream(request, reader);
  }

  /**
   * A health check that asks for a made-up session. DSH answers "not found" only if it is responsive and accepts the
   * login, so any other failure is passed on.
   */
  async probe(): Promise<void> {
    await this.#host().page({ sessionId: crypto.randomUUID(), maxMessages: 1 })
      .catch((error) => isHostError(error, "not-found") || Promise.reject(error));
  }

  /** DSH pauses a goal itself when a round is cancelled, but a cancel that falls between two rounds does nothing. */
  async #pauseGoal(sessionId: string): Promise<void> {
    const goal = this.#catalog.familyOf(sessionId)[0]?.goalState.goal;
    if (goal?.phase !== "active" || goal.activation === "disarmed") return;
    await this.#host().changeGoal(sessionId, { action: "pause", ref: { id: goal.id, revision: goal.revision } })
      // A goal that has just changed was paused, has ended, or is the concern of whoever changed it.
      .catch((error) => isHostError(error, "busy") || Promise.reject(error));
  }
}

async function refuseMissing(folder: string | undefined): Promise<void> {
  if (folder !== undefined && await isMissing(folder)) throw new HostError("not-found", PROJECT_REFUSALS.noFolder);
}

function notListed(): HostError {
  return new HostError("not-found", "There is no such session, or it is archived or a subagent");
}

/** For a read that comes before an action. However the read fails, the action is known not to have been carried out. */
function beforeAnyEffect(error: unknown): never {
  throw isHostError(error, "uncertain") ? new HostError("unreachable", messageOf(error)) : error;
}
