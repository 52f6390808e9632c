// Chooses a folder of the computer for a new session, by tapping or by typing. What is typed narrows the list, and a
// name that is not in it can be made a new folder.
import { useSignal } from "@preact/signals";
import { CornerLeftUp, Eye, EyeOff, Folder } from "lucide";
import { useLayoutEffect, useState } from "preact/hooks";
import type { RequestError } from "../../../client/errors.ts";
import { splitPath } from "../../state/paths.ts";
import { childPath, readTypedPath } from "../../state/typed_path.ts";
import { t } from "../../text/text.ts";
import { ActionItem } from "../action_item.tsx";
import { Button, IconButton, Spinner } from "../controls.tsx";
import { ReadError } from "../errors.tsx";
import { useCachedReply } from "../hooks.ts";
import { closeKeyboardOnEnter } from "../keyboard.ts";

interface Props {
  isLocked: boolean | undefined;
  onChoose(folder: { path: string; makeFolder: boolean }): void;
}

export function Folders({ isLocked, onChoose }: Props) {
  const [opened, typed, showsHidden] = [useSignal(""), useSignal(""), useSignal(false)];
  // The first listing is of the home folder, and tells where that is.
  const [home, setHome] = useState("");
  const [folder, name] = home ? readTypedPath(typed.value, { from: opened.value || home, home }) : ["", ""];
  const { reply, error, refresh } = useCachedReply("c2s.directory.list", folder === home ? {} : { path: folder }, {});
  useLayoutEffect(() => reply && setHome(reply.home), [reply]);
  const { crumbs = [], entries = [], truncated } = reply ?? {};
  const path = childPath(reply?.path ?? folder, name);
  // A path that ends in a slash can name a new folder too, and then it is the listing that fails.
  const isNew = reply ? name !== "" && !entries.some((entry) => entry.name === name) : isMissing(error) && !name;
  const shown = entries.filter((entry) =>
    entry.name.toLowerCase().includes(name.toLowerCase()) &&
    (!entry.hidden || showsHidden.value || name.startsWith("."))
  );
  const parent = !name && crumbs.at(-2);
  const open = (path: string) => [opened.value, typed.value] = [path, ""];
  return (
    <>
      <div class="inline">
        <input
          class="field"
          aria-label={t.start.typeFolder}
          placeholder={t.start.typeFolder}
          autocapitalize="off"
          autocorrect="off"
          spellcheck={false}
          maxLength={4096}
          value={typed.value}
          onInput={({ currentTarget }) => typed.value = currentTarget.value}
          onKeyDown={closeKeyboardOnEnter}
        />
        <IconButton
          icon={showsHidden.value ? Eye : EyeOff}
          label={t.start.showHidden}
          isPressed={showsHidden.value}
          isHarmless
          onClick={() => showsHidden.value = !showsHidden.value}
        />
      </div>
      <div class="folders">
        {path && <p class="path">{path}</p>}
        {Boolean(error) && !isNew && (isMissing(error)
          ? <p class="note warning">{t.start.noFolder(folder)}</p>
          : <ReadError error={error} onRetry={refresh} />)}
        {!reply && !error && (
          <div class="empty">
            <Spinner />
          </div>
        )}
        <ul class="group">
          {parent && <ActionItem icon={CornerLeftUp} name={t.parentFolder} onClick={() => open(parent.path)} />}
          {shown.map(({ name, path }) => (
            <ActionItem
              key={path}
              icon={Folder}
              name={name}
              onClick={() => open(path)}
            />
          ))}
        </ul>
        {reply && (truncated || (!name && shown.length === 0)) && (
          <p class="note">{truncated ? t.moreFolders : t.noFolders}</p>
        )}
      </div>
      <Button
        key={path}
        class="primary wide pinned"
        disabled={isLocked || !(reply || isNew)}
        onClick={() => onChoose({ path, makeFolder: isNew })}
      >
        {isNew ? t.start.makeFolder(splitPath(path.replace(/\/+$/, ""))[1]) : t.useFolder}
      </Button>
    </>
  );
}

function isMissing(error: unknown): boolean {
  return (error as RequestError | undefined)?.code === "E_NOT_FOUND";
}
