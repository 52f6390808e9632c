// `bridge pair`: gets a single-use pairing link from the running bridge, and shows it as text or as a QR code.
import { setTimeout as sleep } from "node:timers/promises";
import { parseInvitation } from "../client/invitation.ts";
import type { Admin } from "../daemon/admin/api.ts";
import { runningAdmin } from "../daemon/admin/client.ts";
import { type Scope, SCOPES } from "../protocol/constants.ts";
import { qrCode, terminalQrCode } from "./qr_code.ts";

const POLL_MS = 250;

const INSTRUCTIONS = {
  app: {
    qr: "Scan the code with the DeepPilot app, or paste this link",
    link: "Paste this link into the DeepPilot app",
  },
  web: {
    qr: "Scan the code with the phone's camera, or open this link",
    link: "Open this link in the phone's browser",
  },
};
const SELF_SIGNED =
  `This address has a self-signed certificate. The browser will warn you, notifications and installing the app
will not work, and an iPhone may not connect at all.`;
const GET_TRUSTED =
  `For a trusted address, \`bridge join\` a relay of your own, use \`bridge serve --tunnel tailscale\`, or point your own
proxy at the local port (\`bridge status\` shows it) and give its URL to --public-url.`;

interface PairFlags {
  dataDir: string;
  scopes?: Scope[];
  qr?: boolean;
  web?: boolean;
  json?: boolean;
  wait?: boolean;
}

export async function pair({ dataDir, scopes = [...SCOPES], wait, ...how }: PairFlags): Promise<void> {
  const admin = runningAdmin(dataDir);
  const invitation = await admin.invite(scopes);
  // With a tunnel or a relay that does not work yet, the warning says what to mend, so no other way is suggested.
  const status = how.web ? await admin.status() : undefined;
  showInvitation(invitation, how, Boolean(status?.tunnel || status?.reach));
  if (wait) (how.json ? console.error : console.log)(await waitForDevice(admin, invitation.code));
}

function showInvitation(
  { warning, ...invitation }: Awaited<ReturnType<Admin["invite"]>>,
  { qr, web, json }: Pick<PairFlags, "qr" | "web" | "json">,
  hasTunnelOrRelay: boolean,
): void {
  const link = web ? invitation.webUrl : invitation.link;
  const how = INSTRUCTIONS[web ? "web" : "app"][qr ? "qr" : "link"];
  const [stream, say] = json ? [Deno.stderr, console.error] : [Deno.stdout, console.log];
  if (qr && !stream.isTerminal()) say(qrCode(link));
  console.log(json ? JSON.stringify(invitation) : `${how}. It works once, for five minutes.\n\n${link}\n`);
  if (web && parseInvitation(link)?.hasPin) {
    console.error(hasTunnelOrRelay ? SELF_SIGNED : `${SELF_SIGNED}\n${GET_TRUSTED}`);
  }
  // In a terminal the QR code comes last. Text after it would scroll its top out of a small window.
  if (qr && stream.isTerminal()) say(terminalQrCode(link));
  if (warning) console.error(warning);
}

/** Waits until a device uses the code, and returns a line that names the device. Throws if the code expires. */
async function waitForDevice(admin: Admin, code: string): Promise<string> {
  for (;; await sleep(POLL_MS)) {
    const found = await admin.codeState(code);
    if (found.state === "paired") {
      const { deviceName, deviceId, scopes } = found.device;
      return `Paired with ${deviceName} (${deviceId}). Scopes: ${scopes.join(", ") || "none"}.`;
    }
    if (found.state === "expired") throw new Error("The code expired before a device used it.");
  }
}
