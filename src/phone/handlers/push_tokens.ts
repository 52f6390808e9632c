// The requests by which a device says how it can be reached while it is offline.
import type * as z from "zod";
import type * as payloads from "../../protocol/payloads.ts";
import type { TokenKind } from "../../push/provider.ts";
import { messageOf } from "../../runtime/text.ts";
import { CATEGORIES } from "../../store/records.ts";
import { ProtocolError } from "../errors.ts";
import type { Call } from "./call.ts";

export function registerApple(kind: TokenKind) {
  return async (payload: z.infer<typeof payloads.PushRegister>, { pusher, access, client, log, reply }: Call) => {
    const { deviceToken: token, environment, categories, enrollKey } = payload;
    if (!pusher) throw new ProtocolError("E_UNSUPPORTED", "Push is turned off on this bridge");
    if (!pusher.ready && !enrollKey) throw new ProtocolError("E_UNSUPPORTED", "Push is not set up on this bridge");
    if (kind === "widget") pusher.widgets.registering();
    const muted = mutedIn(categories);
    // Stored first, so that a relay that comes back later needs no second registration. It holds even if unwritten.
    await access.register(client.deviceId, kind, { token, environment, muted }).catch((error) => {
      log.warn(messageOf(error));
    });
    if (enrollKey) await pusher.enroll(enrollKey);
    if (!pusher.ready) throw new ProtocolError("E_UNSUPPORTED", "The bridge could not enrol with the push relay");
    reply("s2c.ack", { enabled: true });
  };
}

export async function registerWeb(payload: z.infer<typeof payloads.WebPushRegister>, call: Call): Promise<void> {
  const { pusher, access, client, log, reply } = call;
  const { endpoint: token, categories, ...rest } = payload;
  if (!pusher?.webPush.allows(token)) {
    throw new ProtocolError("E_UNSUPPORTED", "The endpoint is not the https address of a known browser push service");
  }
  await access.register(client.deviceId, "alert", { ...rest, token, environment: "web", muted: mutedIn(categories) })
    .catch((error) => log.warn(messageOf(error)));
  reply("s2c.ack", { enabled: true });
}

export async function unregisterWeb(_: unknown, { access, client: { deviceId }, reply }: Call): Promise<void> {
  if (access.get(deviceId)?.tokens?.alert?.environment === "web") await access.forgetToken(deviceId, "alert");
  reply("s2c.ack", { enabled: false });
}

function mutedIn(categories: Record<string, boolean>): string[] {
  return CATEGORIES.filter((category) => categories[category] === false);
}
