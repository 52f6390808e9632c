// The search field of a viewer, which steps through the lines that hold a text.
import { useSignal } from "@preact/signals";
import { ChevronDown, ChevronUp, Search } from "lucide";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { t } from "../../text/text.ts";
import { Icon, IconButton } from "../controls.tsx";

/** `query` is undefined while the field is closed. */
export function useFind(lines: { text: string }[]) {
  const [query, step] = [useSignal<string | undefined>(undefined), useSignal(0)];
  const pattern = useMemo(
    () => query.value ? new RegExp(query.value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi") : undefined,
    [query.value],
  );
  const found = useMemo(
    () => pattern ? lines.flatMap(({ text }, at) => text.search(pattern) < 0 ? [] : at) : [],
    [lines, pattern],
  );
  const position = (step.value % found.length + found.length) % found.length;
  return { query, step, pattern, count: found.length, position, current: found[position] };
}

/** `isPartial` says that more lines are still coming, so the count may grow. */
export function FindBar({ find, isPartial }: { find: ReturnType<typeof useFind>; isPartial: boolean }) {
  const { query, step, count, position } = find;
  const field = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => field.current?.focus(), []);
  const move = (by: number) => step.value = (position || 0) + by;
  return (
    <div class="find">
      <label class="search grow">
        <Icon of={Search} />
        <input
          ref={field}
          type="search"
          aria-label={t.viewer.find}
          autocapitalize="off"
          maxLength={200}
          value={query.value}
          onInput={({ currentTarget }) => [query.value, step.value] = [currentTarget.value, 0]}
          onKeyDown={({ key, shiftKey, isComposing }) => key === "Enter" && !isComposing && move(shiftKey ? -1 : 1)}
        />
        <small role="status">{query.value && `${count && position + 1}/${count}${isPartial ? "…" : ""}`}</small>
      </label>
      <IconButton icon={ChevronUp} label={t.viewer.previous} disabled={!count} isHarmless onClick={() => move(-1)} />
      <IconButton icon={ChevronDown} label={t.viewer.next} disabled={!count} isHarmless onClick={() => move(1)} />
    </div>
  );
}
