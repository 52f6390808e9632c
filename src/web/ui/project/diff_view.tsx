// The screen of one diff: of a file in git, on whose lines one can comment, or of a tool call or a turn.
import { ChevronRight, FileText } from "lucide";
import type { ComponentChildren } from "preact";
import type { DiffLine, DiffPage } from "../../../protocol/diffs.ts";
import { languageOf } from "../../state/highlight.ts";
import type { PagedLines } from "../../state/paged_lines.ts";
import { splitPath } from "../../state/paths.ts";
import { go, replace, sessionHash } from "../../state/route.ts";
import { t } from "../../text/text.ts";
import { useComputer } from "../computer_context.ts";
import { Button, Icon, IconButton } from "../controls.tsx";
import { LineCounts } from "../inline_text.tsx";
import type { Call } from "../tools/results.tsx";
import { CodeLines } from "../viewer/code_lines.tsx";
import { usePagedLines, Viewer } from "../viewer/viewer.tsx";
import { diffHash } from "./changes.tsx";
import { CommentableLines, CommentHint } from "./comments.tsx";
import { type Against, useGitStatus } from "./git_status.tsx";
import { useProject } from "./project.ts";
import { ViewFrame } from "./view_frame.tsx";

const append = (lines: DiffLine[], page: DiffPage) => lines.concat(page.lines);

export function GitDiffView({ path, against }: { path: string; against: Against }) {
  const { client } = useComputer();
  const { sessionId, conversation } = useProject();
  const fetch = (offset: number | undefined) => client.request("c2s.git.diff", { sessionId, path, against, offset });
  const paged = usePagedLines({ fetch, append }, conversation.endedTurns.value);
  // The list is asked for second, so that on a slow link a long one does not hold up the first lines.
  const { files = [] } = useGitStatus(against, paged.loaded.value !== undefined).reply ?? {};
  const at = files.findIndex((file) => file.path === path);
  const [file, next] = [files[at], at >= 0 ? files[at + 1] : undefined];
  const [folder, name] = splitPath(path);
  const openFile = () => go(sessionHash(sessionId, { name: "file", path }));
  return (
    <ViewFrame
      title={name || path}
      subtitle={file?.oldPath ? `${file.oldPath} → ${path}` : folder}
      actions={file?.status !== "deleted" && (
        <IconButton icon={FileText} label={t.project.openFile} isHarmless onClick={openFile} />
      )}
    >
      <Viewer
        label={t.project.diff}
        paged={paged}
        draw={(lines) => <CommentableLines {...lines} path={path} />}
        tools={file?.onlyStaged
          ? t.project.onlyStaged
          : file && !file.binary && !file.uncounted && <LineCounts {...file} />}
        before={paged.lines.length > 0 && <CommentHint />}
        after={
          <Ending paged={paged}>
            {next && (
              <Button class="small" isHarmless onClick={() => replace(diffHash(sessionId, next.path, against))}>
                <span class="line">{t.project.nextFile(splitPath(next.path)[1])}</span>
                <Icon of={ChevronRight} />
              </Button>
            )}
          </Ending>
        }
      />
    </ViewFrame>
  );
}

export function ToolDiffView({ call, path }: { call: Call; path: string }) {
  const { client } = useComputer();
  return <PastDiff path={path} fetch={(offset) => client.request("c2s.session.toolDiff", { ...call, offset })} />;
}

export function TurnDiffView({ file, path }: { file: { sourceSeq: number; fileIndex: number }; path: string }) {
  const { client } = useComputer();
  const request = { sessionId: useProject().sessionId, ...file };
  return (
    <PastDiff
      path={path}
      fetch={(offset) => client.request("c2s.session.changes.diff", { ...request, offset })}
    />
  );
}

/** The file may have changed since, so its lines take no comments. */
function PastDiff({ path, fetch }: { path: string; fetch(offset: number | undefined): Promise<DiffPage> }) {
  const paged = usePagedLines({ fetch, append });
  const [folder, name] = splitPath(path);
  return (
    <ViewFrame title={name || t.project.diff} subtitle={folder}>
      <Viewer
        label={t.project.diff}
        paged={paged}
        draw={(lines) => <CodeLines {...lines} language={languageOf(path)} />}
        after={<Ending paged={paged} />}
      />
    </ViewFrame>
  );
}

/** Says why a diff has no lines, not all of them, or unreadable ones. */
function Ending({ paged, children }: { paged: PagedLines<DiffPage, DiffLine>; children?: ComponentChildren }) {
  const { kind = "text", truncated } = paged.loaded.value?.last ?? {};
  return (
    <>
      {kind !== "text" && <p class="empty">{t.project[kind]}</p>}
      {kind === "text" && paged.lines.length === 0 && <p class="empty">{t.project.noLinesDiffer}</p>}
      {paged.lines.some(({ text }) => text.includes("\ufffd")) && <p class="note">{t.project.notUtf8}</p>}
      {truncated && <p class="note warning">{t.project.diffTruncated}</p>}
      {children}
    </>
  );
}
