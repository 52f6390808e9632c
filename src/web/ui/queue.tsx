// The prompts that wait in DSH's queue for a session, whoever sent them, with buttons to steer, run or remove them.
import { CornerDownRight, Trash2, X } from "lucide";
import type { QueueItem } from "../../protocol/objects.ts";
import type { Conversation } from "../state/conversation.ts";
import { t } from "../text/text.ts";
import { useComputer } from "./computer_context.ts";
import { Button, IconButton } from "./controls.tsx";
import { ErrorMessage } from "./errors.tsx";
import { useAction } from "./hooks.ts";

export function Queue({ conversation, isRunning }: { conversation: Conversation; isRunning: boolean }) {
  const { client, outgoing, isOnline } = useComputer();
  const { isBusy, error, run } = useAction();
  const { sessionId, queue: { value: items } } = conversation;
  const last = items.at(-1);
  if (!last) return null;
  const isLocked = isBusy || !isOnline.value;
  const newestSeq = () => conversation.rows.peek()?.at(-1)?.seq ?? -1;
  const promptOf = (item: QueueItem) => outgoing.of(item, { sessionId, afterSeq: newestSeq() });
  const steer = ({ itemId }: QueueItem) =>
    client.request("c2s.session.queue.update", { sessionId, itemId, action: "steer" });

  /**
   * After Stop, DSH holds its queue until a new prompt comes, and then runs the queued ones first. So to run the queue,
   * its last prompt is taken out and sent again.
   */
  async function runHeld(item: QueueItem) {
    const prompt = promptOf(item);
    if (prompt.isPartial) throw new Error(t.queue.cannotRun);
    await outgoing.takeFromQueue(prompt, item);
    await outgoing.add({ sessionId, text: prompt.text, files: prompt.files, mode: "queue", afterSeq: newestSeq() });
    outgoing.remove(prompt);
  }

  const noteOn = ({ placement }: QueueItem) => t.queue[isRunning ? placement : "held"];
  return (
    <>
      <ErrorMessage error={error} />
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
              onClick={() => run(() => outgoing.takeFromQueue(promptOf(item), item))}
            />
          </li>
        ))}
      </ul>
    </>
  );
}

/** The prompts that this device has taken out of the queue. They are listed until they are restored or discarded. */
export function RemovedPrompts({ sessionId }: { sessionId: string }) {
  const { outgoing } = useComputer();
  const removed = outgoing.all.value.filter((prompt) => prompt.sessionId === sessionId && prompt.status === "removed");
  if (removed.length === 0) return null;
  return (
    <ul class="group removed" aria-label={t.sent.removed} tabIndex={0}>
      {removed.map((prompt) => (
        <li key={prompt.clientSendId} class="inline">
          <div class="grow">
            <p class="line">{prompt.text || t.queue.files}</p>
            <p class="note">{t.sent.removed} {prompt.isPartial && t.queue.partial}</p>
          </div>
          <Button class="small" onClick={() => outgoing.moveToDraft(prompt)}>{t.queue.restore}</Button>
          <IconButton icon={Trash2} label={t.discard} onClick={() => outgoing.remove(prompt)} />
        </li>
      ))}
    </ul>
  );
}
