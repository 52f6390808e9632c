// The relay's side of a desktop's socket: the handshake, and then each frame to its link.
import type { BoundedSocket } from "../../net/bounded_socket.ts";
import { SECOND } from "../../runtime/clock.ts";
import { messageOf, oneLine } from "../../runtime/text.ts";
import { CAPABILITIES, CLOSE, DesktopFrame, DesktopId, parseFrame, PROTOCOL_VERSION, toSeconds } from "../wire.ts";
import type { RelayContext } from "./context.ts";
import { DesktopLink, sendFrame } from "./link.ts";
import type { Registry } from "./registry.ts";
import type { Visit } from "./visits.ts";

const HELLO_WAIT_MS = 10 * SECOND;
/** Frames that may follow a hello before its welcome. */
const MAX_EARLY_FRAMES = 64;
/** A connector dials again after these. */
const VIOLATION = 1008;
const TRY_AGAIN = 1013;

type Hello = Extract<DesktopFrame, { t: "hello" }>;

export function serveDesktop(
  socket: BoundedSocket,
  { holder: connector }: Visit<"connector">,
  context: RelayContext & { registry: Registry },
): void {
  const { registry, routing, settings, clock, log } = context;
  let link: DesktopLink | undefined;
  let early: string[] | undefined;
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
    log.warn(`Dropped ${who()}: ${messageOf(error)}`);
    socket.close(TRY_AGAIN, "the relay could not go on");
  }

  async function greet({ v, deviceId, deviceName, platform, harness, capabilities }: Hello): Promise<void> {
    if (v !== PROTOCOL_VERSION) return bye("handshake_rejected", `This relay speaks protocol ${PROTOCOL_VERSION}`);
    const { data: desktopId, error } = DesktopId.safeParse(deviceId);
    if (error) return bye("handshake_rejected", `deviceId: ${error.issues[0]?.message}`);
    const known = CAPABILITIES.filter((capability) => capabilities.includes(capability));
    const refusal = await registry.admitDesktop(desktopId, {
      name: oneLine(deviceName, 128) || desktopId,
      platform: oneLine(platform, 64),
      harnessVersion: typeof harness.version === "string" ? oneLine(harness.version, 64) : "",
      capabilities: known,
      connectorId: connector.id,
    });
    if (refusal) return bye("handshake_rejected", refusal);
    if (socket.closing.aborted) return;
    cancelWait();
    const times = { serverTime: toSeconds(clock.now()), askTtlSeconds: settings.approvalTtlSeconds };
    sendFrame(socket, { t: "welcome", v, deviceId: desktopId, ...times });
    link = new DesktopLink(socket, { desktopId, capabilities: known }, context);
    log.info(`Attached ${who()}`);
    socket.closing.addEventListener("abort", () => {
      log.info(`Detached ${who()}`);
      registry.touch("desktop", desktopId);
    });
    const attached = routing.attach(link);
    early?.splice(0).forEach(accept);
    await attached;
  }

  function accept(text: string): void {
    if (early && !link) {
      return early.push(text) > MAX_EARLY_FRAMES ? bye("bad_args", "Wait for the welcome") : undefined;
    }
    const frame = parseFrame(DesktopFrame, text);
    if (frame.t === "broken") return bye(link ? "bad_args" : "handshake_rejected", frame.message);
    if (frame.t === "unknown") {
      if (!hasWarned) log.warn(`Ignoring frames from ${who()}. ${frame.message}`);
      hasWarned = true;
    } else if (link) {
      if (frame.t !== "hello") link.accept(frame);
    } else if (frame.t === "hello") {
      early = [];
      greet(frame).catch(fail);
    } else bye("handshake_rejected", "The first frame must be a hello");
  }

  socket.onMessage = (data) => {
    try {
      accept(String(data));
    } catch (error) {
      fail(error);
    }
  };
}
