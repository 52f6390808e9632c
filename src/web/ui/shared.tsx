// Shows what another app has shared with this one. Any web page can make a browser post such a share, so it goes into a
// message only on a tap, after the person has seen it.
import { signal } from "@preact/signals";
import { del, get } from "idb-keyval";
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

/** Without `onAdd`, it asks the person to open a session. */
export function SharedNote({ isBusy = false, onAdd }: { isBusy?: boolean; onAdd?(shared: Shared): Promise<void> }) {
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
        <Button class="small" disabled={isBusy} onClick={() => onAdd(it).then(discard)}>{t.shared.add}</Button>
      )}
      <IconButton icon={X} label={t.discard} onClick={discard} />
    </div>
  );
}
