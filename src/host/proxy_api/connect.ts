import { once } from "node:events";
// @ts-types="@types/ws"
import { WebSocket } from "ws";
import { z } from "zod";
import { parseJson } from "../../runtime/bytes.ts";
import { type Clock, MINUTE, SECOND } from "../../runtime/clock.ts";
import { messageOf } from "../../runtime/text.ts";
import { type Host, HostError, isHostError } from "../host.ts";
import { HostSession, type SessionEvent, Workspace } from "../shapes.ts";
import { ProxyApiHost } from "./adapter.ts";
import { Frame } from "./frames.ts";
import { Rpc } from "./rpc.ts";

/** DSH never pings, so only a call shows that it has hung. */
const PROBE_EVERY_MS = 15 * SECOND;

const Description = z.object({ home: z.string() });
const SessionList = z.object({ items: z.array(HostSession) });
const WorkspaceList = z.object({ items: z.array(Workspace), archivedSessionIds: z.array(z.string()) });

/** Connects to DSH 0.1.0 or 0.1.1. Aborting `signal` ends the attempt, or the connection. */
export async function connectProxyApi(origin: string, clock: Clock, signal: AbortSignal): Promise<Host> {
  const life = new AbortController();
  const closed = AbortSignal.any([signal, life.signal]);
  const end = (cause: string) => life.abort(cause);
  const rpc = new Rpc(origin, closed);
  const describe = () => rpc.call("host.describe", {}, { returns: Description });
  try {
    const { home } = await describe().catch((error) => {
      if (isHostError(error, "unreachable")) throw error;
      throw new HostError("unreachable", `What listens at ${origin} is not DSH, or has hung (${messageOf(error)})`);
    });
    const host = new ProxyApiHost({ rpc, home, clock, closed, end });

    // Sockets first: DSH does not replay, so whatever changes while the lists are read must already be heard.
    await Promise.all(["mux", "host"].map((name) => {
      const socket = new WebSocket(`${origin}/api/events.${name}`, { handshakeTimeout: 10 * SECOND });
      closed.addEventListener("abort", () => socket.terminate());
      socket.on("error", (error) => end(error.message)).on("close", () => end("it closed its event stream"));
      socket.on("message", (data) => {
        const frame = Frame.safeParse(parseJson(String(data))).data;
        if (frame?.payload.type === "stream/error") return end("its event stream failed");
        try {
          if (frame) host.accept(frame);
        } catch (error) {
          // The picture may now be wrong. Connecting again rebuilds it, and tells the phones to resync.
          end(`the bridge failed on one of its events: ${messageOf(error)}`);
        }
      });
      return once(socket, "open");
    }));
    const [{ items: sessions }, { items: workspaces, archivedSessionIds }] = await Promise.all([
      rpc.call("session.list", {}, { returns: SessionList, timeoutMs: 2 * MINUTE }),
      rpc.call("workspace.list", {}, { returns: WorkspaceList, timeoutMs: 2 * MINUTE }),
    ]);
    const logs = new Map<string, SessionEvent[]>();
    for (const { sessionId } of sessions.filter(({ running }) => running)) {
      // Without its log, a reply in progress only lacks its beginning until the final message arrives.
      await host.page({ sessionId, maxMessages: 1 }).then(({ events }) => logs.set(sessionId, events), () => {});
    }
    closed.throwIfAborted();
    host.begin({ type: "baseline", sessions, workspaces, archivedSessionIds }, logs);

    const probe = () => describe().then(schedule, (error) => end(messageOf(error)));
    let cancelProbe = () => {};
    const schedule = () => void (cancelProbe = clock.after(PROBE_EVERY_MS, probe));
    closed.addEventListener("abort", () => cancelProbe());
    schedule();
    return host;
  } catch (error) {
    end(messageOf(error));
    throw error;
  }
}
