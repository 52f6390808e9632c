// Binds a server to a TCP port, and turns a failure into advice for the person who started it.
import { once } from "node:events";
import { createServer, type Server } from "node:net";
import { messageOf } from "../runtime/text.ts";

const NEEDS_LOW_PORT = " A relay that needs this port gets it from `sudo bridge relay service install`.";

export interface Port {
  /** All interfaces if unset. */
  host?: string | undefined;
  port: number;
  /** The flag that sets it, if that is not `--port`. */
  flag?: string;
}

/** Fails with one line that says what to do. */
export async function bind(server: Server, { host, port, flag = "--port" }: Port): Promise<void> {
  try {
    await once(server.listen({ port, ...host && { host } }), "listening");
  } catch (error) {
    const notOurs = "that is not an address of this computer. Correct --host, or leave it out.";
    const causes: Record<string, string> = {
      EADDRINUSE: `it is already in use. Stop the program that has it, or choose another with ${flag}.`,
      EACCES: `this user may not. Choose one above 1023 with ${flag}.${[80, 443].includes(port) ? NEEDS_LOW_PORT : ""}`,
      EADDRNOTAVAIL: notOurs,
      ENOTFOUND: notOurs,
      EAI_AGAIN: notOurs,
    };
    const cause = causes[(error as { code?: string }).code ?? ""] ?? messageOf(error);
    throw new Error(`Cannot listen on port ${port}${host ? ` of ${host}` : ""}: ${cause}`, { cause: error });
  }
}

/** Fails as {@link bind} would, and leaves the port free. */
export async function requireFree(port: Port): Promise<void> {
  const server = createServer((socket) => socket.destroy());
  await bind(server, port);
  await once(server.close(), "close");
}
