// Lists and acts on the work that goes on beside a session's turns: background jobs, and subagents.
import * as z from "zod";
import { HostError } from "../host/errors.ts";
import type { Host, SubagentAddress } from "../host/host.ts";
import { type BackgroundWork, isJobRunning, type JobOutput, type Subagent } from "../protocol/background.ts";
import { oneLine } from "../runtime/text.ts";
import type { Catalog } from "./catalog.ts";
import { jobsOf, type SessionState } from "./summary.ts";

/** Of each kind. DSH has to read the log of each subagent that is listed for the first time. */
const MAX_LISTED = 50;
const LABEL_LENGTH = 200;

/** The projection `subagent`. `seq` is that of the event with which the subagent was set up. */
const Descriptor = z.object({ mode: z.string(), label: z.string().catch(""), seq: z.int().catch(0) });

interface JobName {
  sessionId: string;
  jobId: string;
  startedAt: number;
}

/** Each method fails with a {@link HostError}. */
export class Background {
  readonly #host: () => Host;
  readonly #catalog: Catalog;

  /** `host` throws while DSH is down. */
  constructor(host: () => Host, catalog: Catalog) {
    this.#host = host;
    this.#catalog = catalog;
  }

  async list(anyId: string): Promise<BackgroundWork> {
    const { jobs: jobControl } = this.#host();
    const sessionId = this.#catalog.ownerOf(anyId);
    const family = this.#catalog.familyOf(sessionId);
    if (family.length === 0) throw new HostError("not-found", "There is no such session");
    const subagents = family.slice(1);
    // A subagent that was asked about is listed however old it is.
    const isWanted = (state: SessionState) => state.id === anyId || state.status === "running";
    const listed = newest(subagents, isWanted, ({ lastActivityTs }) => lastActivityTs);
    for (const state of listed) await this.#describe(state).catch(() => {});
    return {
      sessionId,
      jobs: newest(jobsOf(family), isJobRunning, ({ startedAt }) => startedAt).map((job) => ({
        ...job,
        label: oneLine(job.label, LABEL_LENGTH),
        detail: job.detail && oneLine(job.detail, LABEL_LENGTH),
      })),
      subagents: newest(listed.map(viewOf), ({ isRunning }) => isRunning, ({ startedAt }) => startedAt),
      jobControl: jobControl !== undefined,
    };
  }

  /** Undefined for a session that is no subagent. Fails for one that can be neither prompted nor stopped. */
  addressOf(sessionId: string): Promise<SubagentAddress> | undefined {
    const [state] = this.#catalog.familyOf(sessionId);
    const parentSessionId = state?.kind === "subagent" && state.parentId;
    if (!state || !parentSessionId) return undefined;
    return this.#describe(state).then(() => {
      // DSH would say that it had accepted an interrupt, and let this subagent run on.
      if (viewOf(state).isContinuable) return { parentSessionId, childSessionId: sessionId };
      throw new HostError("unsupported", "This subagent takes no prompts, and stops only with its parent's turn");
    });
  }

  jobOutput({ offset, ...name }: JobName & { offset: number }): Promise<JobOutput> {
    return this.#jobsWith(name).output({ sessionId: name.sessionId, jobId: name.jobId, offset });
  }

  stopJob(name: JobName): Promise<void> {
    return this.#jobsWith(name).kill({ sessionId: name.sessionId, jobId: name.jobId });
  }

  #jobsWith({ sessionId, jobId, startedAt }: JobName) {
    const { jobs } = this.#host();
    if (!jobs) throw new HostError("unsupported", "This DSH lets only the agent read or stop a job");
    const [state] = this.#catalog.familyOf(sessionId);
    if (state?.jobs?.some((job) => job.id === jobId && job.startedAt === startedAt)) return jobs;
    throw new HostError("not-found", "The session has no such job");
  }

  /** Reads what DSH's list may not say of a subagent. Reading the end of a log brings its projections. */
  async #describe(state: SessionState): Promise<void> {
    const page = (beforeSeq?: number) => this.#host().page({ sessionId: state.id, beforeSeq, maxMessages: 1 });
    if (!descriptorOf(state)) await page();
    const seq = descriptorOf(state)?.seq;
    if (seq !== undefined) state.startedAt ??= (await page(seq + 1)).events.at(-1)?.time;
  }
}

function descriptorOf({ projections }: SessionState) {
  return Descriptor.safeParse(projections.subagent?.value).data;
}

function viewOf(state: SessionState): Subagent {
  const { id, parentId = "", status, startedAt = state.lastActivityTs } = state;
  const { mode, label = "" } = descriptorOf(state) ?? {};
  const flags = { isRunning: status === "running", isContinuable: mode === "continuable" };
  return { id, parentId, label: oneLine(label, LABEL_LENGTH), ...flags, startedAt };
}

function newest<T>(items: T[], comesFirst: (item: T) => boolean, timeOf: (item: T) => number): T[] {
  return items.toSorted((a, b) => Number(comesFirst(b)) - Number(comesFirst(a)) || timeOf(b) - timeOf(a))
    .slice(0, MAX_LISTED);
}
