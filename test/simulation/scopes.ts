// The scopes as the protocol gives them, written apart from the bridge's own tables.
const [READ, PROMPT, MANAGE, RESPOND, NOTIFY] = [
  "sessions.read",
  "prompt.send",
  "sessions.manage",
  "interactions.respond",
  "notifications.register",
];
export const SCOPES = [READ, PROMPT, MANAGE, RESPOND, NOTIFY];

const needing = (scopes, types) => types.split(/\s+/).map((type) => [type, scopes]);

/** By request type, without its `c2s.`: the scopes that it needs. */
export const REQUEST_SCOPES = new Map([
  ...needing(
    [READ],
    `sessions.list sessions.archived session.open session.close session.watch session.history session.attachment
    session.models session.skills session.commands session.permissions session.export workspaces.list directory.list
    session.toolDetail session.toolOutput session.toolDiff session.resources.list
    sessions.search sessions.lastReplies session.references session.background job.output`,
  ),
  ...needing([PROMPT], "session.sendPrompt session.delivery session.queue.update session.command session.feedback"),
  ...needing(
    [MANAGE],
    `session.create session.rename session.archive session.unarchive session.cancel session.selectModel
    workspace.create directory.pick session.newOptions job.stop`,
  ),
  ...needing([READ, MANAGE], "session.fork"),
  ...needing(
    [READ, PROMPT],
    "git.status git.diff workspace.files.list workspace.files.search file.stat file.text file.open file.read file.close",
  ),
  ...needing([READ, PROMPT], "session.changes.diff session.goal.manage session.control.status"),
  ...needing(
    SCOPES,
    `schedule.list schedule.history schedule.create schedule.update schedule.delete schedule.host.list
    schedule.host.view schedule.host.create schedule.host.edit schedule.host.run schedule.host.deleteEnded
    schedule.host.limits`,
  ),
  ...needing([RESPOND], "pending.list approval.respond approval.outcome question.respond"),
  ...needing([NOTIFY], "push.register webPush.register webPush.unregister liveActivity.unregister"),
  ...needing([NOTIFY, READ, RESPOND], "widget.push.register liveActivity.register"),
]);

export function mayRequest(scopes, type) {
  return (REQUEST_SCOPES.get(type.replace("c2s.", "")) ?? []).every((scope) => scopes.includes(scope));
}

export function maySee(scopes, { type, payload }) {
  if (/^s2c\.(welcome|resync|resume\.done|ack|error)$/.test(type)) return true;
  if (type === "s2c.session.commandResult") return scopes.includes(PROMPT);
  const isAsk = type.startsWith("s2c.pending.") || /^(approval|question)\./.test(payload.category);
  return scopes.includes(isAsk ? RESPOND : READ);
}
