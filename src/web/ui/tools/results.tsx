// The results that a tool's card shows as code: the lines of a read, the matches of a search, and the diff of an edit.
import { useSignal } from "@preact/signals";
import { ChevronRight } from "lucide";
import { useMemo } from "preact/hooks";
import type { Tool } from "../../../protocol/objects.ts";
import type { ToolDetail } from "../../../protocol/tool_results.ts";
import { languageOf } from "../../state/highlight.ts";
import { numberedLines } from "../../state/project_files.ts";
import { sessionHash } from "../../state/route.ts";
import { t } from "../../text/text.ts";
import { Button, Icon, Link } from "../controls.tsx";
import { ReadError } from "../errors.tsx";
import { useCachedReply } from "../hooks.ts";
import { CodeLines } from "../viewer/code_lines.tsx";
import { Spans } from "../viewer/spans.tsx";

/** How many lines a card shows at first, and how many more with each tap. */
const LINES = { first: 30, more: 200 };

export type Call = { sessionId: string; seq: number; callId: string };

function useShowMore(total: number) {
  const shown = useSignal(LINES.first);
  const button = total > shown.value && (
    <Button
      class="plain small"
      isHarmless
      onClick={() => shown.value += LINES.more}
    >
      {t.showMore}
    </Button>
  );
  return { count: Math.min(total, shown.value), button };
}

export function ReadResult({ read, path = "" }: { read: NonNullable<ToolDetail["read"]>; path: string | undefined }) {
  const { firstLine, totalLines } = read;
  const lines = useMemo(() => numberedLines(read.lines, firstLine), [read]);
  const { count, button } = useShowMore(lines.length);
  if (lines.length === 0) return <small>{t.project.emptyFile}</small>;
  return (
    <>
      <div class="lines boxed">
        <CodeLines lines={lines} range={[0, count]} language={languageOf(path)} />
      </div>
      {button}
      <small>{t.tools.linesRead(firstLine, firstLine + lines.length - 1, totalLines)}</small>
    </>
  );
}

interface SearchProps {
  search: NonNullable<ToolDetail["search"]>;
  hashOfFile: ((path: string, line?: number) => string) | undefined;
}

export function SearchResult({ search: { files, total }, hashOfFile }: SearchProps) {
  const rows = files.flatMap((
    { path, matches },
  ) => [{ path, line: undefined, text: path }, ...matches.map((match) => ({ path, ...match }))]);
  const listed = files.reduce((sum, { matches }) => sum + Math.max(1, matches.length), 0);
  const { count, button } = useShowMore(rows.length);
  return (
    <>
      {rows.length > 0 && (
        <div class="lines boxed matches">
          {rows.slice(0, count).map(({ path, line, text }, at) => (
            <Link key={at} class={`code-line ${line ? "" : "file"}`} to={hashOfFile?.(path, line)}>
              {line && <span class="number">{line}</span>}
              <span class="text">
                <Spans spans={[{ text }]} />
              </span>
            </Link>
          ))}
        </div>
      )}
      {button}
      <small>{t.tools.matches(listed, total)}</small>
    </>
  );
}

export function EditResult({ call, path, state }: { call: Call; path: string | undefined; state: Tool["state"] }) {
  const { sessionId, seq, callId } = call;
  const { reply: diff, error, refresh } = useCachedReply("c2s.session.toolDiff", call, { finalAs: state });
  if (!diff) return error ? <ReadError error={error} onRetry={refresh} /> : null;
  if (diff.kind !== "text") return <p class="note">{t.project[diff.kind]}</p>;
  if (diff.totalLines === 0) return <small>{t.project.noLinesDiffer}</small>;
  const count = Math.min(diff.lines.length, LINES.first);
  return (
    <>
      <div class="lines boxed">
        <CodeLines lines={diff.lines} range={[0, count]} language={languageOf(path ?? "")} />
      </div>
      {diff.totalLines > count && (
        <Link class="button plain small" to={sessionHash(sessionId, { name: "diff", path, seq, callId })}>
          {t.tools.wholeDiff}
          <Icon of={ChevronRight} />
        </Link>
      )}
    </>
  );
}
