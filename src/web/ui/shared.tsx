// Shows what another app has shared with this one. Any web page can make a browser post such a share, so it goes into a
// message only on a tap, after the person has seen it.
import { signal } from "@preact/signals";
import { del, get, set } from "idb-keyval";
import { X } from "lucide";
import { SHARED, type Shared } from "../state/shared.ts";
import { t } from "../text/text.ts";
import { Button, IconButton } from "./controls.tsx";

const shared = signal<Shared | undefined>(undefined);

export async function loadShared(): Promise<void> {
  shared.value = await Promise.resolve(SHARED).then(get<Shared>).catch(() => undefined);
}

function discard(): Promise<void> {
  shared.value = undefined;
  return del(SHARED);
}

/** Files that did not fit stay, so that they can go in another message. */
async function keepOnly(files: File[]): Promise<void> {
  if (files.length === 0) return await discard();
  await set(SHARED, shared.value = { text: "", files });
}

/** `onAdd` resolves to the files that it could not add. Without it, the note asks the person to open a session. */
export function SharedNote({ isBusy = false, onAdd }: { isBusy?: boolean; onAdd?(shared: Shared): Promise<File[]> }) {
  const it = shared.value;
  if (!it) return null;
  const preview = [it.text.slice(0, 200), ...it.files.map(({ name }) => name)].filter(Boolean).join(" · ");
  return (
    <div class="banner shared" role="status">
      <p>
        <strong>{it.isTooLarge ? t.shared.notKept : onAdd ? t.shared.title : t.shared.pickSession}</strong>
        {it.isTooLarge ? t.shared.limits : <span class="line">{preview}</span>}
      </p>
      {onAdd && !it.isTooLarge && (
        <Button class="small" disabled={isBusy} onClick={() => onAdd(it).then(keepOnly)}>{t.shared.add}</Button>
      )}
      <IconButton icon={X} label={t.discard} onClick={discard} />
    </div>
  );
}
