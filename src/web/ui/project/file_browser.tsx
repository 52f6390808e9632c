// The screen that lists one folder of a session's project, and searches all of it by file name.
import { useSignal } from "@preact/signals";
import { ChevronRight, Eye, EyeOff, File, Folder, Search } from "lucide";
import { useEffect } from "preact/hooks";
import type { FileEntry } from "../../../protocol/project.ts";
import { splitPath } from "../../state/paths.ts";
import { replace, route, sessionHash } from "../../state/route.ts";
import { readLocal, writeLocal } from "../../state/storage.ts";
import { sizeOf, t } from "../../text/text.ts";
import { Icon, IconButton, Link, Spinner } from "../controls.tsx";
import { ReadError } from "../errors.tsx";
import { useCachedReply } from "../hooks.ts";
import { EscapedText } from "../inline_text.tsx";
import { useProject } from "./project.ts";
import { KeptScroll, ProjectTabs, ViewFrame } from "./view_frame.tsx";

/** A search starts when typing has paused for this long. */
const TYPING_PAUSE_MS = 250;

export function FileBrowser({ path, query }: { path: string; query: string }) {
  const { sessionId } = useProject();
  const [typed, hidden] = [useSignal(query), useSignal(readLocal("hidden files") === "on")];
  // The query is kept in the address, so that Back from a result returns to the search.
  useEffect(() => {
    const search = () =>
      route.peek().sheet || replace(sessionHash(sessionId, { name: "files", path, query: typed.value.trim() }));
    const timer = setTimeout(search, TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed.value]);
  function toggleHidden() {
    hidden.value = !hidden.value;
    writeLocal("hidden files", hidden.value ? "on" : undefined);
  }
  const [folder, name] = splitPath(path);
  return (
    <ViewFrame
      title={name || t.project.files}
      subtitle={folder}
      actions={
        <IconButton
          icon={hidden.value ? Eye : EyeOff}
          label={t.project.showHidden}
          isPressed={hidden.value}
          isHarmless
          onClick={toggleHidden}
        />
      }
    >
      <KeptScroll>
        {!path && <ProjectTabs current="files" />}
        <label class="search">
          <Icon of={Search} />
          <input
            type="search"
            aria-label={t.project.findFile}
            placeholder={t.project.findFile}
            autocapitalize="off"
            maxLength={1024}
            value={typed.value}
            onInput={({ currentTarget }) => typed.value = currentTarget.value}
          />
        </label>
        <Entries path={query ? "" : path} query={query} hidden={hidden.value} />
      </KeptScroll>
    </ViewFrame>
  );
}

/** The entries of the folder at `path`, or with a `query`, the files that match it. */
export function Entries({ path, query, hidden }: { path: string; query: string; hidden: boolean }) {
  const { sessionId, conversation } = useProject();
  const { reply: listing, error, refresh } = useCachedReply(
    query ? "c2s.workspace.files.search" : "c2s.workspace.files.list",
    { sessionId, path, hidden, ...query && { query } },
    { refreshKey: conversation.endedTurns.value },
  );
  const { entries = [], truncated, incomplete } = listing ?? {};
  return (
    <>
      {Boolean(error) && <ReadError error={error} onRetry={refresh} />}
      {!listing && !error && (
        <div class="empty">
          <Spinner />
        </div>
      )}
      {listing && entries.length === 0 && <p class="empty">{query ? t.project.noMatch : t.project.emptyFolder}</p>}
      {entries.length > 0 && (
        <div class="group">
          {entries.map((entry) => <Entry key={entry.path} entry={entry} showsFolder={Boolean(query)} />)}
        </div>
      )}
      {truncated && <p class="note warning">{t.project.onlyFirst(entries.length)}</p>}
      {incomplete && <p class="note warning">{t.project.searchIncomplete}</p>}
    </>
  );
}

function Entry({ entry: { name, path, kind, bytes }, showsFolder }: { entry: FileEntry; showsFolder: boolean }) {
  const isFolder = kind === "directory";
  const [folder] = splitPath(path);
  return (
    <Link class="item" to={sessionHash(useProject().sessionId, { name: isFolder ? "files" : "file", path })}>
      <Icon of={isFolder ? Folder : File} />
      <span class="grow">
        <span class="line">
          <EscapedText text={name} />
        </span>
        {showsFolder && folder && (
          <small class="line">
            <EscapedText text={folder} />
          </small>
        )}
      </span>
      <small class="size">{isFolder ? <Icon of={ChevronRight} /> : bytes !== undefined && sizeOf(bytes)}</small>
    </Link>
  );
}
