// Starts microsocks, a real SOCKS5 proxy, on loopback.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { eventually } from "../inbox.ts";
import { start } from "./process.ts";
import { findProgram, freePort } from "./programs.ts";

export const MICROSOCKS = findProgram("microsocks");

/**
 * In a sandbox of `../net/namespaces.ts`, `names` lead to loopback for the proxy and for nobody else. `dir` is for the
 * file that says so.
 */
export async function startSocks({ host = "127.0.0.1", login, names, dir } = {}) {
  let via = [];
  if (names) {
    writeFileSync(join(dir, "hosts"), `127.0.0.1 ${names.join(" ")}\n`);
    via = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"', join(dir, "hosts")];
  }
  const port = await freePort();
  const credentials = login ? ["-u", login.username, "-P", login.password] : [];
  const [program, ...args] = [...via, MICROSOCKS, "-i", host, "-p", String(port), ...credentials];
  const server = start(program, args);
  await eventually(() => Deno.connect({ hostname: host, port }).then((it) => (it.close(), true), () => false));
  return { ...server, port };
}
