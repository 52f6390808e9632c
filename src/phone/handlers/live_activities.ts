// The requests by which the iOS app has a Live Activity kept up to date while it is not connected.
import { messageOf } from "../../runtime/text.ts";
import type { Sessions } from "../../sessions/sessions.ts";
import { ProtocolError } from "../errors.ts";
import type { Call } from "./call.ts";

export async function register(call: Call<"c2s.liveActivity.register">): Promise<void> {
  const { payload, pusher, sessions, access, connection: { deviceId }, log, reply } = call;
  const { activityId, sessionId, goalId, deviceToken: token, environment, enrollKey } = payload;
  if (!pusher) return reply({ enabled: false });
  const { liveActivities } = pusher;
  const heldToken = () => access.get(deviceId)?.tokens?.liveActivity;
  const known = liveActivities.find(deviceId, activityId);
  if (known && (known.sessionId !== sessionId || (goalId ?? known.goalId) !== known.goalId)) {
    throw new ProtocolError("E_PROTOCOL", "An activity cannot move to another session or goal");
  }
  // iOS hands out a new token only once, so it is taken even while DSH is down.
  if (!known || sessions.isConnected) assertExists(sessions, sessionId, known ? undefined : goalId);
  if (!known) liveActivities.start(deviceId, { activityId, sessionId, goalId });

  // The token holds in memory before anything is awaited, so requests take effect in the order in which they came.
  const written = access.register(deviceId, "liveActivity", { token, environment, activityId });
  const registered = heldToken();
  await written.catch((error) => log.warn(messageOf(error)));
  if (enrollKey) await pusher.enroll(enrollKey);
  // A device that was revoked or lost a scope meanwhile needs no answer: its connection has been closed.
  if (heldToken() !== registered) throw new ProtocolError("E_BUSY", "A later request has replaced this registration");
  reply({ enabled: pusher.ready });
}

export async function unregister(call: Call<"c2s.liveActivity.unregister">): Promise<void> {
  const { payload, access, connection: { deviceId }, log, reply } = call;
  if (access.get(deviceId)?.tokens?.liveActivity?.activityId === payload.activityId) {
    await access.forgetToken(deviceId, "liveActivity").catch((error) => log.warn(messageOf(error)));
  }
  reply({});
}

function assertExists(sessions: Sessions, sessionId: string, goalId: string | undefined): void {
  sessions.assertConnected();
  sessions.catalog.flush();
  const session = sessions.catalog.summaryOf(sessionId);
  if (!session) throw new ProtocolError("E_NOT_FOUND", "There is no such session");
  if (goalId && session.goal?.id !== goalId) throw new ProtocolError("E_NOT_FOUND", "The session has no such goal");
}
