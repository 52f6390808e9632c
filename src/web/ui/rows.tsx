// One row of a transcript: a prompt, a reply, a tool call, a command or an error.
import { useSignal } from "@preact/signals";
import { Brain, Check, CircleAlert, FileText, type IconNode, Layers, Target } from "lucide";
import type { ComponentChildren } from "preact";
import type { Message } from "../../protocol/objects.ts";
import { translated } from "../text/notices.ts";
import { language, t } from "../text/text.ts";
import { SubagentOfRow } from "./background/subagent_link.tsx";
import { useComputer } from "./computer_context.ts";
import { Icon } from "./controls.tsx";
import { fileLinks } from "./file_links.ts";
import { Markdown } from "./markdown.tsx";
import { OperationRow } from "./operation.tsx";
import { Picture } from "./picture.tsx";
import { roundOf } from "./session_labels.ts";
import { ToolCard } from "./tools/tool_card.tsx";

/**
 * This needs no `memo`: with @preact/signals, a component that has state is redrawn by its parent only if a prop
 * changed.
 */
export function Row({ row: given, sessionId, isAccepted }: { row: Message; sessionId: string; isAccepted: boolean }) {
  const computer = useComputer();
  const row = (given.streaming && computer.conversation.peek()?.streamingReply.value) || given;
  const isOpen = useSignal(false);
  const { role, text = "", thinking, tool, attachments, context, operation } = row;
  const round = roundOf(row);
  /** A collapsed section, whose content is rendered only when it is opened. */
  const fold = (summary: ComponentChildren, content: () => ComponentChildren) => (
    <details onToggle={({ currentTarget }) => isOpen.value = currentTarget.open}>
      <summary>{summary}</summary>
      {isOpen.value && <div class="folded">{content()}</div>}
    </details>
  );
  return (
    <div class={`row ${role}`} data-seq={row.seq}>
      {role === "user" && (
        <>
          <span class="unseen">{t.you}</span>
          {attachments?.map((file, at) =>
            file.attachmentId
              ? <Picture key={at} file={file} sessionId={sessionId} />
              : <Chip key={at} name={file.name ?? ""} />
          )}
          {text && <p class="bubble">{text}</p>}
          {isAccepted && (
            <p class="receipt" role="status">
              <Icon of={Check} />
              {t.sent.accepted}
            </p>
          )}
        </>
      )}
      {thinking &&
        fold(<Title icon={Brain} name={t.thinking} detail={row.streaming && !text ? thinking.slice(-48) : ""} />, () =>
          thinking)}
      {role === "assistant" && text && (
        <Markdown text={text} isStreaming={Boolean(row.streaming)} hashOfFile={fileLinks(computer, sessionId)} />
      )}
      {operation && <OperationRow operation={operation} text={text} />}
      {role === "system" && !operation &&
        fold(
          round
            ? <Title icon={Target} name={round} detail="" />
            : <Title icon={Layers} name={t.context} detail={context?.label ?? ""} />,
          () =>
            text,
        )}
      {tool && <ToolCard tool={tool} seq={row.seq} sessionId={sessionId} />}
      {tool && attachments?.map(({ kind, name = "" }, at) => kind === "document" && <Chip key={at} name={name} />)}
      {tool?.kind === "agent" && <SubagentOfRow seq={row.seq} />}
      {role === "error" && (
        <p class="fault">
          <Icon of={CircleAlert} label={t.state.error} />
          {translated(text, language.peek())}
        </p>
      )}
      {row.interrupted && <p class="note interrupted">{t.interrupted}</p>}
      {row.truncated && <p class="note">{t.shortened}</p>}
    </div>
  );
}

function Title({ icon, name, detail }: { icon: IconNode; name: string; detail: string }) {
  return (
    <>
      <Icon of={icon} />
      <b>{name}</b>
      <span class="line grow">{detail}</span>
    </>
  );
}

export function Chip({ name }: { name: string }) {
  return (
    <span class="chip">
      <Icon of={FileText} />
      <span class="line">{name}</span>
    </span>
  );
}
