// Shows a pairing QR code when `bridge` is run in a terminal without a command, and no phone is paired yet.
import { setTimeout as sleep } from "node:timers/promises";
import type { Admin, Status } from "../../daemon/admin/api.ts";
import { SCOPES } from "../../protocol/constants.ts";
import { messageOf } from "../../runtime/text.ts";
import { showInvitation, waitForDevice } from "../pair.ts";

const POLL_MS = 500;
const AWAITING_TUNNEL = "The pairing code follows once the tunnel is up. `bridge pair --qr` gives one for the LAN now.";
const WELCOME = `
No phone is paired yet. To use the phone's browser instead of an app, run \`bridge pair --qr --web\` in another window.
Ctrl-C stops the bridge. \`bridge service install\`, with the same flags, keeps it running in the background.
`;

/** An expired code is not renewed: a fresh one on an unattended screen would let a passer-by pair. */
export async function offerPairing(admin: Admin): Promise<void> {
  try {
    const { devices, dsh } = await statusOnceReachable(admin);
    if (devices.paired > 0) return;
    const invitation = await admin.invite([...SCOPES]);
    console.log(WELCOME);
    showInvitation(invitation, { qr: true });
    // Repeated here, because the QR code has scrolled the log out of a small window.
    if (!dsh.connected) console.log(`No link to DSH yet: ${dsh.error}`);
    console.log(await waitForDevice(admin, invitation.code));
  } catch (error) {
    const { devices } = await admin.status();
    if (devices.paired === 0) console.log(`${messageOf(error)} \`bridge pair --qr\` shows a new code.`);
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
