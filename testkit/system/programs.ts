// Finds the installed programs that tests need, such as Redis or nginx, and starts a server among them on a free port.
import { existsSync } from "node:fs";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { delimiter, join } from "node:path";
import { eventually } from "../inbox.ts";

/** The path of the first of `names` that is installed, if any. Debian keeps servers in /usr/sbin, off a user's PATH. */
export function findProgram(...names) {
  const folders = [...Deno.env.get("PATH")?.split(delimiter) ?? [], "/usr/sbin"];
  return names.flatMap((name) => folders.map((folder) => join(folder, name))).find((path) => existsSync(path));
}

function isListening(port) {
  const socket = connect(port, "127.0.0.1");
  return once(socket, "connect").then(() => true, () => false).finally(() => socket.destroy());
}

export async function freePort() {
  const probe = createServer();
  await once(probe.listen(0, "127.0.0.1"), "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

/**
 * For a server that cannot pick a port itself: `start(port)` returns its process. If another test takes the port
 * first, the server exits and gets a new one.
 */
export async function startOnFreePort(start, isReady) {
  for (let tries = 1;; tries++) {
    const port = await freePort();
    const server = await start(port);
    try {
      await server.printed(isReady);
      await eventually(() => isListening(port));
      return { ...server, port };
    } catch (error) {
      if (tries === 3) throw error;
    }
  }
}
