// The Remote API endpoints that prompt and interrupt a subagent. DSH 0.1.2 addresses a child through its parent, as the
// host does. Current DSH takes the child's id alone, so the front looks up the parent.
import { badRequest, Refusal } from "./errors.ts";

const mode = "continuable";

export function subagents(mirror, violation) {
  const { upstream, current } = mirror;

  async function parentOf(childSessionId) {
    const row = await mirror.exclusive(() => mirror.row(childSessionId));
    return row?.origin && row.parentSessionId;
  }

  function checkIds(...ids) {
    if (ids.includes("")) throw badRequest("A session id is empty");
  }

  /** The host can only queue a prompt for a child, so one that should steer waits for the next turn as well. */
  async function prompt({ requestId, delivery: _, ...request }) {
    const { childSessionId, content } = request;
    checkIds(childSessionId, request.parentSessionId);
    if (content.some(({ type }) => type === "image")) {
      if (current) violation("subagents/prompt: current DSH would take the image, and the front cannot");
      const details = { childSessionId, reason: "SUBAGENT_IMAGE_UNSUPPORTED" };
      throw new Refusal("subagent/attachment-unsupported", "A subagent takes no images", details);
    }
    const refusal = (code, message) => new Refusal(`subagent/${code}`, message, { childSessionId });
    const notResumable = refusal("not-resumable", "This is no subagent that can be continued");
    const parentSessionId = request.parentSessionId ?? await parentOf(childSessionId);
    if (!parentSessionId) throw notResumable;
    try {
      return await upstream.call("subagent.prompt", { ...request, parentSessionId, mode }, { rpcId: requestId });
    } catch (error) {
      const { code, details } = error.wire ?? {};
      if (code === "subagent/not-found") throw notResumable;
      if (code === "session/invalid-time-zone") throw new Refusal("subagent/invalid-time-zone", error.message, details);
      // Current DSH needs the parent loaded too, but has no code that says so.
      if (code === "subagent/parent-unavailable" && current) throw refusal("unauthorized", error.message);
      throw error;
    }
  }

  return {
    "subagents/prompt": prompt,
    "subagents/interruptByParent"(address) {
      checkIds(address.childSessionId, address.parentSessionId);
      return upstream.call("subagent.interrupt", address);
    },
    /** A child that is idle or does not exist is no error. */
    async "subagents/interruptByUser"({ childSessionId }) {
      checkIds(childSessionId);
      const parentSessionId = await parentOf(childSessionId);
      if (!parentSessionId) return { accepted: true };
      return await upstream.call("subagent.interrupt", { parentSessionId, childSessionId, mode });
    },
  };
}
