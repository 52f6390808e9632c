import { setTimeout as sleep } from "node:timers/promises";
import { renderUnicodeCompact } from "uqr";
import { type Scope, SCOPES } from "../phone/wire.ts";
import { runningAdmin } from "./admin.ts";

const POLL_MS = 250;

const HOW = {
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
will not work, and an iPhone may not connect at all. For a trusted address, point a tunnel such as \`tailscale serve\`
at the local port (\`bridge status\` shows it), and give its URL to \`bridge serve --public-url\`.`;

export interface PairFlags {
  dataDir: string;
  scopes?: Scope[];
  qr?: boolean;
  web?: boolean;
  json?: boolean;
  wait?: boolean;
}

export async function pair({ dataDir, scopes = [...SCOPES], qr, web, json, wait }: PairFlags): Promise<void> {
  const admin = runningAdmin(dataDir);
  const { warning, ...invitation } = await admin.invite(scopes);
  const say = json ? console.error : console.log;
  const link = web ? invitation.webUrl : invitation.link;
  if (qr) say(qrCode(link, (json ? Deno.stderr : Deno.stdout).isTerminal()));
  if (json) console.log(JSON.stringify(invitation));
  else {
    say(`${HOW[web ? "web" : "app"][qr ? "qr" : "link"]}. It works once, for five minutes.\n\n${link}\n`);
  }
  if (web && invitation.tlsFingerprint) console.error(SELF_SIGNED);
  if (warning) console.error(warning);
  while (wait) {
    const code = await admin.codeState(invitation.code);
    if (code.state === "paired") {
      const { deviceName, deviceId, scopes } = code.device;
      return say(`Paired with ${deviceName} (${deviceId}). Scopes: ${scopes.join(", ") || "none"}.`);
    }
    if (code.state === "expired") throw new Error("The code expired before a device used it.");
    await sleep(POLL_MS);
  }
}

/** Blocks draw the light modules, so a terminal is told to use white on black whatever its theme. */
function qrCode(link: string, isTerminal: boolean): string {
  const code = renderUnicodeCompact(link, { border: 2 });
  return isTerminal ? code.replace(/^.+$/gm, "\x1b[97;40m$&\x1b[0m") : code;
}
