// Implements the `Admin` methods inside a running bridge. Commands such as `bridge status` and `bridge pair` call them
// over the admin socket.
import type { HostLink } from "../../host/link.ts";
import type { HostSource } from "../../host/source.ts";
import type { Tunnel } from "../../net/tunnel/tunnel.ts";
import { MAX_DEVICES } from "../../phone/auth/access.ts";
import type { PhoneServer } from "../../phone/server.ts";
import { NO_PUSH } from "../../push/pusher.ts";
import type { Connector } from "../../relay/connector/connector.ts";
import { type Clock, SECOND, within } from "../../runtime/clock.ts";
import { messageOf } from "../../runtime/text.ts";
import { VERSION } from "../../runtime/version.ts";
import type { Sessions } from "../../sessions/sessions.ts";
import type { Addresses } from "../addresses.ts";
import type { Reach } from "../reach.ts";
import { accessAdmin, findDevice } from "./access_admin.ts";
import { activityOf } from "./activity.ts";
import type { Admin, PushTest, ReachReport, Status } from "./api.ts";
import { auditFill, diskFill, fillOf } from "./fill.ts";
import { requestStop } from "./stop_request.ts";

const ATTACH_WAIT_MS = 10 * SECOND;
const PONG_WAIT_MS = 10 * SECOND;
const HOW_TO_REGISTER = "Open the iOS app or the web app, and allow its notifications.";

interface BridgeParts {
  fixedStatus: Pick<Status, "startedAt" | "dataDir" | "port" | "localPort" | "tlsFingerprint">;
  addresses: Addresses;
  phones: PhoneServer;
  sessions: Sessions;
  source: HostSource;
  link: HostLink;
  connector: Connector | undefined;
  tunnel: Tunnel | undefined;
  reach: Reach;
  clock: Clock;
}

export function bridgeAdmin(parts: BridgeParts): Admin {
  const { fixedStatus, addresses, phones, sessions, source, link, connector, tunnel, reach, clock } = parts;
  const admin: Admin = {
    ...accessAdmin(phones.access, (deviceId) => phones.presence.isOnline(deviceId)),
    async setPaused(paused) {
      if (paused) connector?.stop();
      else connector?.start();
      await phones.access.setPaused(paused);
    },
    async invite(scopes) {
      if (phones.access.paused) throw new Error("Connections are paused. Run `bridge resume` first.");
      const { warning, ...destination } = await addresses.forPairing();
      const invitation = phones.pairing.invite({ ...destination, audience: phones.audience }, scopes);
      return { ...invitation, ...warning && { warning } };
    },
    async attach(address) {
      await source.attach(address);
      await within(clock, ATTACH_WAIT_MS, link.connect());
      return (await admin.status()).dsh;
    },
    pageUrl: () =>
      link.status.connected ? Promise.resolve(source.pageUrl()) : Promise.reject(new Error(link.status.error)),
    join: (join) => reach.join(join),
    leave: () => reach.leave(),
    reach: () => Promise.resolve(reportOn(reach)),
    testPush: (id) => testPush(phones, id),
    codeState: (code) => Promise.resolve(phones.pairing.stateOf(code)),
    sessions: () =>
      link.status.connected ? Promise.resolve(sessions.catalog.list()) : Promise.reject(new Error(link.status.error)),
    stop: () => Promise.resolve(requestStop()),
    async status() {
      const disk = await diskFill(fixedStatus.dataDir);
      const devices = await admin.devices();
      const counts = link.status.connected
        ? { sessions: sessions.catalog.list().length, pending: sessions.asks.cards().length }
        : { sessions: null, pending: null };
      return {
        running: true,
        version: VERSION,
        pid: Deno.pid,
        ...fixedStatus,
        paused: phones.access.paused,
        url: addresses.url,
        audience: phones.audience,
        dsh: { ...source.status(), ...link.status, ...counts },
        devices: { paired: devices.length, online: devices.filter(({ online }) => online).length },
        push: phones.pusher?.status() ?? NO_PUSH,
        relay: connector?.status() ?? null,
        tunnel: tunnel?.status() ?? null,
        reach: reach.address?.status() ?? null,
        activity: link.status.connected ? activityOf(sessions) : null,
        stores: {
          journal: fillOf(phones.journal.fill()),
          audit: auditFill(fixedStatus.dataDir, devices.map(({ deviceId }) => deviceId), clock.now()),
          devices: fillOf({ used: devices.length, limit: MAX_DEVICES }),
          disk,
        },
      };
    },
    async tryLinks() {
      const [dshError, relayAnswers, push, relayLacksCertificate = false] = await Promise.all([
        sessions.isConnected ? sessions.actions.probe().then(() => undefined, messageOf) : undefined,
        connector && within(clock, PONG_WAIT_MS, connector.ping()),
        phones.pusher?.probe() ?? [],
        reach.address?.relayLacksCertificate(),
        reach.address?.visit(),
      ]);
      const { lanUrl, publicUrl } = addresses;
      return {
        lanUrl,
        publicUrl: publicUrl?.origin,
        dshError,
        relayAnswers: relayAnswers ?? false,
        push,
        reach: reportOn(reach),
        relayLacksCertificate,
      };
    },
  };
  return admin;
}

function reportOn({ address }: Reach): ReachReport | null {
  if (!address) return null;
  const { isUsable, problem, certificate } = address;
  return { status: address.status(), isUsable, problem, ...certificate.account };
}

/** Without `id`, sends to every device that has registered. */
async function testPush({ access, pusher }: PhoneServer, id: string | undefined): Promise<PushTest[]> {
  if (!pusher) throw new Error("Push is turned off, by --no-push.");
  if (access.paused) throw new Error("Connections are paused, and so is push. Run `bridge resume` first.");
  const devices = id === undefined ? access.list().filter(({ push }) => push.alert) : [findDevice(id, access.list())];
  if (devices.length === 0) throw new Error(`No device has registered for push. ${HOW_TO_REGISTER}`);
  const acceptedBy = pusher.status().provider === "apns" ? "Apple accepted it" : "The push relay passed it to Apple";
  return await Promise.all(devices.map(async ({ deviceId, deviceName, scopes, push }) => {
    const outcome = await pusher.test(deviceId);
    const message = outcome.result === "failed" ? outcome.cause : {
      sent: `${
        push.alert === "web" ? "Its browser's push service accepted it" : `${acceptedBy} (${push.alert})`
      }. If it does not show, check the phone's notification settings.`,
      withdrawn: push.alert && !scopes.includes("notifications.register")
        ? "It lacks the scope notifications.register."
        : `It has not registered. ${HOW_TO_REGISTER}`,
    }[outcome.result];
    return { deviceId, deviceName, sent: outcome.result === "sent", message };
  }));
}
