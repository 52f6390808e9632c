// The sheet that starts a new session from this one's conversation, up to the end of a turn that the person chooses.
import { GitFork } from "lucide";
import { useEffect } from "preact/hooks";
import type { Message } from "../../protocol/objects.ts";
import { truncateText } from "../../runtime/text.ts";
import type { Conversation } from "../state/conversation.ts";
import { t, timeOf } from "../text/text.ts";
import { ActionItem } from "./action_item.tsx";
import { useComputer } from "./computer_context.ts";
import { Button, Spinner } from "./controls.tsx";
import { ErrorMessage } from "./errors.tsx";
import { useAction } from "./hooks.ts";
import { roundOf } from "./session_labels.ts";
import { useSessionMaker } from "./session_maker.ts";
import { Sheet } from "./sheet.tsx";

/** More than the widest sheet has room for. */
const LINE_LENGTH = 120;
/** The labels of the rows with which DSH starts a turn by itself: a round, a schedule, the end of background work. */
const STARTS_TURN = new Set<string | undefined>(["goal", "schedule", "tool-jobs", "subagent-settled"]);

export function ForkSheet({ conversation }: { conversation: Conversation }) {
  const computer = useComputer();
  const { sessionId, rows: { value: rows }, hasMore: { value: hasMore } } = conversation;
  const [{ isBusy, error, make }, paging] = [useSessionMaker(), useAction()];
  const turns = turnsOf(rows ?? []).slice(computer.sessionOf(sessionId)?.status === "running" ? 1 : 0);
  const loadOlder = () => paging.run(() => conversation.loadOlder());
  // One long turn can fill all the loaded rows.
  useEffect(() => void (turns.length === 0 && hasMore && loadOlder()), [rows?.[0]]);
  const fork = (atSeq: number) =>
    make(
      atSeq,
      (clientRequestId) => computer.client.request("c2s.session.fork", { sessionId, atSeq, clientRequestId }),
    );
  return (
    <Sheet title={t.fork.title}>
      <ErrorMessage error={error ?? paging.error} />
      <p class="note">{rows && turns.length === 0 && !hasMore ? t.fork.none : t.fork.about}</p>
      <ul class="group" aria-busy={isBusy}>
        {turns.map(({ prompt, last }) => (
          <ActionItem
            key={prompt.seq}
            icon={GitFork}
            name={truncateText(nameOf(prompt), LINE_LENGTH)}
            detail={timeOf(prompt.ts) +
              (last !== prompt && last.text ? ` · ${truncateText(last.text, LINE_LENGTH)}` : "")}
            disabled={isBusy}
            onClick={() => fork(last.seq)}
          />
        ))}
      </ul>
      {hasMore && (
        <Button class="plain wide" isHarmless onClick={loadOlder}>{paging.isBusy ? <Spinner /> : t.older}</Button>
      )}
    </Sheet>
  );
}

function nameOf(row: Message): string {
  return row.role === "user" ? row.text || t.queue.files : roundOf(row) ?? t.background.title;
}

/** Newest first. A system row never counts as a turn's last, since it can belong to the next turn, or to none. */
function turnsOf(rows: Message[]) {
  const turns: { prompt: Message; last: Message }[] = [];
  for (const row of rows) {
    // The same notices can also come in mid-turn, where no reply is just before them.
    const isByDsh = STARTS_TURN.has(row.context?.label) &&
      ["assistant", "error", undefined].includes(turns[0]?.last.role);
    if (row.role === "user" || isByDsh) turns.unshift({ prompt: row, last: row });
    else if (row.role !== "system" && turns[0]) turns[0].last = row;
  }
  return turns;
}
