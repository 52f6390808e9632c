// Rows change places as sessions start and finish, so a finger on its way to one can land on another. This ignores a
// tap on a row that has just moved. The tap guard would not do: it also blocks a control whose text changes, as that of
// a working session does all the time, and every row just after Back.
import { useLayoutEffect, useRef } from "preact/hooks";
import { SETTLE_MS } from "../tap_guard.ts";

/**
 * The props of an element whose rows have a `data-id`. `chosen` is what the person has asked the list to show. A move
 * that comes with a change of it is no surprise.
 */
export function useMovedRows(chosen: string) {
  const [ref, last] = [useRef<HTMLDivElement>(null), useRef({ chosen, movedAt: new Map<unknown, number>() }).current];
  const tops = () => {
    const rows = ref.current?.offsetParent ? [...ref.current.querySelectorAll<HTMLElement>("[data-id]")] : [];
    return new Map(rows.map((row) => [row.dataset.id, row.getBoundingClientRect().top]));
  };
  const before = tops();
  useLayoutEffect(() => {
    const now = performance.now();
    for (const [id, at] of last.movedAt) if (now - at > 2 * SETTLE_MS) last.movedAt.delete(id);
    for (const [id, top] of before.size > 0 && chosen === last.chosen ? tops() : []) {
      if (Math.abs(top - (before.get(id) ?? Infinity)) >= 1) last.movedAt.set(id, now);
    }
    last.chosen = chosen;
  });
  function onClickCapture(event: MouseEvent) {
    const id = (event.target as Element).closest<HTMLElement>("[data-id]")?.dataset.id;
    if (event.timeStamp - (last.movedAt.get(id) ?? -Infinity) >= SETTLE_MS) return;
    event.preventDefault();
    event.stopPropagation();
  }
  return { ref, onClickCapture };
}
