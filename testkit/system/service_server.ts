// A Linux server for `bridge relay service`: a stand-in computer whose /etc and /var are in a temporary folder, with
// stand-ins for the tools that make and act as users. Its commands take themselves for root's, whoever runs the tests.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { shellWord } from "../../src/cli/service/quoting.ts";
import { NO_PROVIDER } from "../bridge/cli.ts";
import { standInComputer, writeProgram } from "./service.ts";
import { readUnits } from "./service_files.ts";

/** Only root can give files away, so for anyone else the service's user is themselves. */
export const SERVICE_USER = Deno.uid() === 0 ? { uid: 65534, gid: 65534 } : { uid: Deno.uid(), gid: Deno.gid() };

/** A shell stands in for systemd's reader of `EnvironmentFile=`, which follows the shell's rules for double quotes. */
function systemUnit(root) {
  function read(text) {
    const [unit] = readUnits([text], "--system");
    const script = 'set -a; . "$0"; exec /usr/bin/env -0';
    const { stdout } = spawnSync("/bin/sh", ["-c", script, unit.setting("EnvironmentFile")], { env: {} });
    const fromFile = String(stdout).split("\0").filter(Boolean).map((entry) => /^(\w+)=(.*)/s.exec(entry).slice(1));
    return { ...unit, env: { ...unit.env, ...Object.fromEntries(fromFile) } };
  }
  return { path: join(root, "etc/systemd/system/dsh-relay.service"), read };
}

export function standInServer(os = "linux") {
  const pc = standInComputer({ os }, systemUnit);
  const { root } = pc;
  Deno.chmodSync(root, 0o755);
  const users = join(root, "users");
  Deno.mkdirSync(users);
  const entry = (name, home) => `${name}:x:${SERVICE_USER.uid}:${SERVICE_USER.gid}::${home}:/bin/sh\n`;
  writeProgram(join(pc.bin, "getent"), `exec /bin/cat ${shellWord(users)}/"$3"`);
  writeProgram(join(pc.bin, "useradd"), `printf ${shellWord(entry("dsh-relay", "/"))} >${shellWord(users)}/dsh-relay`);
  writeProgram(join(pc.bin, "runuser"), 'case "$6" in */private*) exit 1; esac');

  const own = { BRIDGE_SYSTEM_ROOT: root, BRIDGE_ACME_URL: NO_PROVIDER, TEST_UID: "0" };
  return {
    ...pc,
    /** The store of a service that was given no --data-dir. The service's user can reach any path without /private. */
    store: join(root, "var/lib/dsh-relay/relay"),
    envFile: join(root, "etc/dsh-relay.env"),
    unit: () => pc.read(Deno.readTextFileSync(pc.path)),
    hasServiceUser: () => existsSync(join(users, "dsh-relay")),
    /** Returns the user's home. */
    addUser(name) {
      Deno.writeTextFileSync(join(users, name), entry(name, join(root, name)));
      return join(root, name);
    },
    relay: (args, env) => pc.run(["relay", ...args], { env: { ...own, ...env } }).exited,
  };
}
