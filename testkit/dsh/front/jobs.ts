// Current DSH's endpoints for background jobs. The jobs and their states are the host's. It lets nobody but the model
// read or stop one, so those two are imitated:
// - A job's output is what the test passes to `write`, and not what the command prints.
// - A kill sends SIGTERM to the job's real processes. The host then reports the end, and tells the agent, by itself.
// Unlike current DSH, the front keeps the host's counted ids, and lists no foreground command as a job.
import assert from "node:assert/strict";
import process from "node:process";
import { Malformed, Refusal } from "./errors.ts";
import { JobOutput } from "./job_output.ts";
import { commandsOf } from "./job_processes.ts";
import { Topic } from "./topic.ts";

const isLive = ({ row }) => row.status === "running" || row.status === "stopping";

function viewOf({ row, owner, output: { total, earliest }, isKilled }) {
  const view = { ...row, owner, output: { total, earliest } };
  if (isKilled && row.status === "running") view.status = "stopping";
  if (isKilled && row.status === "killed") view.detail += "; cancelled by the user";
  const [, exitCode] = /^exit code: (\d+)/.exec(row.detail) ?? [];
  return exitCode ? { ...view, exitCode: Number(exitCode) } : view;
}

export class Jobs {
  /** By id, oldest first. The host's ids are unique across its sessions. */
  #jobs = new Map();
  #lists = new Topic();

  /** Takes the host's whole list for a session. */
  update(owner, rows) {
    for (const { row } of this.#ownedBy(owner)) if (!rows.some(({ id }) => id === row.id)) this.#jobs.delete(row.id);
    for (const row of rows) {
      const job = this.#jobs.get(row.id) ?? { owner, output: new JobOutput(), followers: new Topic() };
      this.#jobs.set(row.id, Object.assign(job, { row }));
      this.#flush(job);
    }
    this.#announce(owner);
  }

  write(jobId, text, channel = "stdout") {
    const job = this.#jobs.get(jobId);
    assert(job && isLive(job), `The job ${jobId} is not running`);
    job.output.append(text, channel);
    this.#flush(job);
  }

  /** A session that does not exist has an empty list. */
  list({ sessionId }, stream) {
    stream.push(this.#rows(sessionId));
    this.#lists.join({ ...stream, sessionId });
  }

  follow({ sessionId, jobId, from }, stream) {
    if (from !== undefined && !(Number.isSafeInteger(from) && from >= 0)) {
      throw new Malformed("gateway/internal", "from is not an offset");
    }
    // Only a kill has a code of its own for an unknown job.
    const job = this.#find(sessionId, jobId, "gateway/internal");
    from ??= job.output.earliest;
    stream.push({ type: "opened", job: viewOf(job), from });
    job.followers.join({ ...stream, from });
    this.#flush(job);
  }

  async kill({ sessionId, jobId }) {
    const job = this.#find(sessionId, jobId, "job/not-found", { sessionId, jobId });
    if (!isLive(job)) return { outcome: "already-finished" };
    if (job.isKilled) return { outcome: "requested" };
    assert.equal(job.row.kind, "bash", "The front can kill only a command");
    await this.#matchProcesses(sessionId);
    assert(job.pid, `No process was found for the job ${jobId}`);
    process.kill(-job.pid, "SIGTERM");
    job.isKilled = true;
    this.#announce(sessionId);
    return { outcome: "requested" };
  }

  /** A shell can replace itself with its last command, so processes are matched by their order and not by name. */
  async #matchProcesses(owner) {
    const jobs = this.#ownedBy(owner).filter((job) => isLive(job) && job.row.kind === "bash");
    const pids = (await commandsOf(owner)).filter((pid) => !jobs.some((job) => job.pid === pid));
    for (const job of jobs) job.pid ??= pids.shift();
  }

  #find(sessionId, jobId, code, details) {
    const job = this.#jobs.get(jobId);
    if (!job || job.owner !== sessionId) throw new Refusal(code, `The session has no job ${jobId}`, details);
    return job;
  }

  #ownedBy(owner) {
    return [...this.#jobs.values()].filter((job) => job.owner === owner);
  }

  #rows(owner) {
    return { type: "rows", jobs: this.#ownedBy(owner).map(viewOf) };
  }

  #announce(owner) {
    for (const list of this.#lists) if (list.sessionId === owner) list.push(this.#rows(owner));
  }

  /** Sends each follower the output that it lacks, and ends its stream if the job has ended. */
  #flush(job) {
    for (const follower of job.followers) {
      job.output.framesFrom(follower.from).forEach((frame) => follower.push(frame));
      follower.from = job.output.total;
      if (isLive(job)) continue;
      follower.push({ type: "status", job: viewOf(job) });
      follower.end();
    }
  }
}

export function jobs(mirror) {
  const endpoint = (name) => [`job/${name}`, (...args) => mirror.exclusive(() => mirror.jobs[name](...args))];
  return Object.fromEntries(["list", "follow", "kill"].map(endpoint));
}
