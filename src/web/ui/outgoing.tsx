// A prompt of this device's, until it has both a receipt and a row.
import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import type { Conversation } from "../state/conversation.ts";
import { isRowOf, type OutgoingPrompt, rowOf, sendIdOf } from "../state/outgoing_prompts.ts";
import { t } from "../text/text.ts";
import { useComputer } from "./computer_context.ts";
import { Button } from "./controls.tsx";
import { Refusal } from "./errors.tsx";
import { Chip } from "./rows.tsx";

export function Outgoing({ send, conversation }: { send: OutgoingPrompt; conversation: Conversation }) {
  const { outgoing, isOnline } = useComputer();
  const { status, text, files, cause, code, afterSeq } = send;
  const hasRow = Boolean(rowOf(send, conversation.rows.value ?? []));
  const isWaiting = conversation.queue.value.some((item) => sendIdOf(item) === send.clientSendId);
  const hasLeftQueue = status === "queued" && !isWaiting;
  // After a long absence, its row is among those that have not been fetched.
  const isSearched = useSignal(false);
  const mayHaveOlderRow = !hasRow && !isSearched.value && conversation.lacksRowsAfter(afterSeq);
  useEffect(() => {
    if (hasLeftQueue && hasRow) return outgoing.remove(send);
    if (!hasLeftQueue || !mayHaveOlderRow) return;
    conversation.hasOlderRow(afterSeq, (row) => isRowOf(send, row)).then(
      (hasRun) => hasRun ? outgoing.remove(send) : isSearched.value = true,
      // The next connection searches again.
      () => isSearched.value = isOnline.peek(),
    );
  }, [hasLeftQueue, hasRow, mayHaveOlderRow, isOnline.value]);
  if (isWaiting || ((status === "accepted" || status === "queued") && (hasRow || mayHaveOlderRow))) return null;

  const isInDoubt = status !== "pending" && status !== "accepted";
  return (
    <div class="row user outgoing" data-status={status}>
      {!hasRow && files.map(({ name }, at) => <Chip key={at} name={name} />)}
      {!hasRow && text && <p class="bubble">{text}</p>}
      <div class="receipt" role="status">
        <div>
          {t.sent[status]}
          {(cause || code) && (
            <>
              {" · "}
              <Refusal code={code} message={cause ?? code} />
            </>
          )}
          {send.isPartial && ` ${t.queue.partial}`}
        </div>
      </div>
      {isInDoubt && (
        <div class="actions">
          <Button class="small" onClick={() => outgoing.remove(send)}>{t.discard}</Button>
          {status === "notFound"
            ? <Button class="small" onClick={() => outgoing.transmit(send)}>{t.sendAgain}</Button>
            : <Button class="small" onClick={() => outgoing.moveToDraft(send)}>{t.edit}</Button>}
        </div>
      )}
    </div>
  );
}
