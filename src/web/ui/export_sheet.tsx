// The sheet that downloads a session as Markdown or as DSH's ZIP, and then offers to save or share it.
import { useSignal } from "@preact/signals";
import { Archive, FileText } from "lucide";
import { sizeOf, t } from "../text/text.ts";
import { ActionItem } from "./action_item.tsx";
import { useComputer } from "./computer_context.ts";
import { ErrorMessage } from "./errors.tsx";
import { useAction } from "./hooks.ts";
import { SaveActions } from "./save_actions.tsx";
import { Sheet } from "./sheet.tsx";

export function ExportSheet({ sessionId }: { sessionId: string }) {
  const computer = useComputer();
  const { client, welcome } = computer;
  const [file, { isBusy, error, run }] = [useSignal<{ blob: Blob; name: string } | undefined>(undefined), useAction()];
  async function download(format: "markdown" | "zip") {
    const chunks: Blob[] = [];
    const reply = await client.request("c2s.session.export", { sessionId, format, binary: true }, chunks);
    // Only letters and digits of the title are kept, since each system forbids other characters in a name.
    const title = computer.sessionOf(sessionId)?.title.match(/[\p{L}\p{M}\p{N}]+/gu)?.join("-");
    const name = title ? reply.fileName.replace(/^[^.]*/, title) : reply.fileName;
    file.value = { blob: new Blob(chunks, { type: reply.mediaType }), name };
  }
  const item = (format: "markdown" | "zip", icon: typeof Archive) => (
    <ActionItem
      icon={icon}
      name={t.export[format][0] as string}
      detail={t.export[format][1]}
      disabled={isBusy}
      onClick={() => run(() => download(format))}
    />
  );
  return (
    <Sheet title={t.export.title}>
      <ErrorMessage error={error} />
      {file.value
        ? (
          <>
            <p class="note">{file.value.name} · {sizeOf(file.value.blob.size)}</p>
            <SaveActions {...file.value} />
          </>
        )
        : (
          <ul class="group" aria-busy={isBusy}>
            {welcome.value?.capabilities.sessionMarkdown && item("markdown", FileText)}
            {item("zip", Archive)}
          </ul>
        )}
    </Sheet>
  );
}
