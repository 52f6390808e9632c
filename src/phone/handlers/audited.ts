// Runs a request's handler between the writing of its audit entry and the adding of its outcome. The reply is held
// back until the entry is synced.
import type { RequestType } from "../../protocol/requests.ts";
import { outcomeOfHostFailure } from "../../sessions/audit_facts.ts";
import { HostError } from "../../sessions/errors.ts";
import { refusalOf } from "../errors.ts";
import type { AuditRow } from "./audit_table.ts";
import type { Call } from "./call.ts";

type Ids = { [name in "sessionId" | "clientSendId" | "clientRequestId"]?: string };

/** Unless the row says otherwise, the handler starts in this same tick, so that a Stop cannot overtake a prompt. */
export async function runAudited<T extends RequestType>(
  call: Call<T>,
  { describe, result }: AuditRow<T>,
  handle: (call: Call<T>) => void | Promise<void>,
): Promise<void> {
  const { payload, connection, sessions, journal, audit } = call;
  const { sessionId, clientRequestId, clientSendId = clientRequestId } = payload as Ids;
  // The journal answers an id that it knows, and nothing is done again.
  if (clientSendId && journal.madeBy({ deviceId: connection.deviceId, clientSendId, sessionId: sessionId ?? "" })) {
    return await handle(call);
  }
  const described = describe(payload, sessions);
  const { syncsFirst, ...action } = described instanceof Promise ? await described : described;
  const entry = audit.begin(connection.actor, { sessionId, ...action });
  let sendReply: (() => void) | undefined;
  const reply: Call<T>["reply"] = (answer, options) => {
    const { outcome = "done", ...details } = result?.(answer, payload) ?? {};
    if (Object.keys(details).length > 0) entry.add(details);
    entry.settle(outcome);
    if (syncsFirst) call.reply(answer, options);
    else sendReply = () => call.reply(answer, options);
  };
  try {
    if (syncsFirst) await entry.synced;
    await handle({ ...call, entry, reply });
  } catch (error) {
    entry.settle(refusalOf(error) && !(error instanceof HostError) ? "refused" : outcomeOfHostFailure(error));
    throw error;
  }
  await entry.synced;
  sendReply?.();
}
