// What a handler is given: one request with its checked payload, the way to reply, and the server's services.
import type { ParsedPayload, ReplyPayload, RequestType } from "../../protocol/requests.ts";
import type { OpenEntry } from "../../store/audit/audit.ts";
import type { PhoneConnection } from "../connection/phone_connection.ts";
import { ProtocolError } from "../errors.ts";
import type { Subscriber } from "../events/subscriber.ts";
import type { Services } from "../services.ts";

export interface Call<T extends RequestType> extends Services {
  connection: PhoneConnection;
  id: string | undefined;
  /** What the phone's clock showed when it sent this. */
  ts: number | undefined;
  payload: ParsedPayload<T>;
  /** Set if the audit records this request. The reply or the failure settles it, unless the handler has. */
  entry?: OpenEntry;
  /** Sends the reply that protocol/requests.ts names for this request, or `E_TOO_LARGE` if it exceeds `maxBytes`. */
  reply(payload: ReplyPayload<T>, options?: { maxBytes: number }): void;
}

export function subscriberOf({ subscriber }: PhoneConnection): Subscriber {
  if (!subscriber) throw new ProtocolError("E_FORBIDDEN", "A widget cannot watch a session");
  return subscriber;
}
