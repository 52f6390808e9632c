import { CornerDownRight, X } from "lucide";
import type { QueueItem } from "../../sessions/views.ts";
import type { Conversation } from "../state/conversation.ts";
import { t } from "../text/text.ts";
import { Fault, IconButton, useAction, useRemote } from "./parts.tsx";

/** The prompts that wait on the computer, whoever sent them. */
export function Queue({ conversation, isRunning }: { conversation: Conversation; isRunning: boolean }) {
  const { link, sends } = useRemote();
  const { isBusy, error, run } = useAction();
  const { sessionId, queue: { value: items } } = conversation;
  if (items.length === 0) return null;
  const update = (item: QueueItem, action: "remove" | "steer") =>
    run(async () => {
      await link.request("session.queue.update", { sessionId, itemId: item.itemId, action });
      if (action === "remove") sends.remove(item);
    });
  const noteOn = ({ placement }: QueueItem) => t.queue[placement === "queued" && !isRunning ? "held" : placement];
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
                disabled={isBusy}
                onClick={() => update(item, "steer")}
              />
            )}
            <IconButton icon={X} label={t.queue.remove} disabled={isBusy} onClick={() => update(item, "remove")} />
          </li>
        ))}
      </ul>
    </>
  );
}
