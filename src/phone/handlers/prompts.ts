// Prompts and forks, which the journal runs at most once, and the queue that prompts wait in.
import type { ErrorCode } from "../../protocol/frames.ts";
import { sha256 } from "../../runtime/bytes.ts";
import { forkPoint } from "../../sessions/history.ts";
import { ProtocolError } from "../errors.ts";
import type { Call, Payload } from "./call.ts";

export async function sendPrompt({ clientSendId, ...prompt }: Payload<"SendPrompt">, call: Call): Promise<void> {
  const { sessions, journal, client, reply } = call;
  if (prompt.mode) client.knowsQueue = true;
  const dispatch = async () => {
    const host = sessions.requireHost();
    if (prompt.mode === "steer") client.require("promptQueue");
    await sessions.prompts.send(host, prompt, clientSendId ?? crypto.randomUUID());
  };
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
    ...prompt.mode === "steer" ? [prompt.mode] : [],
  ]));
  const id = { deviceId: client.deviceId, clientSendId, sessionId: prompt.sessionId, ts: call.ts };
  reply("s2c.ack", await journal.send(id, digest, dispatch));
}

export async function updateQueue({ action, ...item }: Payload<"QueueUpdate">, call: Call): Promise<void> {
  if (action === "edit") throw new ProtocolError("E_UNSUPPORTED", "A queued prompt cannot be edited");
  if (!await call.sessions.requireHost().updateQueue({ ...item, action })) {
    throw new ProtocolError("E_STEER_UNAVAILABLE", "The turn has ended, or the prompt is already steering it");
  }
  call.reply("s2c.ack", item);
}

export async function fork({ clientRequestId, sessionId, atSeq }: Payload<"Fork">, call: Call): Promise<void> {
  const { journal, client: { deviceId }, reply } = call;
  const id = { deviceId, clientSendId: clientRequestId, sessionId, ts: call.ts };
  const replayed = journal.has(id);
  const digest = sha256(JSON.stringify(["fork", sessionId, atSeq ?? null]));
  const { status, code, message } = await journal.send(id, digest, () => forkOnHost({ sessionId, atSeq }, call));
  const forkId = status === "accepted" && journal.forkOf(id);
  if (status === "expired") throw new ProtocolError("E_PROTOCOL", "This clientRequestId is too old");
  if (status === "rejected") throw new ProtocolError(code as ErrorCode, message ?? "This fork was refused before");
  if (!forkId) throw new ProtocolError("E_INTERNAL", "It is not known whether DSH made the fork. Check the list");
  const forked = { clientRequestId, sourceSessionId: sessionId, sessionId: forkId, atSeq };
  reply("s2c.session.forked", { ...forked, ...replayed && { replayed } });
}

async function forkOnHost({ sessionId, atSeq }: Omit<Payload<"Fork">, "clientRequestId">, { sessions }: Call) {
  const host = sessions.requireHost();
  if (!sessions.catalog.isListed(sessionId)) {
    throw new ProtocolError("E_NOT_FOUND", "There is no such session, or it is archived or a subagent");
  }
  if (atSeq === undefined) return { forkId: await host.fork({ sessionId }) };
  const point = await forkPoint(host, sessionId, atSeq);
  if (point === undefined) throw new ProtocolError("E_NOT_FOUND", `The session has no seq ${atSeq}`);
  return { forkId: await host.fork({ sessionId, atSeq: point }) };
}
