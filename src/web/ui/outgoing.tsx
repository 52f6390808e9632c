import { useEffect } from "preact/hooks";
import { draftOf } from "../state/drafts.ts";
import type { Send } from "../state/sends.ts";
import { t } from "../text/text.ts";
import { useRemote } from "./parts.tsx";
import { Chip } from "./rows.tsx";

/** A prompt of this device's, until it has both a receipt and a row. */
export function Outgoing({ send, hasRow }: { send: Send; hasRow: boolean }) {
  const { sends, conversation } = useRemote();
  const { status, text, files, cause } = send;
  const hasRun = status === "queued" && hasRow;
  const isWaiting = conversation.value?.queue.value.some(({ clientSendId }) => clientSendId === send.clientSendId);
  useEffect(() => void (hasRun && !isWaiting && sends.remove(send)), [hasRun, isWaiting]);
  if ((status === "accepted" && hasRow) || hasRun || isWaiting) return null;
  const isInDoubt = status !== "pending" && status !== "accepted";
  async function edit() {
    const draft = draftOf(send.sessionId);
    draft.setText([text, draft.text.peek()].filter(Boolean).join("\n\n"));
    await draft.setFiles([...files, ...draft.files.peek()]);
    sends.remove(send);
  }
  return (
    <div class="row user outgoing" data-status={status}>
      {!hasRow && files.map(({ name }, at) => <Chip key={at} name={name} />)}
      {!hasRow && text && <p class="bubble">{text}</p>}
      <p class="receipt" role="status">{[t.sent[status], cause].filter(Boolean).join(" · ")}</p>
      {isInDoubt && (
        <div class="actions">
          <button type="button" class="button small" onClick={() => sends.remove(send)}>{t.discard}</button>
          {status === "notFound"
            ? <button type="button" class="button small" onClick={() => sends.transmit(send)}>{t.sendAgain}</button>
            : <button type="button" class="button small" onClick={edit}>{t.edit}</button>}
        </div>
      )}
    </div>
  );
}
