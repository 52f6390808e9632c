// One row for each request: who may send it, what it must look like, and what it does.
import type { z } from "zod";
import { listDirectory } from "../host/directories.ts";
import { HostError } from "../host/host.ts";
import { WIDGET_SCOPES } from "../push/recipients.ts";
import { MIB, sha256 } from "../runtime/bytes.ts";
import { firstPage, fit, PAGE_BYTES } from "../sessions/fit.ts";
import { readHistory } from "../sessions/history.ts";
import type { Client, Services } from "./client.ts";
import { parsePayload, ProtocolError } from "./errors.ts";
import type { Feed } from "./feed.ts";
import * as payloads from "./payloads.ts";
import { registerApple, registerWeb, unregisterWeb } from "./registrations.ts";
import { type Capabilities, MAX_FRAME_BYTES, type Replies, type Scope } from "./wire.ts";

/** The most that an attachment's reply may take for an app that says it can read more than 1 MiB. */
const MAX_ATTACHMENT_FRAME_BYTES = 2 * MIB;

/** One request in progress. */
export interface Call extends Services {
  client: Client;
  id: string | undefined;
  reply<T extends keyof Replies>(type: T, payload: Replies[T], maxBytes?: number): void;
}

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
  "c2s.session.history": row(payloads.History, read, async (request, { sessions, id, reply }) => {
    if (id === undefined) throw new ProtocolError("E_PROTOCOL", "c2s.session.history needs an id");
    reply("s2c.history.page", { sessionId: request.sessionId, ...await readHistory(sessions.requireHost(), request) });
  }),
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
  "c2s.session.cancel": row(payloads.Session, manage, async (request, { sessions, journal, reply }) => {
    await journal.settled(request.sessionId);
    await sessions.prompts.logged(request.sessionId);
    await sessions.requireHost().cancel(request);
    reply("s2c.ack", request);
  }),

  "c2s.session.sendPrompt": row(payloads.SendPrompt, prompt, sendPrompt),
  "c2s.session.delivery": row(payloads.Delivery, prompt, async (request, { journal, client, reply }) => {
    reply("s2c.ack", await journal.query({ ...request, deviceId: client.deviceId }));
  }),

  "c2s.pending.list": row(payloads.Nothing, { ...respond, widget: true }, async (_, { sessions, reply }) => {
    sessions.requireHost();
    reply("s2c.pending.snapshot", await sessions.asks.snapshot());
  }),
  "c2s.approval.respond": row(
    payloads.ApprovalResponse,
    respond,
    async ({ requestId, decision }, { sessions, reply }) => {
      await sessions.asks.answer(sessions.requireHost(), requestId, { allow: decision === "allow" });
      reply("s2c.ack", {});
    },
  ),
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

function feedOf({ client }: Call): Feed {
  if (!client.feed) throw new ProtocolError("E_FORBIDDEN", "A widget cannot watch a session");
  return client.feed;
}

async function revoke({ deviceId }: z.infer<typeof payloads.Revoke>, { client, access, reply }: Call): Promise<void> {
  if (deviceId !== undefined && deviceId !== client.deviceId) {
    throw new ProtocolError("E_FORBIDDEN", "A device can revoke only itself");
  }
  // Revoking closes this socket at once, so the ack has to be on its way first.
  reply("s2c.ack", { revoked: true });
  await access.revoke(client.deviceId);
}

function listSessions(_: unknown, { sessions, hub, client, reply }: Call): void | Promise<void> {
  sessions.requireHost();
  const all = sessions.catalog.list();
  const newest = firstPage(all);
  reply("s2c.sessions.snapshot", { full: true, sessions: newest });
  const rest = all.slice(newest.length).map(({ id }) => id);
  if (client.feed && rest.length > 0) return hub.sendRestOfList(client.feed, rest);
}

function open({ sessionId, tailCount }: z.infer<typeof payloads.Open>, call: Call): Promise<void> {
  return call.hub.open(feedOf(call), sessionId, async () => {
    const { messages, hasMore } = await readHistory(call.sessions.requireHost(), { sessionId, limit: tailCount });
    call.reply("s2c.session.tail", { sessionId, messages, oldestSeq: messages[0]?.seq ?? 0, hasMore });
    return messages;
  });
}

async function attachment(payload: z.infer<typeof payloads.Attachment>, { sessions, reply }: Call): Promise<void> {
  const { maxFrameBytes = MAX_FRAME_BYTES, ...request } = payload;
  try {
    reply(
      "s2c.ack",
      await sessions.requireHost().attachment(request),
      Math.min(maxFrameBytes, MAX_ATTACHMENT_FRAME_BYTES),
    );
  } catch (error) {
    // The spec has one code for a bad id and for a host that is down.
    throw error instanceof HostError ? new ProtocolError("E_NOT_FOUND", error.message) : error;
  }
}

async function sendPrompt({ clientSendId, ...prompt }: z.infer<typeof payloads.SendPrompt>, call: Call): Promise<void> {
  const { sessions, journal, client: { deviceId }, reply } = call;
  const dispatch = () => sessions.prompts.send(sessions.requireHost(), prompt, clientSendId ?? crypto.randomUUID());
  if (clientSendId === undefined) {
    await dispatch();
    return reply("s2c.ack", { userSeq: journal.nextUserSeq() });
  }
  // Digests are stored, so this is part of the storage format.
  const digest = sha256(JSON.stringify([
    prompt.sessionId,
    prompt.text,
    prompt.images.map(({ mediaType, data, name }) => [mediaType, data, name ?? ""]),
    prompt.documents.map(({ mediaType, name, text, truncated }) => [mediaType, name, text, truncated ?? false]),
  ]));
  reply("s2c.ack", await journal.send({ deviceId, clientSendId, sessionId: prompt.sessionId }, digest, dispatch));
}
