// What phones can ask DSH to do or to look up. Protocol v1 passes most of its calls through `invoke`. Prompts are in
// prompts.ts, and answers in asks.ts.
import type { CommandRequest } from "../host/commands.ts";
import { listDirectory } from "../host/directories.ts";
import { HostError, isHostError } from "../host/errors.ts";
import type { Host, StreamReader } from "../host/host.ts";
import type { ModelSelection, WorkspaceView } from "../protocol/objects.ts";
import type { Cancel } from "../runtime/clock.ts";
import type { Catalog } from "./catalog.ts";
import { forkPoint } from "./history.ts";
import type { Prompts } from "./prompts.ts";

type Session = { sessionId: string };

/** Each action fails with a {@link HostError}, whose kind is `unreachable` while DSH is down. */
export class Actions {
  readonly #host: () => Host;
  readonly #catalog: Catalog;
  readonly #prompts: Prompts;

  constructor(host: () => Host, { catalog, prompts }: { catalog: Catalog; prompts: Prompts }) {
    this.#host = host;
    this.#catalog = catalog;
    this.#prompts = prompts;
  }

  create(request: { workspaceId: string } | { cwd: string }) {
    return this.#host().create(request);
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
    if (!this.#catalog.isListed(sessionId)) {
      throw new HostError("not-found", "There is no such session, or it is archived or a subagent");
    }
    if (atSeq === undefined) return await host.fork({ sessionId });
    const point = await forkPoint(host, sessionId, atSeq);
    if (point === undefined) throw new HostError("not-found", `The session has no seq ${atSeq}`);
    return await host.fork({ sessionId, atSeq: point });
  }

  /** Stops the turn, also one whose prompt is still on its way to DSH. */
  async cancel({ sessionId }: Session): Promise<void> {
    await this.#prompts.untilLogged(sessionId);
    await this.#host().cancel({ sessionId });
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

  async createWorkspace(request: { path: string }): Promise<{ workspace: WorkspaceView; created: boolean }> {
    const { workspace, created } = await this.#host().createWorkspace(request);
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

  skills(sessionId: string) {
    return this.#host().skills({ sessionId });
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
    const command = (await commands.list(request.sessionId)).find((command) => command.name === name);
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
}
