// The two forms in which DSH tells what waits in a session.
import * as z from "zod";
import type { InboxItem } from "./shapes.ts";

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

function itemOf({ id, content, source }: z.infer<typeof Message>, placement: InboxItem["placement"]): InboxItem {
  return { id, placement, content, rpcId: source?.rpcId };
}
