// The Remote API endpoints behind the "/" menu of a message box, as the front serves them: commands and their files,
// skills, permission presets and feedback.
import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { Refusal } from "./errors.ts";
import { logEvent } from "./log.ts";

/** A command's `definitionId` is the name of its package. */
const PACKAGES = { export: "session-log-export", permission: "permission-presets", plan: "plan-mode" };

function currentDescriptor({ name, description, input }) {
  const definitionId = `@deepseek-ai/dsh-${PACKAGES[name] ?? `command-${name}`}`;
  return { definitionId, name, description, input: input && { hint: input.hint, attachments: input.images } };
}

export function slashCommands(mirror, uploads) {
  const { upstream, current } = mirror;
  const list = (agentId) => upstream.call("commands/list", { args: { agentId } });
  // A client that hangs up aborts its command.
  const execute = (args, { signal }) => upstream.call("commands/execute", { args }, { signal });

  /** The host has no files, so the front checks them, notes the command in `uploads`, and passes on only the images. */
  async function executeWithFiles({ agentId, line, submittedAttachments }, call) {
    const ofType = (wanted) => submittedAttachments.filter(({ type }) => type === wanted);
    const files = ofType("file").map(({ receiptId }) =>
      uploads.find((upload) => upload.receiptId === receiptId && upload.sessionId === agentId)
    );
    if (files.length) {
      const command = (await list(agentId)).find(({ name }) => line.split(/[\t\n\r ]/)[0] === `/${name}`);
      if (!command) return;
      const failure = (text) => ({ commandId: `cmd-${crypto.randomUUID()}`, result: { kind: "error", text } });
      if (!command.input?.images) return failure(`/${command.name} takes no attachments`);
      if (files.includes(undefined)) return failure("This session has no upload with that receipt");
      for (const file of files) file.lines.push(line);
    }
    const images = ofType("image").map(({ type: _, ...image }) => image);
    const execution = await execute({ agentId, line, images }, call);
    const seq = execution?.result.sourceEventSeq;
    if (seq !== undefined) {
      execution.result.sourceEventSeq = (await mirror.exclusive(() => mirror.logThrough(agentId, seq))).seqs[seq];
    }
    return execution;
  }

  return {
    async "commands/list"({ agentId }) {
      const descriptors = await list(agentId);
      return current ? descriptors.map(currentDescriptor) : descriptors;
    },
    "commands/execute": current ? executeWithFiles : execute,
    async "fileUploads/upload"({ agentId: sessionId, data: encoded, name = "file" }) {
      await upstream.load(sessionId);
      const data = Buffer.from(encoded, "base64");
      if (data.toString("base64") !== encoded) {
        throw new Refusal("session/attachment-invalid", "Not canonical base64", { reason: "INVALID_FILE_BASE64" });
      }
      const receiptId = crypto.randomUUID();
      uploads.push({ sessionId, receiptId, name, data, lines: [] });
      const attachmentId = `sha256:${createHash("sha256").update(data).digest("hex")}`;
      return { receiptId, file: { attachmentId, name, bytes: data.length } };
    },
    async "skills/list"({ sessionId }) {
      // A newer DSH reads a session's skills without loading it, and the host cannot.
      if (!mirror.isLoaded(sessionId)) await upstream.load(sessionId);
      const { skills } = await upstream.call("skill.list", { sessionId });
      const withPath = (skill) => ({ ...skill, path: `/front/skills/${skill.name}/SKILL.md` });
      return { skills: current ? skills.map(withPath) : skills };
    },
    /** Without a session, the host names its presets only in the schema of the setting that picks the default. */
    async "permissionPresets/catalog"() {
      const { schema, value } = (await upstream.call("settings.describe")).namespaces.find(({ ns }) =>
        ns === "permission"
      );
      const options = Object.values(schema.refs).filter(({ type }) => type === "const")
        .map(({ value, meta }) => ({ value, name: meta?.description ?? value }));
      return { options, defaultOptions: options, defaultPreset: value.defaultPreset };
    },
    /** Its result is an envelope of its own, and it does not load the session. */
    async "sessionFeedback/record"({ sessionId, text, category }) {
      // Only a loaded session has skills, and the host knows that sooner than its frames say it.
      const isLoaded = await upstream.call("skill.list", { sessionId }).then(() => true, () => false);
      if (!isLoaded) return { ok: false, error: { code: "session-not-found", sessionId } };
      await logEvent(upstream, sessionId, "feedback/record", { text: text?.trim() || undefined, category });
      return { ok: true, value: { recorded: true } };
    },
  };
}
