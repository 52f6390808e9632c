// The requests by which a device registers for push notifications, through Apple or Web Push.
import { messageOf } from "../../runtime/text.ts";
import { CATEGORIES } from "../../store/records.ts";
import { ProtocolError } from "../errors.ts";
import type { Call } from "./call.ts";

export function registerApple(kind: "alert" | "widget") {
  return async (call: Call<"c2s.push.register"> | Call<"c2s.widget.push.register">) => {
    const { payload, pusher, access, connection, log, reply } = call;
    const { deviceToken: token, environment, categories, enrollKey, preferences } = payload;
    if (!pusher) throw new ProtocolError("E_UNSUPPORTED", "Push is turned off on this bridge");
    if (!pusher.ready && !enrollKey) throw new ProtocolError("E_UNSUPPORTED", "Push is not set up on this bridge");
    if (kind === "widget") pusher.widgets.beforeRegister();
    const muted = mutedIn(categories);
    // The token is stored before enrolling, so that a push relay that is down now needs no second registration later.
    // If the write fails, the token still holds in memory.
    await Promise.all([
      kind === "alert" && preferences && access.setPushPreferences(connection.deviceId, preferences),
      access.register(connection.deviceId, kind, { token, environment, muted }),
    ]).catch((error) => log.warn(messageOf(error)));
    if (enrollKey) await pusher.enroll(enrollKey);
    if (!pusher.ready) throw new ProtocolError("E_UNSUPPORTED", "The bridge could not enrol with the push relay");
    reply({ enabled: true });
  };
}

export async function registerWeb(call: Call<"c2s.webPush.register">): Promise<void> {
  const { payload, pusher, access, connection, log, reply } = call;
  const { endpoint: token, categories, preferences, ...rest } = payload;
  if (!pusher?.webPush.allows(token)) {
    throw new ProtocolError("E_UNSUPPORTED", "The endpoint is not the https address of a known browser push service");
  }
  await Promise.all([
    preferences && access.setPushPreferences(connection.deviceId, preferences),
    access.register(connection.deviceId, "alert", { ...rest, token, environment: "web", muted: mutedIn(categories) }),
  ]).catch((error) => log.warn(messageOf(error)));
  reply({ enabled: true });
}

export async function unregisterWeb(call: Call<"c2s.webPush.unregister">): Promise<void> {
  const { access, connection: { deviceId }, reply } = call;
  if (access.get(deviceId)?.tokens?.alert?.environment === "web") await access.forgetToken(deviceId, "alert");
  reply({ enabled: false });
}

function mutedIn(categories: Record<string, boolean>): string[] {
  // An app that knows nothing of goals has one switch for all that has finished.
  const switches: typeof categories = { "goal.completed": categories["turn.completed"] ?? true, ...categories };
  return CATEGORIES.filter((category) => switches[category] === false);
}
