// One row for each request: who may send it, what it must look like, and what it does.
import type * as z from "zod";
import { listDirectory } from "../../host/directories.ts";
import type { Capabilities, Scope } from "../../protocol/frames.ts";
import * as payloads from "../../protocol/payloads.ts";
import { WIDGET_SCOPES } from "../../push/recipients.ts";
import { fit, PAGE_BYTES } from "../../sessions/truncate.ts";
import { parsePayload, ProtocolError } from "../errors.ts";
import { answerApproval } from "./approvals.ts";
import { type Call, feedOf, type Payload } from "./call.ts";
import { feedback, listCommands, listPermissions, listSkills, runCommand } from "./commands.ts";
import { fork, sendPrompt, updateQueue } from "./prompts.ts";
import { registerApple, registerWeb, unregisterWeb } from "./push_tokens.ts";
import { history, listArchived, listSessions, open } from "./transcripts.ts";
import { attachment, exportLog } from "./transfers.ts";

interface Rules {
  /** The device needs all of them. */
  scopes: readonly Scope[];
  widget?: true;
  capability?: keyof Capabilities;
}

interface Row extends Rules {
  /** Checks the payload, and returns the handler bound to it. */
  parse(payload: unknown): (call: Call) => void | Promise<void>;
}

function row<P>(schema: z.ZodType<P>, rules: Rules, handle: (payload: P, call: Call) => void | Promise<void>): Row {
  return {
    ...rules,
    parse(raw) {
      const payload = parsePayload(schema, raw);
      return (call) => handle(payload, call);
    },
  };
}

const read: Rules = { scopes: ["sessions.read"] };
const manage: Rules = { scopes: ["sessions.manage"] };
const prompt: Rules = { scopes: ["prompt.send"] };
const notify: Rules = { scopes: ["notifications.register"] };
const respond: Rules = { scopes: ["interactions.respond"] };

