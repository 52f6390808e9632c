// The requests that list a session's background work, and that read or stop a job.
import type { Call } from "./call.ts";

export async function list({ payload, sessions, reply }: Call<"c2s.session.background">): Promise<void> {
  reply(await sessions.background.list(payload.sessionId));
}

export async function jobOutput({ payload, sessions, reply }: Call<"c2s.job.output">): Promise<void> {
  reply(await sessions.background.jobOutput(payload));
}

export async function stopJob({ payload, sessions, reply }: Call<"c2s.job.stop">): Promise<void> {
  await sessions.background.stopJob(payload);
  reply({ sessionId: payload.sessionId, jobId: payload.jobId });
}
