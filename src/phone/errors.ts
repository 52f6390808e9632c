// Turns failures into the error codes and messages of protocol v2: an invalid payload, a refusal by a handler, or an
// error from DSH.
import type * as z from "zod";
import { ProjectError } from "../project/errors.ts";
import { AUDIT_REFUSALS } from "../protocol/audit_refusals.ts";
import type { ErrorCode } from "../protocol/constants.ts";
import type { ConnectionPayloads } from "../protocol/frames.ts";
import { oneLine } from "../runtime/text.ts";
import { HostError, type HostErrorKind } from "../sessions/errors.ts";
import { AuditError } from "../store/audit/entry.ts";

const MESSAGE_LENGTH = 500;

const HOST_CODES: Record<HostErrorKind, ErrorCode> = {
  "not-found": "E_NOT_FOUND",
  invalid: "E_PROTOCOL",
  busy: "E_BUSY",
  unsupported: "E_UNSUPPORTED",
  unreachable: "E_INTERNAL",
  uncertain: "E_INTERNAL",
};

/** Throw it to refuse a request with `s2c.error`. The socket stays open. */
export class ProtocolError extends Error {
  override readonly name = "ProtocolError";

  constructor(readonly code: ErrorCode, message: string) {
    super(message);
  }
}

/** The error payload to send for `error`. Undefined for a fault in the bridge, whose message is not for phones. */
export function refusalOf(error: unknown): ConnectionPayloads["s2c.error"] | undefined {
  // The apps read E_INTERNAL as "it may have been done".
  if (error instanceof AuditError) return { code: "E_BUSY", message: AUDIT_REFUSALS[error.reason] };
  if (!(error instanceof ProtocolError || error instanceof ProjectError || error instanceof HostError)) {
    return undefined;
  }
  const code = error instanceof HostError ? HOST_CODES[error.kind] : error.code;
  return { code, message: oneLine(error.message, MESSAGE_LENGTH) };
}

/**
 * Checks a payload against its schema. `FrameSocket` replaces a payload that was too large to parse by a
 * `ProtocolError`. That is thrown only here, so that a missing scope is still reported first.
 */
export function parsePayload<T>(schema: z.ZodType<T>, payload: unknown): T {
  if (payload instanceof ProtocolError) throw payload;
  const parsed = schema.safeParse(payload === undefined ? {} : payload);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  throw new ProtocolError("E_PROTOCOL", `${issue?.path.join(".") || "payload"}: ${issue?.message}`);
}
