// An image in a transcript, from a prompt or a tool's result. A tap shows it whole.
import { useSignal } from "@preact/signals";
import { useEffect, useId, useRef } from "preact/hooks";
import type { Attachment } from "../../protocol/objects.ts";
import { openSheet, route } from "../state/route.ts";
import { t } from "../text/text.ts";
import { useComputer } from "./computer_context.ts";
import { Spinner } from "./controls.tsx";
import { Sheet } from "./sheet.tsx";

/** It is fetched when it comes into view. Its space is reserved meanwhile, so that nothing jumps. */
export function Picture({ file, sessionId }: { file: Attachment; sessionId: string }) {
  const computer = useComputer();
  const { attachmentId = "", width = 4, height = 3, name = t.image } = file;
  const [frame, url] = [useRef<HTMLButtonElement>(null), useSignal<string | null | undefined>(undefined)];
  const sheet = useId();
  const load = () =>
    computer.image(sessionId, attachmentId).then((loaded) => url.value = loaded, () => url.value = null);
  useEffect(() => {
    const observer = new IntersectionObserver((entries) => entries.at(-1)?.isIntersecting && !url.peek() && load());
    observer.observe(frame.current as HTMLElement);
    return () => observer.disconnect();
  }, [computer.status.value === "online"]);
  return (
    <>
      <button
        ref={frame}
        type="button"
        class="picture"
        style={{ aspectRatio: String(Math.min(2.5, Math.max(0.7, width / height))) }}
        onClick={() => url.value ? openSheet(sheet) : load()}
      >
        {url.value ? <img src={url.value} alt={name} /> : url.value === null ? t.noImage : <Spinner />}
      </button>
      {route.value.sheet === sheet && (
        <Sheet title={name}>
          <img class="whole" src={url.value ?? ""} alt={name} />
        </Sheet>
      )}
    </>
  );
}
