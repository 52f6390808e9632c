// Makes one GET request on a connection that `dial.ts` has opened, for checks of whether an address works.
import { once } from "node:events";
import { get, type IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { KIB, parseJson } from "../runtime/bytes.ts";
import { readBytes } from "./body.ts";

const MAX_REPLY_BYTES = 16 * KIB;

/** Closes the socket. `json` is undefined if the body is something else, or too long. */
export async function getJson(
  socket: Socket,
  url: URL,
  signal: AbortSignal,
): Promise<{ status: number; json: unknown }> {
  try {
    const request = get({ createConnection: () => socket, path: url.pathname, headers: { host: url.host }, signal });
    const [response] = await once(request.on("error", () => {}), "response") as [IncomingMessage];
    return { status: response.statusCode ?? 0, json: parseJson(String(await readBytes(response, MAX_REPLY_BYTES))) };
  } finally {
    socket.destroy();
  }
}
