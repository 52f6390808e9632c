// Runs the requests that arrive on one connection to the relay, with their deadlines and cancellation. Each request
// gets exactly one final frame, unless the connection ends first.
import { HostError } from "../../host/errors.ts";
import { AUDIT_REFUSALS } from "../../protocol/audit_refusals.ts";
import { jsonBytes, KIB } from "../../runtime/bytes.ts";
import { type Cancel, type Clock, MINUTE } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import { messageOf, oneLine } from "../../runtime/text.ts";
import { truncateJson } from "../../sessions/truncate.ts";
import { AuditError } from "../../store/audit/entry.ts";
import { type Failure, Fields, type RelayFrame, STREAM_OP, V1Error } from "../wire.ts";
import { MAX_FRAME_BYTES, type RelayConnection } from "./link.ts";
import { followRequest, type OpContext, UNARY_OPS } from "./ops.ts";

/** Higher than the relay's default limit for a desktop, so that a phone normally meets the relay's limit first. */
const MAX_IN_FLIGHT = 256;
const MAX_DEADLINE_MS = 10 * MINUTE;
const MAX_VALUE_BYTES = MAX_FRAME_BYTES - 64 * KIB;

type Req = Extract<RelayFrame, { t: "req" }>;

export class Calls {
  readonly #connection: RelayConnection;
  readonly #context: OpContext & { clock: Clock; log: Log };
  /** By request id, a function that ends the call with the given error. */
  readonly #running = new Map<string, (error: unknown) => void>();

  constructor(connection: RelayConnection, context: OpContext & { clock: Clock; log: Log }) {
    this.#connection = connection;
    this.#context = context;
    connection.ended.addEventListener("abort", () => this.#running.keys().forEach((id) => this.cancel(id)));
  }

  start(req: Req): void {
    const { id, op, deadlineMs } = req;
    // A repeated id is ignored, because any answer to it would be taken for the answer to the first request.
    if (this.#running.has(id)) return;
    const { send } = this.#connection;
    const ended = new AbortController();
    const end = (last: () => void) => {
      if (ended.signal.aborted) return;
      this.#running.delete(id);
      ended.abort();
      last();
    };
    const fail = (cause: unknown) =>
      end(() => {
        const error = this.#failureOf(op, cause);
        send(op === STREAM_OP ? { t: "stream", id, phase: "error", error } : { t: "res", id, ok: false, error });
      });
    const atEnd = (cancel: Cancel) => ended.signal.addEventListener("abort", cancel);
    this.#running.set(id, fail);
    if (typeof deadlineMs === "number") {
      const late = () =>
        fail(new V1Error("timeout", `${op} took longer than ${deadlineMs} ms, and may still take effect`));
      atEnd(this.#context.clock.after(Math.max(0, Math.min(deadlineMs, MAX_DEADLINE_MS)), late));
    }
    try {
      if (this.#running.size > MAX_IN_FLIGHT) throw new V1Error("device_busy", "Too many requests are in progress");
      if (op === STREAM_OP) return atEnd(this.#follow(req, fail));
      if (!Object.hasOwn(UNARY_OPS, op)) throw new V1Error("op_not_supported", `There is no op ${op}`);
      UNARY_OPS[op as keyof typeof UNARY_OPS](req.args ?? {}, { ...this.#context, signal: ended.signal })
        .then((value) => truncateToFrame(value ?? null))
        .then((value) => end(() => send({ t: "res", id, ok: true, value })), fail);
    } catch (error) {
      fail(error);
    }
  }

  cancel(id: string): void {
    this.#running.get(id)?.(new V1Error("cancelled", "The request was cancelled"));
  }

  /**
   * The `open` frame is held back until DSH has sent its snapshot, so that following a session that does not exist
   * gives the phone a plain HTTP error.
   */
  #follow({ id, args }: Req, fail: (error: unknown) => void): Cancel {
    const { send } = this.#connection;
    const request = followRequest(args ?? {}, this.#context);
    let isOpen = false;
    return this.#context.sessions.actions.stream(request, {
      item(value) {
        if (!isOpen) send({ t: "stream", id, phase: "open" });
        isOpen = true;
        send({ t: "stream", id, phase: "chunk", value: truncateToFrame(value) });
      },
      end: fail,
    });
  }

  #failureOf(op: string, error: unknown): Failure {
    const failure = (code: string, message: string) => ({ code, message: oneLine(message, 1000) });
    if (error instanceof V1Error) return failure(error.failure.code, error.message);
    if (error instanceof AuditError) return failure("gateway_internal", AUDIT_REFUSALS[error.reason]);
    if (!(error instanceof HostError)) {
      this.#context.log.warn(`${op} failed: ${messageOf(error)}`);
      return failure("gateway_internal", "The bridge failed; its log has the cause");
    }
    if (error.kind === "unsupported") return failure("op_not_supported", error.message);
    if (error.code) return failure("remote_error", `${error.code}: ${error.message}`);
    return failure(error.kind === "invalid" ? "bad_args" : "gateway_internal", error.message);
  }
}

/**
 * Truncates a value that is too large for one frame. A page of a session's log loses its oldest records, which the app
 * can page back to. The session list loses its last items. Any other value loses the ends of its texts.
 */
export function truncateToFrame(value: unknown): unknown {
  const fields = Fields.safeParse(value).data;
  if (!fields || jsonBytes(fields) <= MAX_VALUE_BYTES) return value;
  let bytesLeft = MAX_VALUE_BYTES - jsonBytes({ ...fields, records: [], items: [], truncated: true });
  const overflows = (part: unknown) => (bytesLeft -= jsonBytes(part) + 1) < 0;
  if (Array.isArray(fields.items)) {
    const items = fields.items.slice(0, Math.max(1, fields.items.findIndex(overflows)));
    return truncateJson({ ...fields, items, truncated: true }, MAX_VALUE_BYTES);
  }
  if (!Array.isArray(fields.records)) return truncateJson(fields, MAX_VALUE_BYTES);
  const from = fields.records.findLastIndex(overflows) + 1;
  const records = fields.records.slice(Math.min(from, fields.records.length - 1));
  return truncateJson(
    { ...fields, records, hasMore: fields.hasMore || records.length < fields.records.length },
    MAX_VALUE_BYTES,
  );
}
