// `bridge doctor`: checks each connection between DSH and the phone, and prints what to do about those that fail. This
// file chooses the checks, by whether a bridge is running.
import type { Admin, Status } from "../../daemon/admin/api.ts";
import { runningAdmin } from "../../daemon/admin/client.ts";
import { NotRunningError } from "../../daemon/admin/socket.ts";
import { SECOND, systemClock, within } from "../../runtime/clock.ts";
import { messageOf } from "../../runtime/text.ts";
import { VERSION } from "../../runtime/version.ts";
import { parseDshUrl } from "../flags.ts";
import type { ServeFlags } from "../serve/flags.ts";
import { checkFreePorts, checkLanUrl, checkLocalPort, checkPublicUrl } from "./addresses.ts";
import { checkDataDir } from "./data_dir.ts";
import { checkDshDirectly, checkDshLink } from "./dsh.ts";
import { failed, type Finding, type Findings, jsonReport, ok, skipped, textReport, warning } from "./finding.ts";
import { checkPush, checkReach, checkRelay } from "./outbound.ts";

const STATUS_WAIT_MS = 10 * SECOND;

type DoctorFlags = Pick<ServeFlags, "dataDir" | "host" | "port" | "localPort" | "dshUrl"> & { json?: boolean };

export async function doctor(flags: DoctorFlags): Promise<void> {
  const findings = await runChecks(flags);
  console.log(flags.json ? JSON.stringify(jsonReport(findings)) : textReport(findings));
  const failures = Object.values(findings).filter(({ result }) => result === "failed").length;
  if (failures > 0) throw new Error(failures === 1 ? "One check failed." : `${failures} checks failed.`);
}

async function runChecks(flags: DoctorFlags): Promise<Findings> {
  const admin = runningAdmin(flags.dataDir);
  try {
    const status = await within(systemClock, STATUS_WAIT_MS, admin.status());
    if (!status) throw new Error(`It gave no status in ${STATUS_WAIT_MS / SECOND} s`);
    return await checkRunningBridge(admin, status);
  } catch (error) {
    if (error instanceof NotRunningError) return await checkStoppedBridge(flags);
    const advice = "Restart it. If another user started it, run this command as that user.";
    const bridge = failed("The bridge does not answer this command.", advice, messageOf(error));
    return { ...allSkipped(), bridge, dataDir: await checkDataDir(flags.dataDir, true) };
  }
}

export async function checkRunningBridge(admin: Admin, status: Status): Promise<Findings> {
  const links = await admin.tryLinks();
  const [dataDir, ports, dsh, address, publicUrl] = await Promise.all([
    checkDataDir(status.dataDir, true),
    checkLocalPort(status),
    checkDshLink(status.dsh, links.dshError),
    checkLanUrl(links.lanUrl, status),
    checkPublicUrl(links.publicUrl, status),
  ]);
  const [relay, push] = [checkRelay(status, links.relayAnswers), checkPush(status, links.push)];
  return {
    dataDir,
    bridge: checkBridge(status),
    ports,
    dsh,
    address,
    publicUrl,
    relay,
    push,
    reach: checkReach(links.reach, links.relayLacksCertificate),
  };
}

function checkBridge({ paused, version, devices }: Status): Finding {
  if (paused) return failed("Connections are paused, so no WebSocket is tried.", "Run `bridge resume`.");
  if (version !== VERSION) return warning(`It runs as ${version}, and this command is ${VERSION}.`, "Restart it.");
  return ok(`It runs. Devices: ${devices.paired} paired, ${devices.online} online.`);
}

async function checkStoppedBridge(flags: DoctorFlags): Promise<Findings> {
  const address = flags.dshUrl === undefined ? undefined : parseDshUrl(flags.dshUrl);
  const { login, ...dataDir } = await checkDataDir(flags.dataDir, false);
  const advice = "Start it with `bridge`, or with `bridge service install`. Then run this again for the other checks.";
  return {
    ...allSkipped(),
    dataDir,
    bridge: failed("No bridge is running on this data directory.", advice),
    ports: await checkFreePorts(flags),
    dsh: await checkDshDirectly(address, login),
  };
}

function allSkipped(): Omit<Findings, "dataDir" | "bridge"> {
  const it = skipped("It needs the running bridge.");
  return { ports: it, dsh: it, address: it, publicUrl: it, relay: it, push: it, reach: it };
}
