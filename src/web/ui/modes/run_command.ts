// Runs the command behind a control that sets a mode.
import type { BridgeClient } from "../../../client/client.ts";
import { newRequestId } from "../../state/request_ids.ts";

/** Fails with DSH's words if it refuses. The line names the mode that is wanted, so a second try does no harm. */
export async function runCommand(client: BridgeClient, sessionId: string, line: string): Promise<void> {
  const { result } = await client.request("c2s.session.command", {
    sessionId,
    line,
    clientRequestId: newRequestId(client),
  });
  if (result.kind === "error") throw new Error(result.text ?? line);
}
