// The sheet that starts a session, in a known project or in any folder of the computer.
import { useSignal } from "@preact/signals";
import { CornerLeftUp, Folder, FolderPlus, type IconNode } from "lucide";
import { go, sessionHash } from "../state/route.ts";
import { t } from "../text/text.ts";
import { useComputer } from "./computer_context.ts";
import { Button, Icon, Spinner } from "./controls.tsx";
import { ErrorMessage } from "./errors.tsx";
import { useAction, useReply } from "./hooks.ts";
import { Sheet } from "./sheet.tsx";
import { guard } from "./tap_guard.ts";

export function NewSession() {
  const { client, welcome } = useComputer();
  const [isBrowsing, { isBusy, error, run }] = [useSignal(false), useAction()];
  const { reply, error: readError } = useReply("c2s.workspaces.list", {});
  async function create(workspaceId: string) {
    const { sessionId } = await client.request("c2s.session.create", { workspaceId });
    go(sessionHash(sessionId));
  }
  async function createIn(path: string) {
    await create((await client.request("c2s.workspace.create", { path })).workspace.id);
  }
  return (
    <Sheet title={t.newSession}>
      <ErrorMessage error={welcome.value?.capabilities.projectSelection ? error ?? readError : t.unsupported} />
      {isBrowsing.value
        ? <Folders isBusy={isBusy} onChoose={(path) => run(() => createIn(path))} />
        : reply.value && (
          <ul class="group" aria-busy={isBusy}>
            {reply.value.workspaces.map(({ id, title, path }) => (
              <Choice
                key={id}
                icon={Folder}
                name={title}
                detail={path}
                onClick={() => run(() => create(id))}
              />
            ))}
            <Choice icon={FolderPlus} name={t.otherFolder} onClick={() => isBrowsing.value = true} />
          </ul>
        )}
      {!reply.value && !readError && (
        <div class="empty">
          <Spinner />
        </div>
      )}
    </Sheet>
  );
}

function Folders({ isBusy, onChoose }: { isBusy: boolean; onChoose(path: string): void }) {
  const wanted = useSignal<string | undefined>(undefined);
  const { reply, error } = useReply("c2s.directory.list", { path: wanted.value });
  if (!reply.value) {
    return error ? <ErrorMessage error={error} /> : (
      <div class="empty">
        <Spinner />
      </div>
    );
  }
  const { path, crumbs, entries, truncated } = reply.value;
  const [parent, shown] = [crumbs.at(-2), entries.filter(({ hidden }) => !hidden)];
  return (
    <>
      <p class="path">{path}</p>
      <ErrorMessage error={error} />
      <ul class="group">
        {parent && <Choice icon={CornerLeftUp} name={t.parentFolder} onClick={() => wanted.value = parent.path} />}
        {shown.map(({ name, path }) => (
          <Choice
            key={path}
            icon={Folder}
            name={name}
            onClick={() => wanted.value = path}
          />
        ))}
      </ul>
      {(truncated || shown.length === 0) && <p class="note">{truncated ? t.moreFolders : t.noFolders}</p>}
      <Button key={path} class="primary wide pinned" disabled={isBusy} onClick={() => onChoose(path)}>
        {t.useFolder}
      </Button>
    </>
  );
}

function Choice({ icon, name, detail, onClick }: { icon: IconNode; name: string; detail?: string; onClick(): void }) {
  return (
    <li>
      <button type="button" ref={guard} class="item" onClick={onClick}>
        <Icon of={icon} />
        <span class="grow">
          <span class="line">{name}</span>
          {detail && <small class="line">{detail}</small>}
        </span>
      </button>
    </li>
  );
}
