// For each request of protocol/requests.ts: who may send it, what it needs, and the function that handles it.
import { type Scope, SCOPES } from "../../protocol/constants.ts";
import type { Capabilities } from "../../protocol/login.ts";
import type { RequestType } from "../../protocol/requests.ts";
import { WIDGET_SCOPES } from "../../push/recipients.ts";
import * as asks from "./asks.ts";
import * as background from "./background.ts";
import type { Call } from "./call.ts";
import * as commands from "./commands.ts";
import * as device from "./device.ts";
import * as files from "./files.ts";
import * as git from "./git.ts";
import * as goals from "./goals.ts";
import * as liveActivities from "./live_activities.ts";
import * as prompts from "./prompts.ts";
import * as pushTokens from "./push_tokens.ts";
import * as resources from "./resources.ts";
import * as schedules from "./schedules.ts";
import * as search from "./search.ts";
import * as sessions from "./sessions.ts";
import * as toolResults from "./tool_results.ts";
import * as transcripts from "./transcripts.ts";
import * as transfers from "./transfers.ts";
import * as workspaces from "./workspaces.ts";

interface Handler<T extends RequestType> {
  /** The device needs all of them. */
  scopes: readonly Scope[];
  allowsWidget?: true;
  /** Without it, the request is refused with `E_UNSUPPORTED`. */
  capability?: keyof Capabilities;
  handle: (call: Call<T>) => void | Promise<void>;
}

const read: Scope[] = ["sessions.read"];
const manage: Scope[] = ["sessions.manage"];
const prompt: Scope[] = ["prompt.send"];
/** A device that may send prompts can already ask the agent for any file, so reading files gives it nothing new. */
const readFiles: Scope[] = [...read, ...prompt];
/** A goal has the agent take turns, as prompts do. */
const setGoals: Scope[] = [...read, ...prompt];
const notify: Scope[] = ["notifications.register"];
const respond: Scope[] = ["interactions.respond"];
/**
 * All the scopes together stand for DeepPilot's `schedule.manage`. No request asks for `schedulesHost`: a DSH without it
 * can do some of them, and for the others its adapter says what to do instead.
 */
const scheduling = { scopes: SCOPES, capability: "schedules" } as const;

