// Serves a desktop's WebSocket on the relay. It runs the handshake (`hello`, then `welcome` or `bye`), and then passes
// each frame to the desktop's `DesktopLink`.
import type { Buffer } from "node:buffer";
import type { BoundedSocket } from "../../net/bounded_socket.ts";
import { SECOND } from "../../runtime/clock.ts";
import { messageOf, oneLine } from "../../runtime/text.ts";
import {
  CAPABILITIES,
  CLOSE,
  DesktopFrame,
  DesktopId,
  parseFrame,
  PROTOCOL_VERSION,
  toSeconds,
  TRY_AGAIN,
} from "../wire.ts";
import type { RelayContext } from "./context.ts";
import { DesktopLink, sendFrame } from "./link.ts";
import { UNAVAILABLE } from "./records.ts";
import type { Registry } from "./registry.ts";
import { REVOKED, type TokenLease } from "./token_leases.ts";

const HELLO_WAIT_MS = 10 * SECOND;
/** Frames that may follow a hello before its welcome. */
const MAX_EARLY_FRAMES = 64;
/** The most JSON values in a frame. An 8 MiB page of a session's log has about 700,000. */
const FRAME_LIMITS = { values: 2_000_000 };
/** A close code after which a connector dials again. */
const POLICY_VIOLATION = 1008;

type Hello = Extract<DesktopFrame, { t: "hello" }>;

export function serveDesktop(
  socket: BoundedSocket,
  { holder: connector, tokenHash }: TokenLease<"connector">,
  context: RelayContext & { registry: Registry },
): void {
  const { records, registry, routing, settings, clock, log } = context;
  let link: DesktopLink | undefined;
  let earlyFrames: Buffer[] | undefined;
  let hasWarned = false;
  const who = () => link ? `"${link.desktopId}"` : `a desktop of the connector ${connector.id}`;
  // No `bye` is sent, because the reference connector (a DSH plugin) never dials again after a `bye`.
  const cancelWait = clock.after(HELLO_WAIT_MS, () => socket.close(POLICY_VIOLATION, "no hello"));
  socket.closing.addEventListener("abort", cancelWait);

  function bye(code: "handshake_rejected" | "bad_args", message: string): void {
    log.warn(`Refused ${who()}: ${message}`);
    sendFrame(socket, { t: "bye", code, message });
    socket.close(link ? POLICY_VIOLATION : CLOSE.protocol, code);
  }

  function fail(error: unknown): void {
    if (error !== UNAVAILABLE) log.warn(`Dropped ${who()}: ${messageOf(error)}`);
    socket.close(TRY_AGAIN, "the relay could not go on");
  }

  async function handleHello({ v, deviceId, deviceName, platform, harness, capabilities }: Hello): Promise<void> {
    if (v !== PROTOCOL_VERSION) return bye("handshake_rejected", `This relay speaks protocol ${PROTOCOL_VERSION}`);
    const { data: desktopId, error } = DesktopId.safeParse(deviceId);
    if (error) return bye("handshake_rejected", `deviceId: ${error.issues[0]?.message}`);
    const known = CAPABILITIES.filter((capability) => capabilities.includes(capability));
    // The token was checked at the upgrade, but a revocation since then could have been missed in an outage.
    if (await isRevoked()) return;
    const refusal = await registry.admitDesktop(desktopId, {
      name: oneLine(deviceName, 128) || desktopId,
      platform: oneLine(platform, 64),
      harnessVersion: typeof harness.version === "string" ? oneLine(harness.version, 64) : "",
      capabilities: known,
      connectorId: connector.id,
    }, tokenHash);
    if (refusal) return bye("handshake_rejected", refusal);
    if (socket.closing.aborted) return;
    const newLink = new DesktopLink(socket, { desktopId, capabilities: known }, context);
    await routing.attach(newLink, { welcome: () => welcome(newLink), recheck: () => recheck(desktopId) });
    // Removing a desktop closes its link, but a removal just before the link was attached found none to close.
    await recheck(desktopId);
  }

  async function isRevoked(): Promise<boolean> {
    if (await records.get("connector", tokenHash)) return false;
    socket.close(CLOSE.unauthorized, REVOKED.message);
    return true;
  }

  async function recheck(desktopId: string): Promise<void> {
    if (await isRevoked() || (await records.get("desktop", desktopId))?.connectorId === connector.id) return;
    // The desktop dials again, and is told the reason if its next hello is refused.
    socket.close(TRY_AGAIN, "this desktop's record has changed");
  }

  function welcome(newLink: DesktopLink): void {
    const { desktopId } = link = newLink;
    cancelWait();
    const times = { serverTime: toSeconds(clock.now()), askTtlSeconds: settings.approvalTtlSeconds };
    sendFrame(socket, { t: "welcome", v: PROTOCOL_VERSION, deviceId: desktopId, ...times });
    log.info(`Attached ${who()}`);
    socket.closing.addEventListener("abort", () => {
      log.info(`Detached ${who()}`);
      registry.touch("desktop", desktopId);
    });
    earlyFrames?.splice(0).forEach(acceptOrFail);
  }

  function accept(data: Buffer): void {
    if (earlyFrames && !link) {
      return earlyFrames.push(data) > MAX_EARLY_FRAMES ? bye("bad_args", "Wait for the welcome") : undefined;
    }
    const frame = parseFrame(DesktopFrame, data, FRAME_LIMITS);
    if (frame.t === "broken") return bye(link ? "bad_args" : "handshake_rejected", frame.message);
    if (frame.t === "excessive") {
      // A model's output can make a frame this large through no fault of the desktop's, so there is no `bye`. An answer
      // fails only its call. An event cannot be dropped without a sign of the gap, so the link is closed.
      if (link && typeof frame.id === "string") link.failCall(frame.id, frame.message);
      else fail(frame.message);
    } else if (frame.t === "unknown") {
      if (!hasWarned) log.warn(`Ignoring frames from ${who()}. ${frame.message}`);
      hasWarned = true;
    } else if (link) {
      if (frame.t !== "hello") link.accept(frame);
    } else if (frame.t === "hello") {
      earlyFrames = [];
      handleHello(frame).catch(fail);
    } else bye("handshake_rejected", "The first frame must be a hello");
  }

  function acceptOrFail(data: Buffer): void {
    try {
      if (!socket.closing.aborted) accept(data);
    } catch (error) {
      fail(error);
    }
  }

  socket.onMessage = acceptOrFail;
}
