// The requests that send a prompt, ask what became of one, change the queue, and stop a turn.
import { sha256 } from "../../runtime/bytes.ts";
import { ProtocolError } from "../errors.ts";
import type { Call } from "./call.ts";

/** A prompt with a `clientSendId` goes through the journal, and so runs at most once however often it is sent. */
export async function send(call: Call<"c2s.session.sendPrompt">): Promise<void> {
  const { payload: { clientSendId, ...prompt }, sessions, journal, connection, ts, reply } = call;
  if (prompt.mode) connection.supportsPromptQueue = true;
  const dispatch = async () => {
    if (prompt.mode === "steer") connection.require("promptQueue");
    await sessions.prompts.send(prompt, clientSendId ?? crypto.randomUUID());
  };
  if (clientSendId === undefined) {
    await dispatch();
    return reply({ userSeq: journal.nextUserSeq() });
  }
  // Digests are stored, so this is part of the storage format.
  const digest = sha256(JSON.stringify([
    prompt.sessionId,
    prompt.text,
    prompt.images.map(({ mediaType, data, name }) => [mediaType, data, name ?? ""]),
    prompt.documents.map(({ mediaType, name, text, truncated }) => [mediaType, name, text, truncated ?? false]),
    ...prompt.mode === "steer" ? [prompt.mode] : [],
  ]));
  const id = { deviceId: connection.deviceId, clientSendId, sessionId: prompt.sessionId, ts };
  reply(await journal.send(id, digest, dispatch));
}

export async function delivery({ payload, journal, connection, ts, reply }: Call<"c2s.session.delivery">) {
  reply(await journal.query({ ...payload, deviceId: connection.deviceId, ts }));
}

export async function updateQueue({ payload, sessions, reply }: Call<"c2s.session.queue.update">): Promise<void> {
  const { action, ...item } = payload;
  if (action === "edit") throw new ProtocolError("E_UNSUPPORTED", "A queued prompt cannot be edited");
  if (!await sessions.actions.updateQueue({ ...item, action })) {
    throw new ProtocolError("E_STEER_UNAVAILABLE", "The turn has ended, or the prompt is already steering it");
  }
  reply(item);
}

export async function cancel({ payload, sessions, journal, reply }: Call<"c2s.session.cancel">): Promise<void> {
  // A prompt that is still being written to the journal would start after the cancel, and so escape it.
  await journal.dispatched(payload.sessionId);
  await sessions.actions.cancel(payload);
  reply(payload);
}
