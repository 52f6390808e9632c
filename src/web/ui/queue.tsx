// The prompts that wait on the computer, whoever sent them.
import { CornerDownRight, Trash2, X } from "lucide";
import type { QueueItem } from "../../protocol/objects.ts";
import type { Conversation } from "../state/conversation.ts";
import { t } from "../text/text.ts";
import { useComputer } from "./computer_context.ts";
import { Button, IconButton } from "./controls.tsx";
import { Fault } from "./errors.tsx";
import { useAction } from "./hooks.ts";

export function Queue({ conversation, isRunning }: { conversation: Conversation; isRunning: boolean }) {
  const { client, outgoing, isOnline } = useComputer();
  const { isBusy, error, run } = useAction();
  const { sessionId, queue: { value: items } } = conversation;
  const last = items.at(-1);
  if (!last) return null;
  const isLocked = isBusy || !isOnline.value;
  const newestSeq = () => conversation.rows.peek()?.at(-1)?.seq ?? -1;
  const sendOf = (item: QueueItem) => outgoing.of(item, { sessionId, afterSeq: newestSeq() });
  const steer = ({ itemId }: QueueItem) =>
    client.request("c2s.session.queue.update", { sessionId, itemId, action: "steer" });

  /** Only a new prompt wakes DSH, which then runs those that it holds first. So the last one is sent anew. */
  async function runHeld(item: QueueItem) {
    const send = sendOf(item);
    if (send.isPartial) throw new Error(t.queue.cannotRun);
    await outgoing.takeFromQueue(send, item);
    await outgoing.add({ sessionId, text: send.text, files: send.files, mode: "queue", afterSeq: newestSeq() });
    outgoing.remove(send);
  }

  const noteOn = ({ placement }: QueueItem) => t.queue[isRunning ? placement : "held"];
  return (
    <>
      <Fault error={error} />
      <ul class="group queue" aria-label={t.queue.title} tabIndex={0}>
        {items.map((item) => (
          <li key={item.itemId} class="inline">
            <div class="grow">
              <p class="line">{item.text || t.queue.files}</p>
              <p class="note">{noteOn(item)}</p>
            </div>
            {isRunning && item.placement === "queued" && (
              <IconButton
                icon={CornerDownRight}
                label={t.queue.steer}
                disabled={isLocked}
                onClick={() => run(() => steer(item))}
              />
            )}
            {!isRunning && item === last && (
              <Button
                class="small"
                disabled={isLocked}
                onClick={() => run(() => runHeld(item))}
              >
                {t.queue.run(items.length)}
              </Button>
            )}
            <IconButton
              icon={X}
              label={t.queue.remove}
              disabled={isLocked}
              onClick={() => run(() => outgoing.takeFromQueue(sendOf(item), item))}
            />
          </li>
        ))}
      </ul>
    </>
  );
}

/** Those that this device has taken out of the queue. They stay at hand until they are put back or discarded. */
export function Removed({ sessionId }: { sessionId: string }) {
  const { outgoing } = useComputer();
  const removed = outgoing.all.value.filter((send) => send.sessionId === sessionId && send.status === "removed");
  if (removed.length === 0) return null;
  return (
    <ul class="group removed" aria-label={t.sent.removed} tabIndex={0}>
      {removed.map((send) => (
        <li key={send.clientSendId} class="inline">
          <div class="grow">
            <p class="line">{send.text || t.queue.files}</p>
            <p class="note">{t.sent.removed} {send.isPartial && t.queue.partial}</p>
          </div>
          <Button class="small" onClick={() => outgoing.moveToDraft(send)}>{t.queue.restore}</Button>
          <IconButton icon={Trash2} label={t.discard} onClick={() => outgoing.remove(send)} />
        </li>
      ))}
    </ul>
  );
}
