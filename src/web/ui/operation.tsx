// The rows of slash commands and compactions in a transcript, and the line that shows a compaction while it runs.
import { useSignal } from "@preact/signals";
import { CircleAlert, Shrink } from "lucide";
import type { Message, Operation } from "../../protocol/objects.ts";
import { t } from "../text/text.ts";
import { Icon, Spinner } from "./controls.tsx";
import { Markdown } from "./markdown.tsx";

export function OperationRow({ operation: { kind, state, line }, text }: { operation: Operation; text: string }) {
  const isOpen = useSignal(false);
  if (kind === "compaction" && state === "ok") {
    return (
      <details onToggle={({ currentTarget }) => isOpen.value = currentTarget.open}>
        <summary>
          <Icon of={Shrink} />
          <b class="grow">{t.compaction.ok}</b>
        </summary>
        {isOpen.value && <Markdown text={text} isStreaming={false} hashOfFile={undefined} />}
      </details>
    );
  }
  return (
    <>
      {line && <p class="command">{line}</p>}
      {state === "ok" && text && <p class="result">{text}</p>}
      {state === "error" && (
        <p class="fault">
          <Icon of={CircleAlert} label={t.state.error} />
          {kind === "compaction" ? `${t.compaction.error}\n${text}` : text}
        </p>
      )}
    </>
  );
}

/**
 * The bridge knows that a compaction runs only if it saw the start. Otherwise a start that nothing follows may as well
 * have been cut off by a crash, so it gets no spinner.
 */
export function Compacting({ isRunning, lastRow }: { isRunning: boolean; lastRow: Message | undefined }) {
  const { kind, state } = lastRow?.operation ?? {};
  if (!isRunning && !(kind === "compaction" && state === "started")) return null;
  return (
    <p class="inline compacting" role="status">
      {isRunning ? <Spinner label={t.tool.running} /> : <Icon of={Shrink} />}
      {isRunning ? t.compaction.started : t.compaction.unfinished}
    </p>
  );
}
