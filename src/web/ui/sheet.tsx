// A sheet is a modal panel that slides up over the screen. Whether it is open is part of the route, so that it closes
// when the page changes.
import { X } from "lucide";
import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { closeSheet } from "../state/route.ts";
import { t } from "../text/text.ts";
import { IconButton } from "./controls.tsx";
import { SETTLE_MS } from "./tap_guard.ts";

export function Sheet({ title, children }: { title: string; children: ComponentChildren }) {
  const [dialog, id, openedAt] = [useRef<HTMLDialogElement>(null), useId(), useRef(performance.now())];
  useLayoutEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    dialog.current?.showModal();
    return () => queueMicrotask(() => opener?.focus());
  }, []);
  function onClick({ target, timeStamp }: MouseEvent) {
    // A tap on the backdrop closes the sheet, but not at once: a double tap on the opening button lands there too.
    if (target === dialog.current && timeStamp - openedAt.current > SETTLE_MS) closeSheet();
  }
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={closeSheet} onClick={onClick}>
      <div class="sheet">
        <header>
          <h2 id={id} tabIndex={-1} autofocus>{title}</h2>
          <IconButton icon={X} label={t.close} onClick={closeSheet} />
        </header>
        <div class="scroll">{children}</div>
      </div>
    </dialog>
  );
}
