import { sha256Hex } from "../../runtime/bytes.ts";
import { type Cancel, DAY, every, HOUR, SECOND } from "../../runtime/clock.ts";
import { messageOf, oneLine } from "../../runtime/text.ts";
import { V1Error } from "../wire.ts";
import type { RelayContext } from "./context.ts";
import type { AuditRow } from "./records.ts";
import type { Phone } from "./registry.ts";

const WRITE_AFTER_MS = SECOND;
const MAX_WAITING_ROWS = 50_000;
export const KEEP = { ms: 30 * DAY, rows: 100_000 };

/** Who asked which desktop for what, and how it went. No request waits for its row. */
export class Audit {
  readonly #context: RelayContext;
  readonly #stopPruning: Cancel;
  #waiting: AuditRow[] = [];
  #cancelWrite: Cancel | undefined;
  #work: Promise<void> = Promise.resolve();

  constructor(context: RelayContext) {
    const { records, clock } = this.#context = context;
    const prune = () => this.#queue(() => records.pruneAudit({ since: clock.now() - KEEP.ms, rows: KEEP.rows }));
    this.#stopPruning = every(clock, HOUR, prune);
    prune();
  }

  async record<T>(
    { phone, desktopId, op, args }: { phone: Phone; desktopId: string; op: string; args: string },
    work: () => Promise<T>,
  ): Promise<T> {
    const { clock } = this.#context;
    const time = clock.now();
    const argsHash = sha256Hex(args).slice(0, 16);
    let errorCode: string | null = null;
    try {
      return await work();
    } catch (error) {
      errorCode = error instanceof V1Error ? oneLine(error.failure.code, 64) : "gateway_internal";
      throw error;
    } finally {
      const who = { phoneId: phone.id, phoneName: phone.name, desktopId };
      const outcome = errorCode === null ? "ok" : "error";
      this.#add({ time, ...who, op, argsHash, outcome, durationMs: clock.now() - time, errorCode });
    }
  }

  /** Writes the rows that are waiting. */
  flush(): Promise<void> {
    this.#cancelWrite?.();
    this.#cancelWrite = undefined;
    return this.#queue(async () => {
      if (this.#waiting.length > 0) await this.#context.records.addAudit(this.#waiting.splice(0));
    });
  }

  stop(): Promise<void> {
    this.#stopPruning();
    return this.flush();
  }

  #add(row: AuditRow): void {
    const { clock, log } = this.#context;
    if (this.#waiting.length === MAX_WAITING_ROWS) return;
    if (this.#waiting.push(row) === MAX_WAITING_ROWS) log.warn("The audit cannot keep up, and is leaving out rows");
    this.#cancelWrite ??= clock.after(WRITE_AFTER_MS, () => this.flush());
  }

  #queue(step: () => Promise<void>): Promise<void> {
    return this.#work = this.#work.then(step)
      .catch((error) => this.#context.log.warn(`Cannot write the audit: ${messageOf(error)}`));
  }
}
