import { setTimeout as sleep } from "node:timers/promises";
import { renderUnicodeCompact } from "uqr";
import { type Scope, SCOPES } from "../phone/wire.ts";
import { runningAdmin } from "./admin.ts";

const POLL_MS = 250;

export interface PairFlags {
  dataDir: string;
  scopes?: Scope[];
  qr?: boolean;
  json?: boolean;
  wait?: boolean;
}

export async function pair({ dataDir, scopes = [...SCOPES], qr, json, wait }: PairFlags): Promise<void> {
  const admin = runningAdmin(dataDir);
  const { warning, ...invitation } = await admin.invite(scopes);
  const say = json ? console.error : console.log;
  if (qr) say(qrCode(invitation.link, (json ? Deno.stderr : Deno.stdout).isTerminal()));
  if (json) console.log(JSON.stringify(invitation));
  else {
    const how = qr
      ? "Scan the code with the DeepPilot app, or paste this link"
      : "Paste this link into the DeepPilot app";
    say(`${how}. It works once, for five minutes.\n\n${invitation.link}\n`);
  }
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
