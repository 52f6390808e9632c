// Reads a session's queue of waiting prompts from each form in which DSH reports it: a queue frame, the `inbox`
// projection, or events in the log.
import * as z from "zod";
import type { InboxItem, SessionEvent } from "./schemas.ts";

const rpcId = z.string().optional().catch(undefined);
const Message = z.object({
  id: z.string(),
  content: z.array(z.unknown()),
  source: z.object({ kind: z.string(), rpcId }).optional(),
});

/** The items of a queue frame, up to 0.1.3. */
export const QueueItems = z.array(
  z.object({ id: z.string(), placement: z.enum(["queued", "steering", "context"]), rpcId, message: Message })
    .transform(({ message, ...item }): InboxItem => ({
      ...item,
      content: message.content,
      rpcId: item.rpcId ?? message.source?.rpcId,
    })),
);

/** The projection `inbox`, from 0.1.3. */
export const Inbox = z.object({ "next-turn": z.array(Message), "next-step": z.array(Message) }).transform((inbox) => [
  ...inbox["next-turn"].map((message) => itemOf(message, "queued")),
  ...inbox["next-step"].map((message) => itemOf(message, message.source?.kind === "user" ? "steering" : "context")),
]);

const Splice = z.object({
  target: z.enum(["next-turn", "next-step"]),
  start: z.int().min(0).max(10_000),
  removedCount: z.int().min(0).max(10_000).default(0),
  inserted: z.array(Message),
});

export function isAboutQueue({ type }: SessionEvent): boolean {
  return type === "agent/inbox/spliced" || type === "session/end-seed";
}

/**
 * Replays the queue changes in a page of the log, and returns the items that still wait. A fork inherits its source's
 * log but not its queue, so the inherited events are skipped.
 */
export function queueIn(events: SessionEvent[], { isFork }: { isFork: boolean }): InboxItem[] {
  const lists: Record<string, unknown[]> = {};
  const from = isFork ? events.findLastIndex(({ type }) => type === "session/end-seed") + 1 : 0;
  for (const event of events.slice(from)) {
    const splice = Splice.safeParse(event.data).data;
    if (!splice) continue;
    const list = lists[splice.target] ??= [];
    // Items that were queued before this page are unknown. They stay as holes, so that the indexes are right.
    list.length = Math.max(list.length, splice.start + splice.removedCount);
    list.splice(splice.start, splice.removedCount, ...splice.inserted);
  }
  const known = (target: string) => lists[target]?.filter(Boolean) ?? [];
  return Inbox.parse({ "next-turn": known("next-turn"), "next-step": known("next-step") });
}

function itemOf({ id, content, source }: z.infer<typeof Message>, placement: InboxItem["placement"]): InboxItem {
  return { id, placement, content, rpcId: source?.rpcId };
}
