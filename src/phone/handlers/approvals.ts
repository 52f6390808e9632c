// Answers an approval. Whoever comes too late is told what the earlier answer was.
import { isHostError } from "../../host/host.ts";
import type { ApprovalOutcome } from "../../protocol/objects.ts";
import { ProtocolError } from "../errors.ts";
import type { Call, Payload } from "./call.ts";

const TOO_LATE: Partial<Record<ApprovalOutcome, string>> = {
  allowed: "This had already been allowed",
  denied: "This had already been denied",
  cancelled: "This was cancelled before your answer came",
};

export async function answerApproval({ requestId, decision }: Payload<"ApprovalResponse">, call: Call): Promise<void> {
  const [{ asks }, host] = [call.sessions, call.sessions.requireHost()];
  try {
    await asks.answer(host, requestId, { allow: decision === "allow" });
  } catch (error) {
    if (!isHostError(error, "not-found")) throw error;
    const message = TOO_LATE[await asks.outcomeOf(host, requestId).catch(() => "unknown" as const)];
    throw message ? new ProtocolError("E_NOT_FOUND", message) : error;
  }
  call.reply("s2c.ack", {});
}
