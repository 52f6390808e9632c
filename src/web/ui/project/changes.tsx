// What has changed in a session's folder, according to git: the list of files.
import { useSignal } from "@preact/signals";
import { MessageSquare, RefreshCw } from "lucide";
import type { ChangedFile } from "../../../protocol/project.ts";
import { replace, sessionHash } from "../../state/route.ts";
import { t } from "../../text/text.ts";
import { Button, Icon, IconButton, Link, Spinner } from "../controls.tsx";
import { ReadError } from "../errors.tsx";
import { FileName, LineCounts } from "../inline_text.tsx";
import { type Against, totalsOf, useGitStatus } from "./git_status.tsx";
import { useProject } from "./project.ts";
import { Choice, KeptScroll, ProjectTabs, ViewFrame } from "./view_frame.tsx";

const FILES_AT_ONCE = 200;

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
  const comments = review.comments.value.filter((comment) => comment.path === path).length;
  return (
    <Link class="item" to={diffHash(sessionId, path, against)}>
      <span class="file-status" data-status={status}>{t.project.status[status]}</span>
      <FileName path={path} detail={oldPath && `${oldPath} → ${path}`} />
      {comments > 0 && <Icon of={MessageSquare} label={t.review.count(comments)} />}
      {onlyStaged && <small>{t.project.onlyStaged}</small>}
      {binary ? <small>{t.project.binaryLabel}</small> : !uncounted && <LineCounts {...file} />}
    </Link>
  );
}

export function diffHash(sessionId: string, path: string, against: Against): string {
  return sessionHash(sessionId, { name: "diff", path, against: against === "base" ? against : undefined });
}