export const HANDLERS: { [T in RequestType]: Handler<T> } = {
  "c2s.ping": { scopes: [], allowsWidget: true, handle: device.ping },
  "c2s.resume": { scopes: [], handle: device.resume },
  "c2s.device.revoke": { scopes: [], handle: device.revoke },

  "c2s.sessions.list": { scopes: read, allowsWidget: true, handle: sessions.list },
  "c2s.sessions.archived": { scopes: read, handle: sessions.listArchived },
  "c2s.session.open": { scopes: read, handle: transcripts.open },
  "c2s.session.close": { scopes: read, handle: transcripts.close },
  "c2s.session.watch": { scopes: read, handle: transcripts.watch },
  "c2s.session.history": { scopes: read, handle: transcripts.history },
  "c2s.session.attachment": { scopes: read, handle: transfers.attachment },
  "c2s.session.export": { scopes: read, capability: "commands", handle: transfers.exportLog },

  "c2s.sessions.search": { scopes: read, handle: search.search },
  "c2s.sessions.lastReplies": { scopes: read, handle: search.lastReplies },
  "c2s.session.background": { scopes: read, handle: background.list },
  "c2s.job.output": { scopes: read, capability: "jobControl", handle: background.jobOutput },
  "c2s.job.stop": { scopes: manage, capability: "jobControl", handle: background.stopJob },

  "c2s.session.toolDetail": { scopes: read, handle: toolResults.detail },
  "c2s.session.toolOutput": { scopes: read, handle: toolResults.output },
  "c2s.session.toolDiff": { scopes: read, handle: toolResults.diff },
  "c2s.git.status": { scopes: readFiles, capability: "git", handle: git.status },
  "c2s.git.diff": { scopes: readFiles, capability: "git", handle: git.diff },

  "c2s.workspace.files.list": { scopes: readFiles, capability: "workspaceFiles", handle: files.list },
  "c2s.workspace.files.search": { scopes: readFiles, capability: "workspaceFiles", handle: files.search },
  "c2s.file.stat": { scopes: readFiles, capability: "fileDeliverables", handle: files.stat },
  "c2s.file.text": { scopes: readFiles, capability: "fileDeliverables", handle: files.text },
  "c2s.file.open": { scopes: readFiles, capability: "fileDeliverables", handle: files.open },
  "c2s.file.read": { scopes: readFiles, capability: "fileDeliverables", handle: files.read },
  "c2s.file.close": { scopes: readFiles, capability: "fileDeliverables", handle: files.close },
  "c2s.session.resources.list": { scopes: read, handle: resources.list },
  "c2s.session.changes.diff": { scopes: readFiles, capability: "turnChanges", handle: resources.diff },

  "c2s.session.create": { scopes: manage, handle: sessions.create },
  "c2s.session.newOptions": { scopes: manage, handle: sessions.newOptions },
  "c2s.session.rename": { scopes: manage, capability: "sessionManagement", handle: sessions.rename },
  "c2s.session.archive": { scopes: manage, capability: "sessionManagement", handle: sessions.archive },
  "c2s.session.unarchive": { scopes: manage, capability: "sessionRestore", handle: sessions.unarchive },
  "c2s.session.fork": { scopes: [...read, ...manage], capability: "sessionFork", handle: sessions.fork },
  "c2s.session.models": { scopes: read, capability: "models", handle: sessions.models },
  "c2s.session.selectModel": { scopes: manage, capability: "models", handle: sessions.selectModel },

  "c2s.workspaces.list": { scopes: read, capability: "projectSelection", handle: workspaces.list },
  "c2s.workspace.create": { scopes: manage, capability: "projectSelection", handle: workspaces.create },
  "c2s.directory.list": { scopes: read, handle: workspaces.listDirectory },
  // It opens a dialog on the computer, which is more than reading.
  "c2s.directory.pick": { scopes: manage, handle: workspaces.pickDirectory },

  "c2s.session.sendPrompt": { scopes: prompt, handle: prompts.send },
  "c2s.session.delivery": { scopes: prompt, handle: prompts.delivery },
  "c2s.session.queue.update": { scopes: prompt, capability: "promptQueue", handle: prompts.updateQueue },
  "c2s.session.cancel": { scopes: manage, handle: prompts.cancel },

  "c2s.session.skills": { scopes: read, capability: "skills", handle: commands.listSkills },
  "c2s.session.commands": { scopes: read, capability: "commands", handle: commands.listCommands },
  "c2s.session.permissions": { scopes: read, capability: "commands", handle: commands.listPermissions },
  "c2s.session.command": { scopes: prompt, capability: "commands", handle: commands.run },
  "c2s.session.feedback": { scopes: prompt, capability: "commands", handle: commands.feedback },
  "c2s.session.references": { scopes: read, capability: "references", handle: commands.references },
  "c2s.session.goal.manage": { scopes: setGoals, capability: "goalManagement", handle: goals.manage },
  "c2s.session.control.status": { scopes: setGoals, capability: "goalManagement", handle: goals.status },

  "c2s.schedule.list": { ...scheduling, handle: schedules.list },
  "c2s.schedule.history": { ...scheduling, handle: schedules.history },
  "c2s.schedule.create": { ...scheduling, handle: schedules.create },
  "c2s.schedule.update": { ...scheduling, handle: schedules.update },
  "c2s.schedule.delete": { ...scheduling, handle: schedules.remove },
  "c2s.schedule.host.list": { ...scheduling, handle: schedules.hostList },
  "c2s.schedule.host.view": { ...scheduling, handle: schedules.hostView },
  "c2s.schedule.host.create": { ...scheduling, handle: schedules.hostCreate },
  "c2s.schedule.host.edit": { ...scheduling, handle: schedules.hostEdit },
  "c2s.schedule.host.run": { ...scheduling, handle: schedules.hostRun },
  "c2s.schedule.host.deleteEnded": { ...scheduling, handle: schedules.hostDeleteEnded },
  "c2s.schedule.host.limits": { ...scheduling, handle: schedules.hostLimits },

  "c2s.pending.list": { scopes: respond, allowsWidget: true, handle: asks.list },
  "c2s.approval.respond": { scopes: respond, handle: asks.answerApproval },
  "c2s.approval.outcome": { scopes: respond, handle: asks.approvalOutcome },
  "c2s.question.respond": { scopes: respond, handle: asks.answerQuestion },

  // These require no capability, because the `enrollKey` in a registration is what can turn push on.
  "c2s.push.register": { scopes: notify, handle: pushTokens.registerApple("alert") },
  "c2s.widget.push.register": { scopes: WIDGET_SCOPES, allowsWidget: true, handle: pushTokens.registerApple("widget") },
  "c2s.liveActivity.register": { scopes: WIDGET_SCOPES, handle: liveActivities.register },
  "c2s.liveActivity.unregister": { scopes: notify, handle: liveActivities.unregister },

  "c2s.webPush.register": { scopes: notify, capability: "webPush", handle: pushTokens.registerWeb },
  "c2s.webPush.unregister": { scopes: notify, handle: pushTokens.unregisterWeb },
};
