// What `bridge` shows when it is run in a terminal without a command and no phone is paired yet: both ways to pair,
// where they work, and afterwards how to keep the bridge running. Every line but a link fits in 80 columns.
import { setTimeout as sleep } from "node:timers/promises";
import { parseInvitation } from "../../client/invitation.ts";
import type { Admin, Status } from "../../daemon/admin/api.ts";
import type { Invitation } from "../../phone/auth/pairing.ts";
import { SCOPES } from "../../protocol/constants.ts";
import { messageOf } from "../../runtime/text.ts";
import { hostOf } from "../../runtime/urls.ts";
import { missingRoom, paintedQrCode } from "../qr_code.ts";

const POLL_MS = 500;
const AWAITING_TUNNEL = `The pairing code follows once the tunnel is up. For this network only,
\`bridge pair --qr --web\` in another terminal gives one now.`;
const NEW_CODE = "For a new code, run `bridge pair --qr --web` in another terminal.";
const NO_TRUSTED_ADDRESS = `The browser will show a warning and get no notifications; an iPhone's may fail.
For a trusted address that works from anywhere, press Ctrl-C and run one of:
  bridge relay service install --help  your own relay: needs a server and a
                                       domain, then \`bridge join\` here
  bridge --tunnel tailscale            needs Tailscale on this computer
  bridge --tunnel cloudflared          needs cloudflared; pair at every start`;
const KEEP_RUNNING = `The phone works while the bridge runs. To keep it running in the background,
press Ctrl-C and run this, with any flags that you gave \`bridge\`:
  bridge service install`;
/** There is no service on Windows. */
const KEEP_OPEN = "The phone works while the bridge runs, so keep this window open.";
const QUICK_TUNNEL = "cloudflared gives a new address at every start, so you will have to pair again.";

export async function offerPairing(admin: Admin): Promise<void> {
  try {
    const { devices, dsh, tunnel } = await statusOnceReachable(admin);
    if (devices.paired > 0) return;
    const invitation = await admin.invite([...SCOPES]);
    showWithQrCode(pairingText(invitation), invitation.webUrl);
    if (invitation.warning) console.log(invitation.warning);
    // Repeated here, because the QR code has scrolled the log out of a small window.
    if (!dsh.connected) console.log(`No link to DSH yet: ${dsh.error}`);
    console.log(`\nPaired with ${await firstDeviceName(admin, invitation.code)}.`);
    console.log(Deno.build.os === "windows" ? KEEP_OPEN : KEEP_RUNNING);
    if (tunnel?.program === "cloudflared") console.log(QUICK_TUNNEL);
  } catch (error) {
    console.log(`${messageOf(error)} ${NEW_CODE}`);
  }
}

export function pairingText(
  { host, webUrl, link }: Pick<Invitation, "host" | "webUrl" | "link">,
  ownAddresses = Deno.networkInterfaces().map(({ address }) => address),
): string {
  const where = ownAddresses.includes(hostOf(new URL(host)))
    ? "Both work only while the phone is on the same network as this computer."
    : "Both work from any network that can reach the address in the first link.";
  return `Pair your phone in one of two ways, within five minutes:
1. Web app, nothing to install. Scan the QR code with the camera, or open
${webUrl}
2. DeepPilot app. Scan \`bridge pair --qr\` from another terminal, or paste
${link}

${where}${parseInvitation(webUrl)?.hasPin ? `\n${NO_TRUSTED_ADDRESS}` : ""}`;
}

/** What is printed last stays in view. That is the QR code, unless the window cannot show all of it anyway. */
function showWithQrCode(text: string, link: string): void {
  const [code, size] = [paintedQrCode(link), missingRoom(link)];
  console.log(
    size
      ? `\n${code}\n\n${text}\n\nThe QR code is above. Make this window at least ${size}, and scroll up.`
      : `\n${text}\n\n${code}\nScan this with the phone's camera. Other ways to pair are above it.`,
  );
}

/**
 * The device may also use a code from another terminal. An expired code is not renewed: a fresh one on an unattended
 * screen would let a passer-by pair.
 */
async function firstDeviceName(admin: Admin, code: string): Promise<string> {
  for (let hasExpired = false;; await sleep(POLL_MS)) {
    const [device] = await admin.devices();
    if (device) return device.deviceName;
    if (hasExpired || (await admin.codeState(code)).state !== "expired") continue;
    hasExpired = true;
    console.log(`The code has expired.\n${NEW_CODE}`);
  }
}

/** A phone keeps the address that it paired through, so a code from before a tunnel or a relay is up ties it to the LAN. */
async function statusOnceReachable(admin: Admin): Promise<Status> {
  for (let isFirst = true;; isFirst = false, await sleep(POLL_MS)) {
    const status = await admin.status();
    const isTunnelDown = status.tunnel?.connected === false;
    if (!isTunnelDown && !(await admin.reach())?.problem?.isPending) return status;
    if (isFirst && isTunnelDown) console.log(AWAITING_TUNNEL);
  }
}
