// Follows what a background job prints, for as long as this is on the screen. It shows the end of that output.
import { useSignal } from "@preact/signals";
import { useEffect, useMemo } from "preact/hooks";
import { isJobRunning, type Job } from "../../../protocol/background.ts";
import { appendOutput } from "../../state/terminal.ts";
import { t } from "../../text/text.ts";
import { useComputer } from "../computer_context.ts";
import { ReadError } from "../errors.tsx";
import { TerminalLines } from "../viewer/terminal_lines.tsx";

const POLL_MS = 500;
const KEPT = { characters: 64 * 1024, lines: 300 };

export function JobOutput({ job: { sessionId, id: jobId, startedAt, status } }: { job: Job }) {
  const { client, isOnline } = useComputer();
  const read = useSignal<{ text: string; offset: number; hasGap: boolean } | undefined>(undefined);
  const error = useSignal<unknown>(undefined);
  const isRunning = isJobRunning({ status });
  useEffect(() => {
    let isWanted = true;
    async function follow() {
      for (let hasMore = true; isWanted && hasMore; await new Promise((resolve) => setTimeout(resolve, POLL_MS))) {
        if (document.hidden) continue;
        const { text: old = "", offset = 0, hasGap: hadGap = false } = read.peek() ?? {};
        const { text, nextOffset, hasGap } = await client.request("c2s.job.output", {
          sessionId,
          jobId,
          startedAt,
          offset,
        });
        if (!isWanted) return;
        const whole = hasGap ? text : old + text;
        const kept = whole.slice(-KEPT.characters);
        read.value = { text: kept, offset: nextOffset, hasGap: hadGap || hasGap || kept !== whole };
        hasMore = isRunning || text !== "";
      }
    }
    error.value = undefined;
    follow().catch((cause) => isWanted && (error.value = cause));
    return () => void (isWanted = false);
  }, [isRunning, isOnline.value]);
  const text = read.value?.text;
  const all = useMemo(() => appendOutput([], text ?? ""), [text]);
  const lines = useMemo(() => all.slice(-KEPT.lines), [all]);
  return (
    <>
      {Boolean(error.value) && <ReadError error={error.value} />}
      {(read.value?.hasGap || lines.length < all.length) && <small>{t.background.gap}</small>}
      {text
        ? (
          <div class="lines" role="log" aria-live="off" aria-label={t.background.output} tabIndex={0}>
            <div>
              <TerminalLines lines={lines} />
            </div>
          </div>
        )
        : !error.value && <small>{read.value ? t.background.noOutput : t.loading}</small>}
    </>
  );
}
