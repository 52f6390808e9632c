// The Remote API endpoints that act on sessions and workspaces. The front passes each to the real DSH 0.1.0, and adds
// the checks and results in which a newer DSH differs.
import { archive, unarchive } from "./archive.ts";
import { badRequest, Refusal } from "./errors.ts";
import { logEvent } from "./log.ts";
import { hostPreset, listPresets, presetName } from "./presets.ts";

const isBlank = (content) => !content.some(({ type, text }) => type !== "text" || text.trim());

export function commands(mirror, violation) {
  const { upstream, current } = mirror;
  const forward = (method) => (request, { signal }) => upstream.call(method, request, { signal });
  const read = async (sessionId) => (await mirror.exclusive(() => mirror.read(sessionId))).log;
  const rows = async () => (await upstream.call("session.list")).items;
  const isRunning = async (sessionId) => (await rows()).some((row) => row.sessionId === sessionId && row.running);
  /** Prompts taken out of a queue, whose request ids current DSH forgets. */
  const removed = new Set();

  /** Runs exclusively, so that of two prompts with one id only the first is new. */
  async function promptOnce(request, requestId) {
    const { sessionId, mode, content } = request;
    if (content.length && isBlank(content)) throw badRequest("The prompt has only white space");
    const { events } = (await mirror.read(sessionId)).log;
    const inserted = events.flatMap(({ type, data }) => type === "agent/inbox/spliced" ? data.inserted : []);
    if (inserted.some(({ id, source }) => source.rpcId === requestId && !removed.has(id))) return { accepted: true };
    const failed = events.findLast(({ type }) => type.startsWith("turn/"))?.data.reason?.kind === "error";
    if (!content.length && !(failed && mode === "queue")) {
      const reason = "NO_CONTINUABLE_FAILURE_OR_PENDING_INPUT";
      throw new Refusal("session/agent-busy", "There is no failed turn to retry", { reason });
    }
    return await upstream.call("session.prompt", request, { rpcId: requestId });
  }

  /** Current DSH reads its store without asking which session holds the image, and checks the reference instead. */
  async function storedImage({ attachment }) {
    const invalid = (reason) => new Refusal("session/attachment-invalid", "No such image is stored", { reason });
    const { attachmentId } = attachment;
    for (const { sessionId } of await rows()) {
      const stored = await upstream.call("session.attachment", { sessionId, attachmentId }).catch(() => {});
      if (!stored) continue;
      const differs = (key) => stored.attachment[key] !== attachment[key];
      if (["mediaType", "bytes", "width", "height"].some(differs)) throw invalid("ATTACHMENT_CORRUPT");
      return { attachment, data: stored.data };
    }
    throw invalid("ATTACHMENT_NOT_FOUND");
  }

  /** Current DSH cuts at exactly `atSeq`, and the host only at the end of a turn. */
  function turnEndAt({ sessionId, events }, atSeq) {
    if (!events[atSeq]) throw new Refusal("session/fork-unavailable", "There is no such event", { sessionId });
    const edge = events.findLast(({ type, seq }) => seq <= atSeq && (type === "turn/start" || type === "turn/end"));
    if (edge?.type === "turn/end") return edge.seq;
    violation(`session/fork: current DSH would cut at ${atSeq}, before its turn ends, and the front cannot`);
    return atSeq;
  }

  async function catalog() {
    const [{ provider, model }, { groups, failures }] = await Promise.all([
      upstream.call("host.describe"),
      upstream.call("llm.models"),
    ]);
    return { default: { provider, model }, routableProviders: groups.map(({ id }) => id), groups, failures };
  }

  return {
    "$events/result": (args) => mirror.exclusive(() => mirror.events.answer(args)),
    "agentPresets/list": () => listPresets(mirror),
    async "session/create"(request) {
      if ("workspaceId" in request && "cwd" in request) throw badRequest("workspaceId and cwd exclude each other");
      const agentPreset = await hostPreset(mirror, request.agentPreset);
      const created = await upstream.call("session.create", { ...request, agentPreset });
      return { ...created, agentPreset: presetName(created.agentPreset, current) };
    },
    async "session/rename"(request) {
      const { title, seq } = await upstream.call("session.rename", request);
      return { title, seq: (await read(request.sessionId)).seqs[seq] };
    },
    async "session/prompt"({ requestId, ...request }) {
      if (current) await mirror.exclusive(() => promptOnce(request, requestId));
      else await upstream.call("session.prompt", request, { rpcId: requestId });
      return { accepted: true };
    },
    async "session/updateQueue"(request) {
      const { sessionId, itemId, action } = request;
      if (current && action.kind === "edit" && isBlank(action.content)) throw badRequest("The edit is blank");
      // A failure to load is ignored: the host's answer to the next call is then the error that current DSH would give.
      if (current && !mirror.isLoaded(sessionId)) await upstream.load(sessionId).catch(() => {});
      const result = await upstream.call("session.updateQueue", request);
      if (action.kind === "remove") removed.add(itemId);
      return result;
    },
    "session/cancel": forward("session.cancel"),
    "session/attachment": current ? storedImage : forward("session.attachment"),
    async "session/fork"({ sessionId, atSeq }) {
      if (atSeq === undefined) return await upstream.call("session.fork", { sessionId });
      if (!Number.isSafeInteger(atSeq) || atSeq < 0) throw badRequest("atSeq is not a seq");
      if (!current) return await upstream.call("session.fork", { sessionId, atSeq });
      const log = await read(sessionId);
      const end = turnEndAt(log, atSeq);
      return await upstream.call("session.fork", { sessionId, atSeq: log.seqs.findIndex((seq) => seq >= end) });
    },
    "session/modelCatalog": catalog,
    async "session/selectModel"({ sessionId, ...asked }) {
      if (current) {
        const { provider, model } = asked;
        const { groups } = await upstream.call("session.models", { sessionId });
        if (!groups.some(({ id, models }) => id === provider && models.some(({ id }) => id === model))) {
          throw new Refusal("session/model-unavailable", "The model is not in the catalog", { provider, model });
        }
      }
      const resolved = await upstream.call("session.selectModel", { sessionId, ...asked });
      // Current DSH does not fill in the default effort.
      const selected = current ? asked : resolved.selected;
      await logEvent(upstream, sessionId, "model/selection", selected);
      return { selected };
    },
    "workspace/create": forward("workspace.create"),
    "workspace/rename": forward("workspace.rename"),
    async "workspace/archiveSession"({ sessionId, stopActivity }) {
      if (current && await isRunning(sessionId)) {
        const details = { sessionId, activity: [{ kind: "turn" }] };
        if (!stopActivity) throw new Refusal("workspace/session-active", "The session is running", details);
        await upstream.call("session.cancel", { sessionId });
      }
      return await archive(mirror, sessionId);
    },
    "workspace/unarchiveSession": ({ sessionId }) => unarchive(mirror, sessionId),
    "directoryPicker/list": forward("host.listDirectory"),
    "directoryPicker/pick": async (_, { signal }) => (await upstream.call("host.pickDirectory", {}, { signal })).path,
  };
}
