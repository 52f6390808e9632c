// The screen of one file: code with its line numbers, Markdown as it reads, or an image. HTML and SVG are shown as code,
// since the agent can write them and this page holds the device's key.
import { useSignal } from "@preact/signals";
import { BookOpen, Code, Share } from "lucide";
import { useEffect } from "preact/hooks";
import type { RequestError } from "../../../client/errors.ts";
import { type FileInfo, PROJECT_REFUSALS } from "../../../protocol/project.ts";
import { dataUrlOf } from "../../state/files.ts";
import { languageOf } from "../../state/highlight.ts";
import { splitPath } from "../../state/paths.ts";
import type { FileAddress } from "../../state/project_files.ts";
import { openSheet, route, sessionHash } from "../../state/route.ts";
import { sizeOf, t } from "../../text/text.ts";
import { useComputer } from "../computer_context.ts";
import { IconButton, Spinner } from "../controls.tsx";
import { ReadError } from "../errors.tsx";
import { Markdown } from "../markdown.tsx";
import { CodeLines } from "../viewer/code_lines.tsx";
import { usePagedLines, Viewer } from "../viewer/viewer.tsx";
import { CommentableLines, CommentHint } from "./comments.tsx";
import { Entries } from "./file_browser.tsx";
import { useProject } from "./project.ts";
import { SaveSheet, useDownload } from "./save_sheet.tsx";
import { ViewFrame } from "./view_frame.tsx";

/** Markdown is drawn all at once, so a larger file is shown as code. */
const MAX_MARKDOWN_BYTES = 128 * 1024;
const SHOWN_IMAGES = /^image\/(png|jpeg|gif|webp|avif|bmp)$/;

type File = FileInfo & FileAddress;

export function FileView({ path, deliverable, line }: FileAddress & { line?: number | undefined }) {
  const { files, conversation } = useProject();
  const isOnline = useComputer().isOnline.value;
  const [file, error, tries] = [useSignal<File | undefined>(undefined), useSignal<unknown>(undefined), useSignal(0)];
  useEffect(() => {
    if (!isOnline && file.peek()) return;
    files.stat({ path, deliverable }).then(
      (info) => [file.value, error.value] = [info, undefined],
      (cause) => error.value = cause,
    );
  }, [isOnline, conversation.endedTurns.value, tries.value]);
  const showsCode = useSignal(line !== undefined);
  const [folder, name] = splitPath(file.value?.path ?? path);
  const { bytes = 0 } = file.value ?? {};
  const isMarkdown = file.value && /\.(md|markdown)$/i.test(name) && bytes > 0 && bytes <= MAX_MARKDOWN_BYTES;
  return (
    <ViewFrame
      title={name}
      subtitle={folder}
      actions={file.value && (
        <>
          {isMarkdown && (
            <IconButton
              icon={showsCode.value ? BookOpen : Code}
              label={showsCode.value ? t.project.preview : t.project.source}
              isHarmless
              onClick={() => showsCode.value = !showsCode.value}
            />
          )}
          <IconButton icon={Share} label={t.project.saveOrShare} isHarmless onClick={() => openSheet("save")} />
        </>
      )}
    >
      {Boolean(error.value) && <ReadError error={error.value} onRetry={() => tries.value++} />}
      {!file.value && !error.value && (
        <div class="empty">
          <Spinner />
        </div>
      )}
      {!file.value && (error.value as RequestError)?.message === PROJECT_REFUSALS.noFile && (
        // A reply often names a file without its folder.
        <div class="scroll">
          <div class="column listing">
            <p class="label">{t.project.sameName}</p>
            <Entries path="" query={name} hidden />
          </div>
        </div>
      )}
      {file.value && (SHOWN_IMAGES.test(file.value.mediaType)
        ? <Image key={file.value.version} file={file.value} />
        : <Text file={file.value} line={line} asMarkdown={Boolean(isMarkdown) && !showsCode.value} />)}
      {file.value && route.value.sheet === "save" && <SaveSheet file={file.value} />}
    </ViewFrame>
  );
}

function Text({ file, line, asMarkdown }: { file: File; line: number | undefined; asMarkdown: boolean }) {
  const { sessionId, files } = useProject();
  const { path, deliverable, bytes = 0 } = file;
  const paged = usePagedLines(files.lines(file), file.version);
  useEffect(() => void (asMarkdown && paged.want(Infinity)), [asMarkdown]);
  const error = paged.error.value as RequestError | undefined;
  if (error?.code === "E_UNSUPPORTED" || error?.code === "E_PROTOCOL") {
    return (
      <div class="column listing">
        <ReadError error={error} />
        <p class="note">{t.project.noPreview(sizeOf(bytes))}</p>
      </div>
    );
  }
  const textOf = (lines: { text: string }[]) => lines.map(({ text }) => text).join("\n");
  if (asMarkdown && !error) {
    // A relative link in a document starts from the document's own folder.
    const hashOfFile = (target: string, line?: number) =>
      sessionHash(sessionId, { name: "file", path: /^[/~]/.test(target) ? target : splitPath(path)[0] + target, line });
    return (
      <div class="scroll" role="region" aria-label={file.name} tabIndex={0}>
        <div class="column">
          {paged.hasMore
            ? (
              <div class="empty">
                <Spinner />
              </div>
            )
            : <Markdown text={textOf(paged.lines)} isStreaming={false} hashOfFile={hashOfFile} />}
        </div>
      </div>
    );
  }
  return (
    <Viewer
      label={file.name}
      paged={paged}
      // A comment names its file by its path in the project, which a deliverable may not have.
      draw={(lines) =>
        deliverable
          ? <CodeLines {...lines} language={languageOf(path)} />
          : <CommentableLines {...lines} path={path} />}
      {...!paged.lines.some(({ truncated }) => truncated) && { textOf }}
      startAt={line ? line - 1 : undefined}
      tools={<small>{sizeOf(bytes)}</small>}
      before={paged.lines.length > 0 && !deliverable && <CommentHint />}
      after={paged.lines.length === 0 && <p class="empty">{t.project.emptyFile}</p>}
    />
  );
}

function Image({ file }: { file: File }) {
  const { blob, progress } = useDownload(file);
  const [url, isBroken] = [useSignal(""), useSignal(false)];
  useEffect(() => void (blob && dataUrlOf(blob).then((data) => url.value = data)), [blob]);
  return (
    <div class="scroll" role="region" aria-label={file.name} tabIndex={0}>
      <div class="column">
        {progress}
        {isBroken.value
          ? <p class="empty">{t.noImage}</p>
          : url.value && <img class="whole" src={url.value} alt={file.name} onError={() => isBroken.value = true} />}
      </div>
    </div>
  );
}
