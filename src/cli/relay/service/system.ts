// What the relay's service needs of the server: Linux, root, a running systemd, and a user to run as.
import { findProgram } from "../../../runtime/programs.ts";
import { VERSION } from "../../../runtime/version.ts";
import { runOrThrow, tryRun } from "../../service/manager.ts";
import { selfLine } from "../../service/self.ts";
import { type UnitControl, unitControl } from "../../service/systemctl.ts";
import { NAME, PATHS } from "./layout.ts";

interface User {
  uid: number;
  gid: number;
  home: string;
}

export function assertLinux(): void {
  if (Deno.build.os === "linux") return;
  throw new Error("`bridge relay service` is for Linux with systemd. Here, have the system run `bridge relay serve`.");
}

/** The service's unit. Throws unless this process may manage it. */
export async function relayUnit(): Promise<UnitControl> {
  const unit = unitControl("--system", PATHS.unit);
  const result = await unit.show();
  if (!result?.ok) {
    throw new Error(
      "systemd does not run here. Have this system's own service manager run `bridge relay serve`. " +
        `(${result?.cause ?? "There is no `systemctl`"})`,
    );
  }
  if (Deno.uid() === 0) return unit;
  throw new Error(`Only root can manage the relay's service. Run this again as \`sudo ${selfLine()} relay service …\``);
}

/** What the person who runs this command as root types to run another. */
export async function bridgeAsRoot(): Promise<string> {
  const isOnPath = (await tryRun("bridge", "--version"))?.stdout.trim() === VERSION;
  return `${Deno.env.get("SUDO_USER") ? "sudo " : ""}${isOnPath ? "bridge" : selfLine()}`;
}

export async function findUser(name: string): Promise<User | undefined> {
  const result = await tryRun(tool("getent"), "passwd", "--", name);
  const [, , uid, gid, , home] = result?.ok ? result.stdout.split(":") : [];
  return home === undefined ? undefined : { uid: Number(uid), gid: Number(gid), home };
}

/** The service's user, who is made if need be. */
export async function serviceUser(): Promise<User> {
  if (!await findUser(NAME)) {
    const home = ["--no-create-home", "--home-dir", PATHS.dataDir];
    await runTool("useradd", "--system", "--user-group", ...home, "--shell", "/usr/sbin/nologin", NAME);
  }
  const user = await findUser(NAME);
  if (!user?.uid) throw new Error(`The user ${NAME} is ${user ? "root by another name" : "missing"}. Make it afresh.`);
  return user;
}

/** Tries it as that user, so that groups and access lists count. */
export async function serviceUserCan(access: "read" | "enter", path: string): Promise<boolean> {
  const result = await tryRun(tool("runuser"), "-u", NAME, "--", "test", access === "read" ? "-r" : "-x", path);
  // `test` fails in silence. If the check itself cannot be made, the service's start will show any fault.
  return result?.cause !== "exit code 1";
}

export function runTool(name: string, ...args: string[]): Promise<void> {
  return runOrThrow(tool(name), ...args);
}

/** After a plain `su`, the PATH lacks the folders of root's tools. */
function tool(name: string): string {
  return findProgram(name, { PATH: `${Deno.env.get("PATH")}:/usr/sbin:/usr/bin:/sbin:/bin` }) ?? name;
}
