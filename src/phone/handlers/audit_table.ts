// For each request of protocol/requests.ts: what the audit records of it, or `null` for nothing. A request without a row
// fails the type check. No row may copy text that a person has written: a prompt, a title, an objective, an answer, or
// the arguments of a command.
import type { ParsedPayload, ReplyPayload, RequestType } from "../../protocol/requests.ts";
import type { Sessions } from "../../sessions/sessions.ts";
import type { AuditedAction } from "../../store/audit/audit.ts";
import type { Details, Outcome } from "../../store/audit/entry.ts";

export interface AuditRow<T extends RequestType> {
  /** The entry has the payload's `sessionId` too. */
  describe(payload: ParsedPayload<T>, sessions: Sessions): Described | Promise<Described>;
  /** What the reply adds to the entry. Without an `outcome`, a reply means that the action was done. */
  result?(reply: ReplyPayload<T>, payload: ParsedPayload<T>): Details & { outcome?: Outcome };
}

interface Described extends AuditedAction {
  /** The handler starts only once the entry is synced. Otherwise only the reply waits for that. */
  syncsFirst?: boolean;
}

/** Any other word after `/permission` is recorded only once DSH has taken it for a preset. */
const PRESETS = ["read-only", "workspace-write", "danger-full-access"];
const RECEIPT_OUTCOMES: Record<string, Outcome> = { accepted: "done", unknown: "unknown" };

const as = (action: Described) => ({ describe: () => action });
const schedule = (detail: string) => as({ action: "schedule", detail });
/** These make the agent do nothing and give out nothing, so a full disk need not stop them. */
const tidying = (detail: string) => as({ action: "session", detail, isNeverBlocked: true });
/** Their replies are sent when the link has room, and cannot wait for a sync then. */
const VIEW = { action: "view", kind: "files", syncsFirst: true } as const;

function byReceipt(reply: { status: string } | { userSeq: number }): { outcome: Outcome } {
  return { outcome: "status" in reply ? RECEIPT_OUTCOMES[reply.status] ?? "refused" : "done" };
}

/** A deliverable's path is added by the handler, which looks it up. */
function pathOf({ ref }: ParsedPayload<"c2s.file.stat">): string | undefined {
  return ref.kind === "workspace" ? ref.path : undefined;
}

function partsOf(line: string): { name: string; argument: string } {
  const [name = ""] = line.split(/\s/, 1);
  return { name, argument: line.slice(name.length).trim() };
}

const command: AuditRow<"c2s.session.command"> = {
  describe({ line }) {
    const { name, argument } = partsOf(line);
    if (name === "/plan") return { action: "mode", command: name, detail: argument === "off" ? "off" : "on" };
    if (name !== "/permission" || !argument) return { action: "command", command: name };
    return { action: "mode", kind: "grants", command: name, detail: PRESETS.find((preset) => preset === argument) };
  },
  result({ result }, { line }) {
    const { name, argument } = partsOf(line);
    if (result.kind !== "success") return { outcome: "refused" };
    return name === "/permission" && argument && !PRESETS.includes(argument) ? { detail: argument } : {};
  },
};

const approval: AuditRow<"c2s.approval.respond"> = {
  describe({ requestId, decision }, { asks }) {
    if (decision === "deny") return { action: "deny", isNeverBlocked: true, ...asks.factsOf(requestId) };
    // An Allow that comes too late costs its sender nothing, and must not use up the room for those that count. It is
    // refused in this same tick, since DSH's asks open again under their old ids when its link comes back.
    const allow = (): Described => ({
      action: "allow",
      ...asks.askOf(requestId) && { kind: "grants", syncsFirst: true },
      ...asks.factsOf(requestId),
    });
    return asks.lookupOf(requestId)?.then(allow) ?? allow();
  },
};

