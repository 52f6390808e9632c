// The relay's side of a desktop's socket: the handshake, and then each frame to its link.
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
/** A page of a log has about 700,000 in 8 MiB. */
const FRAME_LIMITS = { values: 2_000_000 };
/** A connector dials again after this. */
const VIOLATION = 1008;

type Hello = Extract<DesktopFrame, { t: "hello" }>;

export function serveDesktop(
  socket: BoundedSocket,
  { holder: connector, tokenHash }: TokenLease<"connector">,
  context: RelayContext & { registry: Registry },
): void {
  const { records, registry, routing, settings, clock, log } = context;
  let link: DesktopLink | undefined;
  let early: Buffer[] | undefined;
  let hasWarned = false;
  const who = () => link ? `"${link.desktopId}"` : `a desktop of the connector ${connector.id}`;
  // With no `bye`, after which the plugin would never dial again.
  const cancelWait = clock.after(HELLO_WAIT_MS, () => socket.close(VIOLATION, "no hello"));
  socket.closing.addEventListener("abort", cancelWait);

  function bye(code: "handshake_rejected" | "bad_args", message: string): void {
    log.warn(`Refused ${who()}: ${message}`);
    sendFrame(socket, { t: "bye", code, message });
    socket.close(link ? VIOLATION : CLOSE.protocol, code);
  }

  function fail(error: unknown): void {
    if (error !== UNAVAILABLE) log.warn(`Dropped ${who()}: ${messageOf(error)}`);
    socket.close(TRY_AGAIN, "the relay could not go on");
  }

  async function greet({ v, deviceId, deviceName, platform, harness, capabilities }: Hello): Promise<void> {
    if (v !== PROTOCOL_VERSION) return bye("handshake_rejected", `This relay speaks protocol ${PROTOCOL_VERSION}`);
    const { data: desktopId, error } = DesktopId.safeParse(deviceId);
    if (error) return bye("handshake_rejected", `deviceId: ${error.issues[0]?.message}`);
    const known = CAPABILITIES.filter((capability) => capabilities.includes(capability));
    // An outage may have come between the upgrade and the hello.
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
    // It may have been removed before it could be found among the links.
    await recheck(desktopId);
  }

  async function isRevoked(): Promise<boolean> {
    if (await records.get("connector", tokenHash)) return false;
    socket.close(CLOSE.unauthorized, REVOKED.message);
    return true;
  }

  async function recheck(desktopId: string): Promise<void> {
    if (await isRevoked() || (await records.get("desktop", desktopId))?.connectorId === connector.id) return;
    // Its next hello gets the reason.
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
    early?.splice(0).forEach(acceptOrFail);
  }

  function accept(data: Buffer): void {
    if (early && !link) {
      return early.push(data) > MAX_EARLY_FRAMES ? bye("bad_args", "Wait for the welcome") : undefined;
    }
    const frame = parseFrame(DesktopFrame, data, FRAME_LIMITS);
    if (frame.t === "broken") return bye(link ? "bad_args" : "handshake_rejected", frame.message);
    if (frame.t === "excessive") {
      // What a model wrote can be the cause, so there is no `bye`. An event cannot be left out without a sign of the gap.
      if (link && typeof frame.id === "string") link.failCall(frame.id, frame.message);
      else fail(frame.message);
    } else if (frame.t === "unknown") {
      if (!hasWarned) log.warn(`Ignoring frames from ${who()}. ${frame.message}`);
      hasWarned = true;
    } else if (link) {
      if (frame.t !== "hello") link.accept(frame);
    } else if (frame.t === "hello") {
      early = [];
      greet(frame).catch(fail);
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