export const REQUESTS: ReadonlyMap<string, Row> = new Map(Object.entries({
  "c2s.ping": row(payloads.Nothing, { scopes: [], widget: true }, (_, { client, id }) => client.channel.pong(id)),
  "c2s.resume": row(payloads.Nothing, { scopes: [] }, (_, { reply }) => reply("s2c.resync", { reason: "gap" })),
  "c2s.device.revoke": row(payloads.Revoke, { scopes: [] }, revoke),

  "c2s.sessions.list": row(payloads.Nothing, { ...read, widget: true }, listSessions),
  "c2s.session.open": row(payloads.Open, read, open),
  "c2s.session.close": row(payloads.Session, read, ({ sessionId }, call) => call.hub.close(feedOf(call), sessionId)),
  "c2s.session.watch": row(payloads.Watch, read, ({ sessionIds }, call) => {
    call.hub.watch(feedOf(call), sessionIds);
    call.reply("s2c.ack", {});
  }),
  "c2s.session.history": row(payloads.History, read, history),
  "c2s.session.attachment": row(payloads.Attachment, read, attachment),

  "c2s.session.models": row(payloads.Session, { ...read, capability: "models" }, async (request, call) => {
    call.reply("s2c.session.models", { ...request, ...await call.sessions.requireHost().models(request) });
  }),
  "c2s.session.selectModel": row(payloads.SelectModel, { ...manage, capability: "models" }, async (request, call) => {
    const selected = await call.sessions.requireHost().selectModel(request);
    call.reply("s2c.session.modelSelected", { sessionId: request.sessionId, selected });
  }),

  "c2s.workspaces.list": row(
    payloads.Nothing,
    { ...read, capability: "projectSelection" },
    (_, { sessions, reply }) => {
      sessions.requireHost();
      reply("s2c.workspaces.snapshot", fit({ workspaces: sessions.catalog.workspaces() }, PAGE_BYTES));
    },
  ),
  "c2s.workspace.create": row(
    payloads.Workspace,
    { ...manage, capability: "projectSelection" },
    async (request, call) => {
      const { workspace, created } = await call.sessions.requireHost().createWorkspace(request);
      call.reply("s2c.workspace.created", {
        workspace: fit(call.sessions.catalog.viewOf(workspace), PAGE_BYTES),
        created,
      });
    },
  ),
  "c2s.directory.list": row(payloads.Directory, read, async ({ path }, { sessions, reply }) => {
    reply("s2c.directory.listing", fit(await listDirectory(sessions.requireHost(), path), PAGE_BYTES));
  }),
  // It opens a dialog on the computer, which is more than reading.
  "c2s.directory.pick": row(payloads.Nothing, manage, async (_, { sessions, client, reply }) => {
    reply("s2c.directory.picked", { path: await sessions.requireHost().pickDirectory(client.channel.socket.closing) });
  }),

  "c2s.session.create": row(payloads.Create, manage, async (request, { sessions, reply }) => {
    reply("s2c.ack", await sessions.requireHost().create(request));
  }),
  "c2s.session.rename": row(payloads.Rename, { ...manage, capability: "sessionManagement" }, async (request, call) => {
    call.reply("s2c.session.renamed", { ...request, ...await call.sessions.requireHost().rename(request) });
  }),
  "c2s.session.archive": row(
    payloads.Session,
    { ...manage, capability: "sessionManagement" },
    async (request, call) => {
      await call.sessions.requireHost().archiveSession(request);
      call.reply("s2c.session.archived", request);
    },
  ),
  "c2s.sessions.archived": row(payloads.Nothing, read, listArchived),
  "c2s.session.unarchive": row(payloads.Session, { ...manage, capability: "sessionRestore" }, async (request, call) => {
    await call.sessions.requireHost().unarchiveSession(request);
    call.reply("s2c.session.unarchived", request);
  }),
  "c2s.session.fork": row(
    payloads.Fork,
    { scopes: ["sessions.read", "sessions.manage"], capability: "sessionFork" },
    fork,
  ),
  "c2s.session.cancel": row(payloads.Session, manage, async (request, { sessions, journal, reply }) => {
    await journal.settled(request.sessionId);
    await sessions.prompts.logged(request.sessionId);
    await sessions.requireHost().cancel(request);
    reply("s2c.ack", request);
  }),

  "c2s.session.sendPrompt": row(payloads.SendPrompt, prompt, sendPrompt),
  "c2s.session.delivery": row(payloads.Delivery, prompt, async (request, { journal, client, ts, reply }) => {
    reply("s2c.ack", await journal.query({ ...request, deviceId: client.deviceId, ts }));
  }),
  "c2s.session.queue.update": row(payloads.QueueUpdate, { ...prompt, capability: "promptQueue" }, updateQueue),

  "c2s.session.skills": row(payloads.Session, { ...read, capability: "skills" }, listSkills),
  "c2s.session.commands": row(payloads.Session, { ...read, capability: "commands" }, listCommands),
  "c2s.session.permissions": row(payloads.Session, { ...read, capability: "commands" }, listPermissions),
  "c2s.session.export": row(payloads.Export, { ...read, capability: "commands" }, exportLog),
  "c2s.session.command": row(payloads.RunCommand, { ...prompt, capability: "commands" }, runCommand),
  "c2s.session.feedback": row(payloads.Feedback, { ...prompt, capability: "commands" }, feedback),

  "c2s.pending.list": row(payloads.Nothing, { ...respond, widget: true }, async (_, { sessions, reply }) => {
    sessions.requireHost();
    reply("s2c.pending.snapshot", await sessions.asks.snapshot());
  }),
  "c2s.approval.respond": row(payloads.ApprovalResponse, respond, answerApproval),
  "c2s.approval.outcome": row(payloads.Approval, respond, async ({ requestId }, { sessions, reply }) => {
    const outcome = await sessions.asks.outcomeOf(sessions.requireHost(), requestId);
    reply("s2c.approval.outcome", { requestId, outcome });
  }),
  "c2s.question.respond": row(
    payloads.QuestionResponse,
    respond,
    async ({ requestId, answers }, { sessions, reply }) => {
      await sessions.asks.answer(sessions.requireHost(), requestId, { answers });
      reply("s2c.ack", {});
    },
  ),

  // Neither names its capability: the key that a registration brings is what turns that on.
  "c2s.push.register": row(payloads.PushRegister, notify, registerApple("alert")),
  "c2s.widget.push.register": row(
    payloads.PushRegister,
    { scopes: WIDGET_SCOPES, widget: true },
    registerApple("widget"),
  ),
  "c2s.webPush.register": row(payloads.WebPushRegister, { ...notify, capability: "webPush" }, registerWeb),
  "c2s.webPush.unregister": row(payloads.Nothing, notify, unregisterWeb),
}));

async function revoke({ deviceId }: Payload<"Revoke">, { client, access, reply }: Call): Promise<void> {
  if (deviceId !== undefined && deviceId !== client.deviceId) {
    throw new ProtocolError("E_FORBIDDEN", "A device can revoke only itself");
  }
  // The socket stays open for the ack, but what was sent behind this must not run.
  client.channel.onEnvelope = () => {};
  await access.revoke(client.deviceId, () => reply("s2c.ack", { revoked: true }));
}
