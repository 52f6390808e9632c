// The sheet that lists a session's background jobs and subagents, with their state and age. Where DSH can, a job can be
// followed and stopped. Where it cannot, the agent can be asked to.
import { useSignal } from "@preact/signals";
import type { Job } from "../../../protocol/background.ts";
import { closeSheet, go, sessionHash } from "../../state/route.ts";
import { locale, t } from "../../text/text.ts";
import { useComputer } from "../computer_context.ts";
import { Button } from "../controls.tsx";
import { ErrorMessage, ReadError } from "../errors.tsx";
import { useAction, useNow } from "../hooks.ts";
import { EscapedText } from "../inline_text.tsx";
import { useProject } from "../project/project.ts";
import { Sheet } from "../sheet.tsx";
import { JobOutput } from "./job_output.tsx";
import { SubagentLink, WorkState } from "./subagent_link.tsx";
import type { Work } from "./work.ts";

export function BackgroundSheet({ work: { reply, error, refresh } }: { work: Work }) {
  const now = useNow();
  const { jobs = [], subagents = [], jobControl = false } = reply ?? {};
  return (
    <Sheet title={t.background.title}>
      {Boolean(error) && <ReadError error={error} onRetry={refresh} />}
      {!error && jobs.length + subagents.length === 0 && <p class="empty">{reply ? t.background.none : t.loading}</p>}
      {subagents.length > 0 && (
        <>
          <h3 class="label">{t.background.subagents}</h3>
          <ul class="group">
            {subagents.map((subagent) => (
              <li key={subagent.id}>
                <SubagentLink subagent={subagent} name={subagent.label || t.background.subagent}>
                  {` · ${t.background.began(ageOf(now - subagent.startedAt))}`}
                </SubagentLink>
              </li>
            ))}
          </ul>
        </>
      )}
      {jobs.length > 0 && (
        <>
          <h3 class="label">{t.background.jobs}</h3>
          <ul class="group">
            {jobs.map((job) => (
              <JobItem key={`${job.id} ${job.startedAt}`} job={job} jobControl={jobControl} now={now} />
            ))}
          </ul>
          {!jobControl && <p class="note">{t.background.askNote}</p>}
        </>
      )}
    </Sheet>
  );
}

function JobItem({ job, jobControl, now }: { job: Job; jobControl: boolean; now: number }) {
  const computer = useComputer();
  const { conversation } = useProject();
  const { sessionId, id: jobId, label, status, detail, startedAt } = job;
  const [isOpen, { isBusy, error, run }] = [useSignal(false), useAction()];
  const disabled = isBusy || !computer.isOnline.value;
  const isOwn = sessionId === conversation.sessionId;
  const stop = () => run(() => computer.client.request("c2s.job.stop", { sessionId, jobId, startedAt }));
  const ask = (text: string) =>
    run(() => computer.outgoing.add({ ...conversation.end, text, files: [], mode: "queue" }).then(closeSheet));
  return (
    <li class="job">
      <code>
        <EscapedText text={label} />
      </code>
      <WorkState status={status}>
        {[t.background.began(ageOf(now - startedAt)), detail].map((part) => part && ` · ${part}`)}
      </WorkState>
      <ErrorMessage error={error} />
      <div class="actions">
        {jobControl && (
          <Button class="small" isHarmless onClick={() => isOpen.value = !isOpen.value}>{t.background.output}</Button>
        )}
        {jobControl && status === "running" && computer.can("sessions.manage") && (
          <Button class="small" disabled={disabled} onClick={stop}>{t.stop}</Button>
        )}
        {!jobControl && isOwn && computer.can("prompt.send") && (
          <>
            <Button class="small" disabled={disabled} onClick={() => ask(t.background.outputPrompt(jobId))}>
              {t.background.askOutput}
            </Button>
            {status === "running" && (
              <Button
                class="small"
                disabled={disabled}
                onClick={() => ask(t.background.stopPrompt(jobId))}
              >
                {t.background.askStop}
              </Button>
            )}
          </>
        )}
        {!isOwn && (
          <Button class="small" isHarmless onClick={() => go(sessionHash(sessionId))}>{t.background.starter}</Button>
        )}
      </div>
      {isOpen.value && <JobOutput job={job} />}
    </li>
  );
}

function ageOf(ms: number): string {
  const [unit, size] = ([["day", 86_400_000], ["hour", 3_600_000], ["minute", 60_000]] as const)
    .find(([, size]) => ms >= 2 * size) ?? ["second", 1000];
  return new Intl.RelativeTimeFormat(locale, { style: "short" }).format(-Math.max(0, Math.floor(ms / size)), unit);
}
