// Shows a prompt that this device has sent, and its delivery status, until the bridge has accepted it and the
// transcript has its row. A prompt that failed can be sent again, edited or discarded.
import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import type { Conversation } from "../state/conversation.ts";
import { isRowOf, type OutgoingPrompt, rowOf, sendIdOf } from "../state/outgoing_prompts.ts";
import { t } from "../text/text.ts";
import { useComputer } from "./computer_context.ts";
import { Button } from "./controls.tsx";
import { BridgeError } from "./errors.tsx";
import { Chip } from "./rows.tsx";

export function OutgoingRow({ prompt, conversation }: { prompt: OutgoingPrompt; conversation: Conversation }) {
  const { outgoing, isOnline } = useComputer();
  const { status, text, files, cause, code, afterSeq } = prompt;
  const hasRow = Boolean(rowOf(prompt, conversation.rows.value ?? []));
  const isWaiting = conversation.queue.value.some((item) => sendIdOf(item) === prompt.clientSendId);
  const hasLeftQueue = status === "queued" && !isWaiting;
  // A queued prompt may have run so long ago that its row is not loaded. Older pages are searched before it is reported
  // as dropped.
  const isSearched = useSignal(false);
  const mayHaveOlderRow = !hasRow && !isSearched.value && conversation.lacksRowsAfter(afterSeq);
  useEffect(() => {
    if (hasLeftQueue && hasRow) return outgoing.remove(prompt);
    if (!hasLeftQueue || !mayHaveOlderRow) return;
    conversation.hasOlderRow(afterSeq, (row) => isRowOf(prompt, row)).then(
      (hasRun) => hasRun ? outgoing.remove(prompt) : isSearched.value = true,
      // The next connection searches again.
      () => isSearched.value = isOnline.peek(),
    );
  }, [hasLeftQueue, hasRow, mayHaveOlderRow, isOnline.value]);
  // A command has its row from when it starts, which can be minutes before the bridge can give a receipt.
  const hasStarted = Boolean(prompt.isCommand) && hasRow;
  useEffect(() => void (hasStarted && status !== "pending" && outgoing.remove(prompt)), [hasStarted, status]);
  if (hasStarted || isWaiting || ((status === "accepted" || status === "queued") && (hasRow || mayHaveOlderRow))) {
    return null;
  }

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
              <BridgeError code={code} message={cause ?? code} />
            </>
          )}
          {prompt.isPartial && ` ${t.queue.partial}`}
        </div>
      </div>
      {isInDoubt && (
        <div class="actions">
          <Button class="small" onClick={() => outgoing.remove(prompt)}>{t.discard}</Button>
          {status === "notFound"
            ? <Button class="small" onClick={() => outgoing.transmit(prompt)}>{t.sendAgain}</Button>
            : <Button class="small" onClick={() => outgoing.moveToDraft(prompt)}>{t.edit}</Button>}
        </div>
      )}
    </div>
  );
}
