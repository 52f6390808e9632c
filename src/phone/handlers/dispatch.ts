// Takes each request of a connection through its checks, in a fixed order, and then to its handler.
import type { Envelope } from "../../protocol/payloads.ts";
import { type ParsedPayload, REQUESTS, type RequestType } from "../../protocol/requests.ts";
import { messageOf } from "../../runtime/text.ts";
import type { PhoneConnection } from "../connection/phone_connection.ts";
import { parsePayload, ProtocolError, refusalOf } from "../errors.ts";
import type { Services } from "../services.ts";
import { AUDITED } from "./audit_table.ts";
import { runAudited } from "./audited.ts";
import type { Call } from "./call.ts";
import { HANDLERS } from "./table.ts";

/** Requests run side by side, so that a slow one does not hold back a pong. `FrameSocket` bounds their size. */
const MAX_IN_FLIGHT = 256;

/** Returns the function that serves the requests of `connection`. It answers every failure, and never rejects. */
export function dispatcher(connection: PhoneConnection, services: Services): (request: Envelope) => Promise<void> {
  let inFlight = 0;

  function run<T extends RequestType>(type: T, { id, ts, payload: raw }: Envelope): void | Promise<void> {
    const [{ scopes, capability, handle }, { payload: schema, replyType }] = [HANDLERS[type], REQUESTS[type]];
    connection.authorize(scopes);
    // TypeScript does not carry T through the lookup of the schema.
    const payload = parsePayload<unknown>(schema, raw) as ParsedPayload<T>;
    if (capability) connection.require(capability);
    if (type !== "c2s.ping" && inFlight > MAX_IN_FLIGHT) {
      throw new ProtocolError("E_BUSY", "Too many requests are in progress on this connection");
    }
    const reply: Call<T>["reply"] = (payload, options) =>
      replyType && connection.frames.sendReply(replyType, payload, { ...options, id });
    const [call, auditRow] = [{ ...services, connection, id, ts, payload, reply }, AUDITED[type]];
    return auditRow ? runAudited(call, auditRow, handle) : handle(call);
  }

  function refuse(error: unknown, { type, id }: Envelope): void {
    const refusal = refusalOf(error);
    if (!refusal) services.log.warn(`${type} failed: ${messageOf(error)}`);
    const { code, message } = refusal ?? { code: "E_INTERNAL", message: "The bridge failed; its log has the cause" };
    // On an E_INTERNAL without an id, the apps fail every request in flight, a prompt included. So such an error is
    // sent as E_BUSY, unless it is a prompt that failed.
    const wouldFailAllRequests = code === "E_INTERNAL" && id === undefined && type !== "c2s.session.sendPrompt";
    connection.frames.refuse(wouldFailAllRequests ? "E_BUSY" : code, message, id);
  }

  return async (request) => {
    const { type } = request;
    inFlight++;
    try {
      if (!connection.subscriber && !(isKnown(type) && HANDLERS[type].allowsWidget)) {
        throw new ProtocolError("E_FORBIDDEN", "A widget may not send this request");
      }
      if (!isKnown(type)) throw new ProtocolError("E_PROTOCOL", `Unknown request type ${type}`);
      const running = run(type, request);
      // Requests that are answered at once arrive by the hundred in one read, and must not count as in progress.
      if (running) await running;
    } catch (error) {
      refuse(error, request);
    } finally {
      inFlight--;
    }
  };
}

function isKnown(type: string): type is RequestType {
  return Object.hasOwn(REQUESTS, type);
}
