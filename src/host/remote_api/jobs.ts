// Lists, reads and stops background jobs, which DSH allows from 0.1.7. No stream has the jobs of all sessions, so the
// bridge keeps a `job/list` stream for each session that DSH has loaded.
import * as z from "zod";
import { KIB } from "../../runtime/bytes.ts";
import { type Cancel, type Clock, SECOND, within } from "../../runtime/clock.ts";
import type { HostSignal, JobAddress, Jobs } from "../host.ts";
import type { Rpc } from "../rpc.ts";
import { HostJobs } from "../schemas.ts";
import type { Mux } from "./mux.ts";

/** A job that has printed nothing new sends nothing, so a read has to give up by itself. */
const OUTPUT_WAIT_MS = SECOND;
/** The end of the output is what tells how a job is doing. */
const MAX_OUTPUT_LENGTH = 64 * KIB;

const Rows = z.object({ type: z.literal("rows"), jobs: HostJobs });
const Output = z.object({
  type: z.literal("output"),
  chunks: z.array(z.object({ text: z.string() })),
  next: z.int(),
  lossy: z.boolean().default(false),
});

interface JobStreamsOptions {
  mux: Mux;
  rpc: Rpc;
  clock: Clock;
  emit(signal: HostSignal): void;
}

export class JobStreams implements Jobs {
  readonly #options: JobStreamsOptions;
  /** By session. */
  readonly #lists = new Map<string, Cancel>();

  constructor(options: JobStreamsOptions) {
    this.#options = options;
  }

  /** Signals a session's jobs from now on. If its stream fails, the next call opens it again. */
  watch(sessionId: string): void {
    const { mux, emit } = this.#options;
    this.#lists.getOrInsertComputed(sessionId, () =>
      mux.open("job/list", { request: { sessionId } }, {
        item(value) {
          const jobs = Rows.safeParse(value).data?.jobs;
          if (jobs) emit({ type: "jobs", sessionId, jobs });
        },
        end: () => this.#lists.delete(sessionId),
      }));
  }

  /** For a session that DSH has unloaded, which ends its jobs. */
  unwatch(sessionId: string): void {
    this.#lists.get(sessionId)?.();
    if (this.#lists.delete(sessionId)) this.#options.emit({ type: "jobs", sessionId, jobs: [] });
  }

  async output({ offset: from, ...job }: JobAddress & { offset: number }) {
    const { mux, clock } = this.#options;
    const first = Promise.withResolvers<z.infer<typeof Output> | undefined>();
    const cancel = mux.open("job/follow", { request: { ...job, from } }, {
      item(value) {
        const output = Output.safeParse(value).data;
        if (output) first.resolve(output);
      },
      // DSH ends the stream, without a code, once the job has ended and all its output is sent.
      end: (error) => error.code ? first.reject(error) : first.resolve(undefined),
    });
    const output = await within(clock, OUTPUT_WAIT_MS, first.promise).finally(cancel);
    const whole = output?.chunks.map(({ text }) => text).join("") ?? "";
    const text = whole.slice(-MAX_OUTPUT_LENGTH).toWellFormed();
    return { text, nextOffset: output?.next ?? from, hasGap: Boolean(output?.lossy) || text.length < whole.length };
  }

  async kill(request: JobAddress): Promise<void> {
    await this.#options.rpc.call("job/kill", { args: { request } }, { returns: z.unknown() });
  }
}
