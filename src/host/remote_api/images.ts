// Remembers the newest image references seen in the sessions' logs. To fetch an image from a DSH after 0.2.1, the
// bridge has to send the whole reference, and a phone knows only its id.
import * as z from "zod";
import { setNewest } from "../../runtime/maps.ts";
import type { SessionEvent } from "../schemas.ts";

const MAX_REFERENCES = 1000;

const Message = z.object({ content: z.array(z.unknown()) });
const ToolResult = z.object({ message: Message }).transform(({ message }) => message);
const Image = z.object({ attachment: z.looseObject({ attachmentId: z.string() }) });

export class ImageReferences {
  readonly #references = new Map<string, object>();

  note(sessionId: string, { type, data }: SessionEvent): void {
    if (type !== "user/message" && type !== "tool/result") return;
    for (const block of (type === "tool/result" ? ToolResult : Message).safeParse(data).data?.content ?? []) {
      const reference = Image.safeParse(block).data?.attachment;
      if (!reference) continue;
      setNewest(this.#references, JSON.stringify([sessionId, reference.attachmentId]), reference, MAX_REFERENCES);
    }
  }

  get(sessionId: string, attachmentId: string): object | undefined {
    return this.#references.get(JSON.stringify([sessionId, attachmentId]));
  }
}
