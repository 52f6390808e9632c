// The relay's audit log: which phone asked which desktop for what, and how it went. Rows are written later in batches,
// so that no request waits for the write. A crash can therefore lose the last ones.
import { sha256Hex } from "../../runtime/bytes.ts";
import { type Cancel, DAY, every, HOUR, SECOND } from "../../runtime/clock.ts";
import { SerialQueue } from "../../runtime/serial_queue.ts";
import { messageOf, oneLine } from "../../runtime/text.ts";
import { V1Error } from "../wire.ts";
import type { RelayContext } from "./context.ts";
import { type AuditRow, UNAVAILABLE } from "./records.ts";
import type { Phone } from "./registry.ts";

const WRITE_AFTER_MS = SECOND;
const MAX_WAITING_ROWS = 50_000;
export const RETENTION = { ms: 30 * DAY, rows: 100_000 };

export class Audit {
  readonly #context: RelayContext;
  readonly #stopPruning: Cancel;
  readonly #waiting: AuditRow[] = [];
  readonly #work = new SerialQueue();
  #cancelWrite: Cancel | undefined;

  constructor(context: RelayContext) {
    const { records, recordEvents, clock } = this.#context = context;
    recordEvents.on("recovered", () => this.flush());
    const prune = () =>
      this.#queue(() => records.pruneAudit({ since: clock.now() - RETENTION.ms, rows: RETENTION.rows }));
    this.#stopPruning = every(clock, HOUR, prune);
    prune();
  }

  async record<T>(
    { phone, desktopId, op, args }: { phone: Phone; desktopId: string; op: string; args: string },
    work: () => Promise<T>,
  ): Promise<T> {
    const { metrics, clock } = this.#context;
    const [time, start] = [clock.now(), performance.now()];
    const argsHash = sha256Hex(args).slice(0, 16);
    let errorCode: string | null = null;
    try {
      return await work();
    } catch (error) {
      errorCode = error instanceof V1Error ? oneLine(error.failure.code, 64) : "gateway_internal";
      throw error;
    } finally {
      metrics.op(op, { errorCode, seconds: (performance.now() - start) / SECOND });
      const who = { phoneId: phone.id, phoneName: phone.name, desktopId };
      const outcome = errorCode === null ? "ok" : "error";
      this.#add({ time, ...who, op, argsHash, outcome, durationMs: clock.now() - time, errorCode });
    }
  }

  /** Writes the rows that are waiting. If that fails they go on waiting, so a row can be written twice. */
  flush(): Promise<void> {
    this.#cancelWrite?.();
    this.#cancelWrite = undefined;
    return this.#queue(async () => {
      const count = this.#waiting.length;
      if (count > 0) await this.#context.records.addAudit(this.#waiting.slice());
      this.#waiting.splice(0, count);
    });
  }

  stop(): Promise<void> {
    this.#stopPruning();
    return this.flush();
  }

  #add(row: AuditRow): void {
    const { metrics, clock, log } = this.#context;
    this.#cancelWrite ??= clock.after(WRITE_AFTER_MS, () => this.flush());
    if (this.#waiting.length === MAX_WAITING_ROWS) return metrics.overflow("audit");
    if (this.#waiting.push(row) === MAX_WAITING_ROWS) log.warn("The audit cannot keep up, and is leaving out rows");
  }

  #queue(step: () => Promise<void>): Promise<void> {
    return this.#work.run(step).catch((error) => {
      if (error !== UNAVAILABLE) this.#context.log.warn(`Cannot write the audit: ${messageOf(error)}`);
    });
  }
}
