// One row of a transcript: a prompt, a reply, a tool call or an error.
import { useSignal } from "@preact/signals";
import { Brain, Check, CircleAlert, FileText, type IconNode, Layers, X } from "lucide";
import type { ComponentChildren } from "preact";
import { useEffect, useId, useRef } from "preact/hooks";
import type { Attachment, Message, Tool } from "../../protocol/objects.ts";
import { openSheet, route } from "../state/route.ts";
import { translated } from "../text/notices.ts";
import { language, t } from "../text/text.ts";
import { useComputer } from "./computer_context.ts";
import { Icon, Spinner } from "./controls.tsx";
import { Diff } from "./diff.tsx";
import { EscapedText } from "./inline_text.tsx";
import { Markdown } from "./markdown.tsx";
import { Sheet } from "./sheet.tsx";

/**
 * This needs no `memo`: with @preact/signals, a component that has state is redrawn by its parent only if a prop
 * changed.
 */
export function Row({ row: given, sessionId, isAccepted }: { row: Message; sessionId: string; isAccepted: boolean }) {
  const { conversation } = useComputer();
  const row = (given.streaming && conversation.peek()?.streamingReply.value) || given;
  const isOpen = useSignal(false);
  const { role, text = "", thinking, tool, attachments, context } = row;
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
      {role === "assistant" && text && <Markdown text={text} isStreaming={Boolean(row.streaming)} />}
      {role === "system" && fold(<Title icon={Layers} name={t.context} detail={context?.label ?? ""} />, () =>
        text)}
      {tool && fold(<ToolTitle tool={tool} />, () => <ToolDetail tool={tool} />)}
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

function ToolTitle({ tool: { name, state, summary, target } }: { tool: Tool }) {
  const label = t.tool[state];
  // The end of a path says the most.
  const what = target?.kind === "path" ? target.value.split(/[/\\]/).slice(-2).join("/") : target?.value ?? summary;
  return (
    <>
      <span class="outcome" data-state={state}>
        {state === "running" ? <Spinner label={label} /> : <Icon of={state === "ok" ? Check : X} label={label} />}
      </span>
      <b>{name}</b>
      <code class="line grow">
        <EscapedText text={what.slice(0, 200)} />
      </code>
    </>
  );
}

function ToolDetail({ tool: { state, summary, target, edit } }: { tool: Tool }) {
  return (
    <>
      {target && <pre><EscapedText text={target.value} /></pre>}
      {edit &&
        (edit.truncated ? <p>{t.editTooLarge}</p> : <Diff before={edit.oldText ?? ""} after={edit.newText ?? ""} />)}
      {(state !== "running" || !target) && <p>{summary}</p>}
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

/** An attached image, fetched when it comes into view. Its space is reserved meanwhile, so that nothing jumps. */
function Picture({ file, sessionId }: { file: Attachment; sessionId: string }) {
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
