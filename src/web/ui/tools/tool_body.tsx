// The inside of an open tool card: the call in full, and the start or the end of its result.
import { ChevronRight, FileText } from "lucide";
import { useMemo, useRef } from "preact/hooks";
import type { Tool } from "../../../protocol/objects.ts";
import type { ToolDetail } from "../../../protocol/tool_results.ts";
import { sessionHash } from "../../state/route.ts";
import { appendOutput } from "../../state/terminal.ts";
import { t } from "../../text/text.ts";
import { useComputer } from "../computer_context.ts";
import { Icon, Link, Spinner } from "../controls.tsx";
import { ReadError } from "../errors.tsx";
import { fileLinks } from "../file_links.ts";
import { useCachedReply } from "../hooks.ts";
import { EscapedText } from "../inline_text.tsx";
import { Picture } from "../picture.tsx";
import { TerminalLines } from "../viewer/terminal_lines.tsx";
import { useHasBeenInView, useScrollAnchor } from "../visibility.tsx";
import { type Call, EditResult, ReadResult, SearchResult } from "./results.tsx";

const SHORT_TARGET_LENGTH = 16;

interface Props {
  tool: Tool;
  call: Call;
  /** The person opened the card. One that is open by default fetches nothing until it comes into view. */
  isOpenedByTap: boolean;
}

export function ToolBody({ tool, call, isOpenedByTap }: Props) {
  const { state, kind, target, summary } = tool;
  const computer = useComputer();
  const element = useRef<HTMLDivElement>(null);
  const isWanted = useHasBeenInView(element) || isOpenedByTap;
  useScrollAnchor(element);
  const { reply: detail, error, refresh } = useCachedReply("c2s.session.toolDetail", call, {
    isEnabled: isWanted,
    finalAs: state,
  });
  const path = target?.kind === "path" ? target.value : undefined;
  const hashOfFile = fileLinks(computer, call.sessionId);
  // The title has room for a short target, and shows a command's description in its place.
  const isInTitle = target?.kind !== "command" && Number(target?.value.length) <= SHORT_TARGET_LENGTH;
  const command = detail?.command ?? (path || isInTitle ? undefined : target?.value);
  return (
    <div ref={element} class="tool-body">
      {command && <pre class="typed" tabIndex={0}><EscapedText text={command} /></pre>}
      {path && (
        <Link
          class="file-link"
          to={hashOfFile?.(path, detail?.read && detail.read.firstLine > 1 ? detail.read.firstLine : undefined)}
        >
          <Icon of={FileText} />
          <span class="grow">
            <EscapedText text={path} />
          </span>
        </Link>
      )}
      {detail && detail.arguments.length > 0 && <Arguments list={detail.arguments} />}
      {(kind === "edit" || kind === "write") && state !== "error" && isWanted && (
        <EditResult key={state} call={call} path={path} state={state} />
      )}
      {detail?.read && <ReadResult read={detail.read} path={path} />}
      {detail?.search && <SearchResult search={detail.search} hashOfFile={hashOfFile} />}
      {detail?.images?.map((file, at) => <Picture key={at} file={file} sessionId={call.sessionId} />)}
      {detail && <Output detail={detail} call={call} />}
      {detail?.truncated && <p class="note">{t.shortened}</p>}
      {!detail && state !== "running" && summary !== command && <p class="output-summary">{summary}</p>}
      {!detail && !error && state !== "running" && <Spinner />}
      {!detail && Boolean(error) && computer.isOnline.value && <ReadError error={error} onRetry={refresh} />}
    </div>
  );
}

function Arguments({ list }: { list: ToolDetail["arguments"] }) {
  return (
    <dl>
      {list.map(({ name, value }, at) => (
        <div key={at}>
          <dt>{name}</dt>
          <dd tabIndex={0}>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** The last lines of the output and how the call ended. A tap anywhere on them opens all of the output. */
function Output({ detail, call: { sessionId, seq, callId } }: { detail: ToolDetail; call: Call }) {
  const { output, exitCode, signal, durationMs } = detail;
  const lines = useMemo(() => appendOutput([], output?.text ?? ""), [output]);
  const hasEnded = exitCode !== undefined || signal !== undefined;
  if (!output && !hasEnded) return null;
  return (
    <Link class="output" to={output && sessionHash(sessionId, { name: "output", seq, callId })}>
      {output && (
        <div class="lines">
          <div>
            {!output.isWhole && <div class="terminal-line" aria-hidden>…</div>}
            <TerminalLines lines={lines} />
          </div>
        </div>
      )}
      <p class="inline">
        <span class="grow">
          <ExitStatus exitCode={exitCode} signal={signal} />
          {hasEnded && durationMs !== undefined && ` · ${t.tools.duration(durationMs)}`}
          {!output && ` · ${t.tools.noOutput}`}
        </span>
        {output && (
          <span class="inline more">
            {t.tools.allOutput}
            <Icon of={ChevronRight} />
          </span>
        )}
      </p>
    </Link>
  );
}

export function ExitStatus({ exitCode, signal }: { exitCode: number | undefined; signal?: string | undefined }) {
  if (signal) return <span class="failed">{t.tools.killed(signal)}</span>;
  return exitCode === undefined ? null : <span class={exitCode ? "failed" : ""}>{t.tools.exitCode(exitCode)}</span>;
}
