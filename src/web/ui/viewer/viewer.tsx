// Shows a long output, diff or file: its lines, fetched as the person scrolls, under buttons to find, wrap and copy.
import { useSignal } from "@preact/signals";
import { Check, ChevronsDown, Copy, Search, WrapText } from "lucide";
import type { ComponentChildren } from "preact";
import { useEffect, useMemo } from "preact/hooks";
import { type LineSource, PagedLines } from "../../state/paged_lines.ts";
import type { Range } from "../../state/spans.ts";
import { readLocal, writeLocal } from "../../state/storage.ts";
import { locale, t } from "../../text/text.ts";
import { useComputer } from "../computer_context.ts";
import { Button, IconButton, Spinner } from "../controls.tsx";
import { ErrorMessage, ReadError } from "../errors.tsx";
import { useAction } from "../hooks.ts";
import { FindBar, useFind } from "./find.tsx";
import { LineList } from "./line_list.tsx";

/** Lines are fetched this far ahead of the view. */
const READ_AHEAD_LINES = 600;
const COPIED_MS = 1500;

/** What a search, or a link to a line, marks in the lines. */
export interface Marks {
  pattern?: RegExp | undefined;
  /** The index of the line that was jumped to. */
  current?: number | undefined;
}

type Page = { nextOffset?: number | undefined; version?: string };

/** The lines of `source`. They go on loading when the connection is back, and load anew when `refreshKey` changes. */
export function usePagedLines<P extends Page, Line extends { text: string }>(
  source: LineSource<P, Line>,
  refreshKey?: unknown,
): PagedLines<P, Line> {
  const isOnline = useComputer().isOnline.value;
  const paged = useMemo(() => new PagedLines(source), []);
  useEffect(() => void paged.reload(), [refreshKey]);
  useEffect(() => void (isOnline && paged.want()), [isOnline]);
  useEffect(() => () => paged.stop(), []);
  return paged;
}

interface Props<Line extends { text: string }> {
  label: string;
  paged: PagedLines<Page, Line>;
  draw(props: { lines: Line[]; range: Range } & Marks): ComponentChildren;
  /** The text to copy. Without it there is no Copy button. */
  textOf?: (lines: Line[]) => string;
  /** The index of the line to show first. */
  startAt?: number | undefined;
  /** More controls for the toolbar, at its start. */
  tools?: ComponentChildren;
  /** Shown above the first line. */
  before?: ComponentChildren;
  /** Shown under the last line, once all have come. */
  after?: ComponentChildren;
}

export function Viewer<Line extends { text: string }>(props: Props<Line>) {
  const { label, paged, paged: { lines, hasMore }, draw, textOf, startAt, tools, before, after } = props;
  const find = useFind(lines);
  const isFinding = find.query.value !== undefined;
  const isWrapped = useSignal(readLocal("wrap") !== "off");
  const target = useSignal(startAt === undefined ? undefined : { at: startAt });
  const ending = useAction();
  useEffect(() => void (startAt && paged.want(startAt + READ_AHEAD_LINES)), []);
  useEffect(() => void (find.current !== undefined && (target.value = { at: find.current })), [find.current]);
  useEffect(() => void (find.pattern && paged.want(Infinity)), [find.pattern]);

  function toggleWrap() {
    isWrapped.value = !isWrapped.value;
    writeLocal("wrap", isWrapped.value ? undefined : "off");
  }

  async function toEnd() {
    await paged.want(Infinity);
    target.value = { at: paged.lines.length - 1 };
  }

  const error = paged.error.value;
  const marks = { pattern: find.pattern, current: find.pattern ? find.current : startAt };
  return (
    <>
      <div class="toolbar">
        <div class="inline grow">{tools}</div>
        <IconButton
          icon={Search}
          label={t.viewer.find}
          isPressed={isFinding}
          isHarmless
          onClick={() => find.query.value = isFinding ? undefined : ""}
        />
        <IconButton icon={WrapText} label={t.viewer.wrap} isPressed={isWrapped.value} isHarmless onClick={toggleWrap} />
        {textOf && <CopyButton read={() => allOf(paged).then(textOf)} />}
        {ending.isBusy
          ? (
            <span class="round">
              <Spinner />
            </span>
          )
          : <IconButton icon={ChevronsDown} label={t.viewer.toEnd} isHarmless onClick={() => ending.run(toEnd)} />}
      </div>
      {isFinding && <FindBar find={find} isPartial={hasMore} />}
      {Boolean(error) && <ReadError error={error} onRetry={() => paged.want()} />}
      {paged.isMixed && (
        <p class="note warning">
          {t.viewer.mixed}
          <Button class="small" isHarmless onClick={() => paged.reload()}>{t.reload}</Button>
        </p>
      )}
      <LineList
        label={label}
        count={lines.length}
        isWrapped={isWrapped.value}
        draw={(range) => draw({ lines, range, ...marks })}
        target={target.value}
        onReach={(end) => error || paged.want(end + READ_AHEAD_LINES)}
        before={before}
        after={
          <div class="after-lines">
            {hasMore && !error && <Spinner />}
            {paged.isOverLimit && <p class="note warning">{t.viewer.limit(lines.length.toLocaleString(locale))}</p>}
            {!hasMore && after}
          </div>
        }
      />
    </>
  );
}

/** Fails rather than give a part for the whole. */
async function allOf<Line extends { text: string }>(paged: PagedLines<Page, Line>): Promise<Line[]> {
  await paged.want(Infinity);
  if (paged.hasMore) throw paged.error.peek();
  return paged.lines;
}

function CopyButton({ read }: { read(): Promise<string> }) {
  const [{ isBusy, error, run }, isCopied] = [useAction(), useSignal(false)];
  async function copy() {
    // Safari allows a write only during the tap, so the clipboard is given a promise of the text.
    const blob = read().then((text) => new Blob([text], { type: "text/plain" }));
    await navigator.clipboard.write([new ClipboardItem({ "text/plain": blob })]);
    isCopied.value = true;
    setTimeout(() => isCopied.value = false, COPIED_MS);
  }
  const [icon, label] = isCopied.value ? [Check, t.copied] : [Copy, t.copy];
  return (
    <>
      {isBusy
        ? (
          <span class="round">
            <Spinner />
          </span>
        )
        : <IconButton icon={icon} label={label} isHarmless onClick={() => run(copy)} />}
      <ErrorMessage error={error && t.viewer.notCopied} />
    </>
  );
}
