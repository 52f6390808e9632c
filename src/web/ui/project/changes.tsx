// What has changed in a session's folder, according to git: the button in the session's header, and the list of files.
import { useSignal } from "@preact/signals";
import { FolderOpen, GitBranch, MessageSquare, RefreshCw } from "lucide";
import type { ChangedFile } from "../../../protocol/project.ts";
import { splitPath } from "../../state/paths.ts";
import { go, replace, sessionHash } from "../../state/route.ts";
import { t } from "../../text/text.ts";
import { useComputer } from "../computer_context.ts";
import { Button, Icon, IconButton, Link, Spinner } from "../controls.tsx";
import { ReadError } from "../errors.tsx";
import { useCachedReply } from "../hooks.ts";
import { EscapedText, LineCounts } from "../inline_text.tsx";
import { useProject } from "./project.ts";
import { Choice, KeptScroll, ProjectTabs, ViewFrame } from "./view_frame.tsx";

const FILES_AT_ONCE = 200;

export type Against = "head" | "base";

/** It is read again whenever a turn ends. */
export function useGitStatus(against: Against, isEnabled = true) {
  const { sessionId, conversation } = useProject();
  const readsFiles = useComputer().readsFiles.value;
  const options = { isEnabled: isEnabled && readsFiles, refreshKey: conversation.endedTurns.value };
  return useCachedReply("c2s.git.status", { sessionId, against }, options);
}

/** The way from a session to its changes, or where there is no git, to its files. */
export function ProjectButton({ isCovered }: { isCovered: boolean }) {
  const { sessionId } = useProject();
  const { reply: status } = useGitStatus("head", !isCovered);
  const open = (name: "changes" | "files") => go(sessionHash(sessionId, { name }));
  if (!useComputer().readsFiles.value) return null;
  if (!status) return <IconButton icon={FolderOpen} label={t.project.files} isHarmless onClick={() => open("files")} />;
  return (
    <button type="button" class="branch" onClick={() => open("changes")}>
      <span class="unseen">{t.project.changes}</span>
      <span class="inline">
        <Icon of={GitBranch} />
        <span class="line">{status.branch}</span>
      </span>
      {status.files.length > 0 && <LineCounts {...totalsOf(status.files)} />}
    </button>
  );
}

export function Changes({ against }: { against: Against }) {
  const { sessionId } = useProject();
  const { reply: status, error, isBusy, refresh } = useGitStatus(against);
  const shown = useSignal(FILES_AT_ONCE);
  const { files = [], omitted = 0, skippedSubmodules = 0, base, subfolder } = status ?? {};
  const compare = (other: Against) =>
    replace(sessionHash(sessionId, { name: "changes", against: other === "base" ? other : undefined }));
  return (
    <ViewFrame
      title={t.project.changes}
      subtitle={status?.branch}
      actions={isBusy
        ? (
          <span class="round">
            <Spinner />
          </span>
        )
        : <IconButton icon={RefreshCw} label={t.project.refresh} isHarmless onClick={refresh} />}
    >
      <KeptScroll>
        <ProjectTabs current="changes" />
        {(base || against === "base") && (
          <Choice
            options={{ head: t.project.uncommitted, base: t.project.since(base) }}
            current={against}
            onChoose={compare}
          />
        )}
        {Boolean(error) && <ReadError error={error} onRetry={refresh} />}
        {status && files.length === 0 && <p class="empty">{t.project.noChanges[against]}</p>}
        {files.length > 0 && (
          <>
            <p class="label">
              <span class="grow">{t.project.changedFiles(files.length + omitted)}</span>
              <LineCounts {...totalsOf(files)} />
            </p>
            <div class="group">
              {files.slice(0, shown.value).map((file) => <FileRow key={file.path} file={file} against={against} />)}
            </div>
          </>
        )}
        {files.length > shown.value && (
          <Button
            class="plain wide"
            isHarmless
            onClick={() => shown.value += FILES_AT_ONCE}
          >
            {t.showMore}
          </Button>
        )}
        {omitted > 0 && <p class="note warning">{t.project.omitted(omitted)}</p>}
        {skippedSubmodules > 0 && <p class="note warning">{t.project.skippedSubmodules(skippedSubmodules)}</p>}
        {files.some(({ uncounted, onlyStaged }) => uncounted && !onlyStaged) && (
          <p class="note">{t.project.someUncounted}</p>
        )}
        {subfolder && <p class="note">{t.project.subfolder(subfolder)}</p>}
      </KeptScroll>
    </ViewFrame>
  );
}

function FileRow({ file, against }: { file: ChangedFile; against: Against }) {
  const { sessionId, review } = useProject();
  const { path, status, oldPath, binary, uncounted, onlyStaged } = file;
  const [folder, name] = splitPath(path.replace(/\/$/, ""));
  const comments = review.comments.value.filter((comment) => comment.path === path).length;
  return (
    <Link class="item" to={diffHash(sessionId, path, against)}>
      <span class="file-status" data-status={status}>{t.project.status[status]}</span>
      <span class="grow">
        <span class="line">
          <EscapedText text={name} />
        </span>
        {(folder || oldPath) && (
          <small class="line">
            <EscapedText text={oldPath ? `${oldPath} → ${path}` : folder} />
          </small>
        )}
      </span>
      {comments > 0 && <Icon of={MessageSquare} label={t.review.count(comments)} />}
      {onlyStaged && <small>{t.project.onlyStaged}</small>}
      {binary ? <small>{t.project.binaryLabel}</small> : !uncounted && <LineCounts {...file} />}
    </Link>
  );
}

export function diffHash(sessionId: string, path: string, against: Against): string {
  return sessionHash(sessionId, { name: "diff", path, against: against === "base" ? against : undefined });
}

function totalsOf(files: ChangedFile[]) {
  const sum = (side: "added" | "deleted") => files.reduce((total, file) => total + file[side], 0);
  return { added: sum("added"), deleted: sum("deleted") };
}
