// Lists and runs DSH's slash commands, and makes the calls that DSH's web page offers beside them: permission presets,
// feedback and export. Both of DSH's APIs have these endpoints under the same names.
import * as z from "zod";
import { MINUTE } from "../runtime/clock.ts";
import { HostError, isHostError } from "./errors.ts";
import type { Rpc } from "./rpc.ts";
import { Command, CommandResult, type Permissions, type Projections } from "./schemas.ts";

/** As long as the apps wait for a command or an export. DSH aborts a command whose call is dropped. */
const TIMEOUT_MS = 10 * MINUTE;
/** DSH does not say what a permission preset allows, so the user is asked to confirm any preset but these. */
const SANDBOXED_PRESETS = new Set(["read-only", "workspace-write"]);

/** DSH names its presets without a session only from 0.1.7. These are the ones that every release ships with. */
const USUAL_PRESETS = [...SANDBOXED_PRESETS, "danger-full-access"].map((value) => ({ value, name: value }));

const Presets = z.array(z.object({ value: z.string(), name: z.string(), description: z.string().optional() }));
const PermissionProjection = z.object({ currentValue: z.string().optional(), options: Presets.optional() });

export interface CommandRequest {
  sessionId: string;
  line: string;
  attachments: (({ type: "image"; mediaType: string } | { type: "document" }) & { name: string; data: string })[];
}

interface CommandsOptions {
  rpc: Rpc;
  projectionsOf(sessionId: string): Promise<Projections | undefined>;
  /**
   * Set if this DSH is known to take a command's attachments as `images`. From 0.1.3 the argument is
   * `submittedAttachments`. When this is unset, the newer name is tried first.
   */
  takesImages?: true;
}

export class Commands {
  readonly #options: CommandsOptions;

  constructor(options: CommandsOptions) {
    this.#options = options;
  }

  /** As a side effect, DSH loads the session. */
  list(sessionId: string): Promise<Command[]> {
    return this.#call("commands/list", { agentId: sessionId }, z.array(Command));
  }

  async run({ sessionId: agentId, line, attachments }: CommandRequest): Promise<CommandResult> {
    const execute = (args: object) =>
      this.#call("commands/execute", { agentId, line, ...args }, CommandResult.optional());
    const submittedAttachments = await Array.fromAsync(attachments, async (attachment) => {
      if (attachment.type === "image") return attachment;
      // The app sends a document's text, not its file.
      const request = { name: `${attachment.name}.txt`, data: attachment.data };
      const receipt = await this.#call("fileUploads/upload", { agentId, request }, z.object({ receiptId: z.string() }));
      return { type: "file", ...receipt };
    });
    const withImages = () => execute({ images: submittedAttachments.map(({ type: _, ...image }) => image) });
    // DSH checks the names of the arguments before it does anything, so trying again cannot run the command twice.
    const result =
      await (this.#options.takesImages
        ? withImages()
        : execute({ submittedAttachments }).catch((error) =>
          error.code === "gateway/arguments-invalid" ? withImages() : Promise.reject(error)
        ));
    if (!result) throw new HostError("not-found", "DSH has no such command");
    return result;
  }

  async permissions(sessionId: string): Promise<Permissions> {
    const projection = PermissionProjection.safeParse(
      (await this.#options.projectionsOf(sessionId))?.values.permissions,
    );
    const { currentValue, options } = projection.data ?? {};
    return { currentValue, options: options?.map(withConfirmation) ?? await this.permissionPresets() };
  }

  /** The presets that a new session can have. */
  async permissionPresets(): Promise<Permissions["options"]> {
    const { options } = await this.#call("permissionPresets/catalog", {}, z.object({ options: Presets }))
      .catch((error) => isHostError(error, "unsupported") ? { options: USUAL_PRESETS } : Promise.reject(error));
    return options.map(withConfirmation);
  }

  async feedback({ sessionId, text, category }: { sessionId: string; text: string; category?: string | undefined }) {
    await this.list(sessionId);
    const request = { sessionId, text: text.trim() || undefined, category };
    const isRecorded = await this.#call("sessionFeedback/record", { request }, z.object({ ok: z.boolean() })).then(
      ({ ok }) => ok,
      async (error) => {
        if (!isHostError(error, "unsupported")) throw error;
        // Before 0.1.5 there is only the command, which has no category.
        const line = `/feedback ${category ? `[${category}] ` : ""}${text}`;
        return (await this.run({ sessionId, line, attachments: [] })).result.kind === "success";
      },
    );
    if (!isRecorded) throw new HostError("invalid", "DSH did not record the feedback");
  }

  /** A ZIP of the session's log, with its subagents and attachments. */
  export(sessionId: string, signal: AbortSignal): AsyncIterable<Uint8Array> {
    const query = new URLSearchParams({ sessionId, includeDescendants: "true" });
    return this.#options.rpc.download(`session.export?${query}`, { signal, timeoutMs: TIMEOUT_MS });
  }

  #call<T>(endpoint: string, args: object, returns: z.ZodType<T>): Promise<T> {
    const isRun = endpoint === "commands/execute";
    return this.#options.rpc.call(endpoint, { args }, { returns, ...isRun && { timeoutMs: TIMEOUT_MS } });
  }
}

function withConfirmation(preset: z.infer<typeof Presets>[number]): Permissions["options"][number] {
  return { ...preset, confirmation: !SANDBOXED_PRESETS.has(preset.value) };
}
