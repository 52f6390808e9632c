// The name of the relay's service, and where its files are.
import { join } from "node:path";

/** Of the unit, of its user, and in the journal. */
export const NAME = "dsh-relay";
export const LOG_COMMAND = `journalctl -u ${NAME} -e`;

/** Tests set the variable, to keep out of the real /etc and /var. */
const ROOT = Deno.env.get("BRIDGE_SYSTEM_ROOT") || "/";

export const PATHS = {
  unit: join(ROOT, "etc/systemd/system", `${NAME}.service`),
  /** The service's secrets, and where its records are. Only root can read it. */
  envFile: join(ROOT, "etc", `${NAME}.env`),
  /** The service's copy of the program. SELinux lets systemd run what is in libexec, but not what is in lib. */
  programDir: join(ROOT, "usr/local/libexec", NAME),
  /** Deno's cache, which systemd makes for the unit's `CacheDirectory=`. */
  cacheDir: join(ROOT, "var/cache", NAME),
  dataDir: join(ROOT, "var/lib", NAME),
};
