import { HostError } from "../../host/errors.ts";
import { jsonBytes, KIB } from "../../runtime/bytes.ts";
import { type Cancel, type Clock, MINUTE } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import { messageOf, oneLine } from "../../runtime/text.ts";
import { truncateJson } from "../../sessions/truncate.ts";
import { type Failure, Fields, type RelayFrame, STREAM_OP, V1Error } from "../wire.ts";
import { type Attachment, MAX_FRAME_BYTES } from "./link.ts";
import { followRequest, type OpContext, UNARY_OPS } from "./ops.ts";

/** Above the relay's own default, which is the limit that a phone should meet. */
const MAX_IN_FLIGHT = 256;
const MAX_DEADLINE_MS = 10 * MINUTE;
const MAX_VALUE_BYTES = MAX_FRAME_BYTES - 64 * KIB;

type Req = Extract<RelayFrame, { t: "req" }>;

/** The requests of one attachment. Each gets exactly one last frame, unless the link ends first. */
export class Calls {
  readonly #attachment: Attachment;
  readonly #context: OpContext & { clock: Clock; log: Log };
  /** By id: ends the call with that error. */
  readonly #running = new Map<string, (error: unknown) => void>();

  constructor(attachment: Attachment, context: OpContext & { clock: Clock; log: Log }) {
    this.#attachment = attachment;
    this.#context = context;
    attachment.over.addEventListener("abort", () => this.#running.keys().forEach((id) => this.cancel(id)));
  }

  start(req: Req): void {
    const { id, op, deadlineMs } = req;
    // An answer to the second would be taken for the answer to the first.
    if (this.#running.has(id)) return;
    const { send } = this.#attachment;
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
        .then((value) => withinFrame(value ?? null))
        .then((value) => end(() => send({ t: "res", id, ok: true, value })), fail);
    } catch (error) {
      fail(error);
    }
  }

  cancel(id: string): void {
    this.#running.get(id)?.(new V1Error("cancelled", "The request was cancelled"));
  }

  /** `open` waits for the snapshot, so that a session that does not exist is a plain HTTP error on the phone. */
  #follow({ id, args }: Req, fail: (error: unknown) => void): Cancel {
    const { send } = this.#attachment;
    const request = followRequest(args ?? {}, this.#context);
    let isOpen = false;
    return this.#context.sessions.actions.stream(request, {
      item(value) {
        if (!isOpen) send({ t: "stream", id, phase: "open" });
        isOpen = true;
        send({ t: "stream", id, phase: "chunk", value: withinFrame(value) });
      },
      end: fail,
    });
  }

  #failureOf(op: string, error: unknown): Failure {
    const failure = (code: string, message: string) => ({ code, message: oneLine(message, 1000) });
    if (error instanceof V1Error) return failure(error.failure.code, error.message);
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
 * A stretch of a log loses its oldest records, which the app can page to, and the session list its last rows. Anything
 * else loses the ends of its texts.
 */
export function withinFrame(value: unknown): unknown {
  const fields = Fields.safeParse(value).data;
  if (!fields || jsonBytes(fields) <= MAX_VALUE_BYTES) return value;
  let room = MAX_VALUE_BYTES - jsonBytes({ ...fields, records: [], items: [], truncated: true });
  const overflows = (part: unknown) => (room -= jsonBytes(part) + 1) < 0;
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