export const AUDITED: { [T in RequestType]: AuditRow<T> | null } = {
  "c2s.approval.respond": approval,
  "c2s.question.respond": {
    describe: ({ requestId }, { asks }) => ({ action: "answer", sessionId: asks.cardOf(requestId)?.sessionId }),
  },
  "c2s.session.command": command,
  "c2s.session.feedback": as({ action: "command", command: "/feedback" }),

  "c2s.session.sendPrompt": { describe: ({ mode }) => ({ action: "prompt", detail: mode }), result: byReceipt },
  "c2s.session.queue.update": {
    describe: ({ action }) => ({ action: "queue", detail: action, isNeverBlocked: action === "remove" }),
  },
  "c2s.session.cancel": as({ action: "stop", isNeverBlocked: true }),
  "c2s.job.stop": as({ action: "stop", detail: "job", isNeverBlocked: true }),
  "c2s.session.goal.manage": {
    describe: ({ action }) => ({ action: "goal", detail: action, isNeverBlocked: ["pause", "clear"].includes(action) }),
    result: byReceipt,
  },

  "c2s.file.open": { describe: (payload) => ({ action: "download", kind: "files", path: pathOf(payload) }) },
  "c2s.file.text": { describe: (payload) => ({ ...VIEW, path: pathOf(payload), detail: `line ${payload.offset}` }) },
  "c2s.git.diff": { describe: ({ path }) => ({ ...VIEW, path, detail: "diff" }) },
  "c2s.session.changes.diff": { ...as({ ...VIEW, detail: "diff" }), result: ({ path }) => ({ path }) },
  "c2s.session.export": { describe: ({ format = "zip" }) => ({ action: "export", kind: "files", detail: format }) },

  "c2s.session.create": { ...tidying("create"), result: ({ sessionId }) => ({ sessionId }) },
  "c2s.session.rename": tidying("rename"),
  "c2s.session.archive": tidying("archive"),
  "c2s.session.unarchive": tidying("unarchive"),
  "c2s.session.fork": tidying("fork"),
  "c2s.workspace.create": {
    describe: ({ path }) => ({ action: "session", detail: "add project", path, isNeverBlocked: true }),
  },
  "c2s.session.selectModel": {
    ...as({ action: "model", isNeverBlocked: true }),
    result: ({ selected }) => ({ detail: `${selected.provider}/${selected.model}` }),
  },

  "c2s.schedule.create": schedule("create"),
  "c2s.schedule.update": schedule("update"),
  "c2s.schedule.delete": schedule("delete"),
  "c2s.schedule.host.create": schedule("create"),
  "c2s.schedule.host.edit": { describe: ({ action }) => ({ action: "schedule", detail: action }) },
  "c2s.schedule.host.run": schedule("run"),
  "c2s.schedule.host.deleteEnded": schedule("delete ended"),

  // `Access` records it, as it does the owner's revocations.
  "c2s.device.revoke": null,
  // These belong to a download that `c2s.file.open` has begun.
  "c2s.file.read": null,
  "c2s.file.close": null,

  // These concern only the device's own connection and notifications.
  "c2s.ping": null,
  "c2s.resume": null,
  "c2s.push.register": null,
  "c2s.widget.push.register": null,
  "c2s.liveActivity.register": null,
  "c2s.liveActivity.unregister": null,
  "c2s.webPush.register": null,
  "c2s.webPush.unregister": null,

  // These read conversations, lists and states, as an app does all the time.
  "c2s.sessions.list": null,
  "c2s.sessions.archived": null,
  "c2s.session.open": null,
  "c2s.session.close": null,
  "c2s.session.watch": null,
  "c2s.session.history": null,
  "c2s.session.attachment": null,
  "c2s.sessions.search": null,
  "c2s.sessions.lastReplies": null,
  "c2s.session.background": null,
  "c2s.job.output": null,
  "c2s.session.toolDetail": null,
  "c2s.session.toolOutput": null,
  "c2s.session.toolDiff": null,
  "c2s.git.status": null,
  "c2s.workspace.files.list": null,
  "c2s.workspace.files.search": null,
  "c2s.file.stat": null,
  "c2s.session.resources.list": null,
  "c2s.session.newOptions": null,
  "c2s.session.models": null,
  "c2s.workspaces.list": null,
  "c2s.directory.list": null,
  "c2s.directory.pick": null,
  "c2s.session.delivery": null,
  "c2s.session.skills": null,
  "c2s.session.commands": null,
  "c2s.session.permissions": null,
  "c2s.session.references": null,
  "c2s.session.control.status": null,
  "c2s.schedule.list": null,
  "c2s.schedule.history": null,
  "c2s.schedule.host.list": null,
  "c2s.schedule.host.view": null,
  "c2s.schedule.host.limits": null,
  "c2s.pending.list": null,
  "c2s.approval.outcome": null,
};
