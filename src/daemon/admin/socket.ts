// Both ends of the admin socket, by which commands reach a running bridge or relay. It carries HTTP on a Unix socket in
// the data directory, which only its owner can enter.
import { getRequestListener } from "@hono/node-server";
import { Buffer } from "node:buffer";
import { once } from "node:events";
import { lstatSync, rmSync, statSync } from "node:fs";
import { createServer, type IncomingMessage, request, type RequestListener } from "node:http";
import { Socket } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { readBytes } from "../../net/body.ts";
import { MIB, sha256 } from "../../runtime/bytes.ts";
import { every, SECOND, systemClock } from "../../runtime/clock.ts";
import { readJson } from "../../runtime/json.ts";
import { messageOf } from "../../runtime/text.ts";
import { keepAccepting } from "../../runtime/workarounds/keep_accepting.ts";
import { isLocked } from "../../store/data_dir.ts";
import { ADMIN_ARGUMENTS } from "./arguments.ts";

const SOCKET = "admin.sock";
/** The longest path of a Unix socket on macOS, which has the lowest limit. */
const MAX_SOCKET_PATH_BYTES = 103;
const MAX_CALL_BYTES = MIB;
const TIMEOUT_MS = 45 * SECOND;
/** How often the server looks whether its socket's file is still there. Cleaners of old files delete such things. */
const CHECK_FILE_MS = SECOND;
/** A caller waits a little longer than that for the file to come back. */
const CONNECT_TRIES = 15;
const CONNECT_RETRY_MS = 100;

export class NotRunningError extends Error {
  constructor(dataDir: string) {
    super(`No bridge is running on ${dataDir}. Start one with \`bridge serve\`, or pass its --data-dir.`);
  }
}

/** The running bridge is of a release that lacks the method. */
export class UnknownMethodError extends Error {}

/** Methods that take one JSON value and return one. */
type Api<T> = { [M in keyof T]: (argument: never) => Promise<unknown> };

/** The caller holds the data directory's lock, so a socket file that is there is stale. */
export async function serveAdmin<T extends Api<T>>(dataDir: string, api: T): Promise<{ close(): void }> {
  const methods = new Map(Object.entries<(argument: unknown) => Promise<unknown>>(api as Record<string, never>));
  const listener = getRequestListener(async (call, { incoming }) => {
    const failure = (status: number, error: string) => Response.json({ error }, { status });
    const name = new URL(call.url).pathname.slice(1);
    const method = methods.get(name);
    if (!method) return failure(404, "The running bridge does not know this command. Restart it.");
    const body = await readBytes(incoming as IncomingMessage, MAX_CALL_BYTES);
    if (typeof body === "string") return failure(413, "The command is too long.");
    const { value, excess } = readJson(body);
    const parsed = ADMIN_ARGUMENTS.get(name)?.safeParse(Object(value).argument);
    if (excess || value === undefined || parsed?.error) {
      return failure(400, "The running bridge cannot read this command. If it is another release, restart it.");
    }
    try {
      return Response.json({ result: await method(parsed?.data) });
    } catch (error) {
      return failure(500, messageOf(error));
    }
  }, { overrideGlobalObjects: false, autoCleanupIncoming: false });
  const path = join(dataDir, SOCKET);
  const inodeOfDir = () => statSync(dataDir, { throwIfNoEntry: false })?.ino;
  const ownDir = inodeOfDir();
  const closed = new AbortController();
  let socket = await listenAt(dataDir, listener, closed.signal);

  let isRenewing = false;
  async function renewIfGone() {
    // A folder that was deleted and made anew is not the one that we have locked, and may be another bridge's.
    if (isRenewing || socket.isInPlace() || inodeOfDir() !== ownDir) return;
    isRenewing = true;
    socket.close();
    socket = await listenAt(dataDir, listener, closed.signal).finally(() => isRenewing = false);
  }
  // What fails, as on a full disk, is tried again at the next check.
  const stopChecking = every(systemClock, CHECK_FILE_MS, () => renewIfGone().catch(() => {}));
  return {
    close() {
      stopChecking();
      if (socket.isInPlace()) rmSync(path, { force: true });
      closed.abort();
    },
  };
}

/** `close` lets the calls that are under way finish, and `signal` cuts them too. */
async function listenAt(dataDir: string, listener: RequestListener, signal: AbortSignal) {
  const path = join(dataDir, SOCKET);
  const server = createServer(listener);
  rmSync(path, { force: true });
  await withSocketPath(dataDir, (path) => once(server.listen(path), "listening"));
  // A named pipe has no file, so on Windows this never changes.
  const inode = () => lstatSync(path, { throwIfNoEntry: false })?.ino;
  const own = inode();
  const stopAccepting = keepAccepting(server);
  function close() {
    stopAccepting();
    server.close();
  }
  function cut() {
    server.closeAllConnections();
    close();
  }
  signal.addEventListener("abort", cut);
  server.once("close", () => signal.removeEventListener("abort", cut));
  if (signal.aborted) cut();
  return { close, isInPlace: () => server.listening && inode() === own };
}

/** Calls a method of the running bridge. Fails with {@link NotRunningError} if there is none. */
export async function callAdmin(dataDir: string, method: string, argument: unknown): Promise<unknown> {
  let response: IncomingMessage;
  try {
    const socket = await connect(dataDir);
    response = await new Promise((resolve, reject) => {
      const signal = AbortSignal.timeout(TIMEOUT_MS);
      request({ createConnection: () => socket, method: "POST", path: `/${method}`, signal }, resolve)
        .on("error", reject).end(JSON.stringify({ argument }));
    });
  } catch (error) {
    const { code } = error as { code?: string };
    if (code === "ENOENT" || code === "ECONNREFUSED") throw new NotRunningError(dataDir);
    throw new Error(`The bridge on ${dataDir} did not answer: ${messageOf(error)}`);
  }
  const { result, error } = await json(response) as { result?: unknown; error?: string };
  if (error !== undefined) throw new (response.statusCode === 404 ? UnknownMethodError : Error)(error);
  return result;
}

async function connect(dataDir: string): Promise<Socket> {
  for (let tries = 1;; tries++, await sleep(CONNECT_RETRY_MS)) {
    const socket = new Socket();
    try {
      await withSocketPath(dataDir, (path) => once(socket.connect(path), "connect"));
      return socket;
    } catch (error) {
      const mayComeBack = (error as { code?: string }).code === "ENOENT" && await isLocked(dataDir);
      if (!mayComeBack || tries === CONNECT_TRIES) throw error;
    }
  }
}

/**
 * Calls `use` with the path to bind or connect to. If the real path is too long for a Unix socket, `use` gets a short
 * one that goes through a temporary symlink.
 */
async function withSocketPath<T>(dataDir: string, use: (path: string) => Promise<T>): Promise<T> {
  if (Deno.build.os === "windows") return await use(`\\\\.\\pipe\\dsh-bridge-${sha256(dataDir)}`);
  const path = join(dataDir, SOCKET);
  if (Buffer.byteLength(path) <= MAX_SOCKET_PATH_BYTES) return await use(path);
  const linkDir = await Deno.makeTempDir();
  try {
    await Deno.symlink(dataDir, join(linkDir, "d"));
    return await use(join(linkDir, "d", SOCKET));
  } finally {
    await Deno.remove(linkDir, { recursive: true });
  }
}
