import type * as z from "zod";
import type { ErrorCode } from "../protocol/constants.ts";
import type { ConnectionPayloads } from "../protocol/frames.ts";
import { oneLine } from "../runtime/text.ts";
import { HostError, type HostErrorKind } from "../sessions/errors.ts";

const MESSAGE_LENGTH = 500;

const HOST_CODES: Record<HostErrorKind, ErrorCode> = {
  "not-found": "E_NOT_FOUND",
  invalid: "E_PROTOCOL",
  busy: "E_BUSY",
  unsupported: "E_UNSUPPORTED",
  unreachable: "E_INTERNAL",
  uncertain: "E_INTERNAL",
};

/** A request is refused. The socket stays open. */
export class ProtocolError extends Error {
  override readonly name = "ProtocolError";

  constructor(readonly code: ErrorCode, message: string) {
    super(message);
  }
}

/** Undefined for a fault of the bridge's own, whose message is not for phones. */
export function refusalOf(error: unknown): ConnectionPayloads["s2c.error"] | undefined {
  if (!(error instanceof ProtocolError || error instanceof HostError)) return undefined;
  const code = error instanceof HostError ? HOST_CODES[error.kind] : error.code;
  return { code, message: oneLine(error.message, MESSAGE_LENGTH) };
}

/** A payload that was too much to read is its own refusal, so that a missing scope is still reported first. */
export function parsePayload<T>(schema: z.ZodType<T>, payload: unknown): T {
  if (payload instanceof ProtocolError) throw payload;
  const parsed = schema.safeParse(payload === undefined ? {} : payload);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  throw new ProtocolError("E_PROTOCOL", `${issue?.path.join(".") || "payload"}: ${issue?.message}`);
}
