// The requests about a device's own connection and pairing. They need no scope.
import { ProtocolError } from "../errors.ts";
import type { Call } from "./call.ts";

export function ping({ connection, id }: Call<"c2s.ping">): void {
  connection.frames.pong(id);
}

/** Events are replayed only at the login, from the cursor in the proof. A phone that asks later has to reload. */
export function resume({ reply }: Call<"c2s.resume">): void {
  reply({ reason: "gap" });
}

export async function revoke({ payload, connection, access, reply }: Call<"c2s.device.revoke">): Promise<void> {
  if (payload.deviceId !== undefined && payload.deviceId !== connection.deviceId) {
    throw new ProtocolError("E_FORBIDDEN", "A device can revoke only itself");
  }
  // The socket stays open for the ack, but requests that were sent after this one must not run.
  connection.frames.onEnvelope = () => {};
  await access.revoke(connection.deviceId, { via: connection.via, confirm: () => reply({ revoked: true }) });
}
