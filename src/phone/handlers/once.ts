// Runs an action that is no prompt through the journal, so that repeating its request after a lost reply is safe.
import type { ErrorCode } from "../../protocol/constants.ts";
import { sha256 } from "../../runtime/bytes.ts";
import { HostError } from "../../sessions/errors.ts";
import { ProtocolError } from "../errors.ts";
import type { Call } from "./call.ts";
import type { Made } from "./journal.ts";

type Context = Pick<Call<never>, "connection" | "journal" | "ts">;

interface Action {
  clientRequestId: string;
  sessionId: string;
  /** What tells a retry from another use of the id. Its digest is stored, so it is part of the storage format. */
  content: unknown[];
  dispatch(): Promise<Made>;
}

export async function receiptFor({ connection, journal, ts }: Context, action: Action) {
  const { clientRequestId, sessionId, content, dispatch } = action;
  const id = { deviceId: connection.deviceId, clientSendId: clientRequestId, sessionId, ts };
  const replayed = journal.madeBy(id) ? true as const : undefined;
  const { status, code, message } = await journal.send(id, sha256(JSON.stringify(content)), dispatch);
  return { status, code, message, replayed, made: (status === "accepted" && journal.madeBy(id)) || {} };
}

/** For a request whose reply is no receipt. It fails unless the action is known to have been carried out. */
export async function runOnce(call: Context, action: Action): Promise<Made & { replayed: true | undefined }> {
  const { status, code, message, replayed, made } = await receiptFor(call, action);
  if (status === "accepted") return { ...made, replayed };
  if (status === "expired") throw new ProtocolError("E_PROTOCOL", "This clientRequestId is too old");
  if (status === "rejected") throw new ProtocolError(code as ErrorCode, message ?? "This request was refused before");
  throw new HostError("uncertain", "It is not known whether DSH has done this. Look before you ask again");
}
