// Review from the phone: a tap on a line opens a comment on it, and all the comments go to the agent as one prompt.
import { MessageSquare, Trash2 } from "lucide";
import { useEffect, useRef } from "preact/hooks";
import type { DiffLine } from "../../../protocol/diffs.ts";
import { MAX_PROMPT_LENGTH } from "../../../protocol/constants.ts";
import { languageOf } from "../../state/highlight.ts";
import { type Anchor, anchorOf, reviewPrompt } from "../../state/review.ts";
import { closeSheet, go, openSheet, route, sessionHash } from "../../state/route.ts";
import type { Range } from "../../state/spans.ts";
import { t } from "../../text/text.ts";
import { useComputer } from "../computer_context.ts";
import { Button, Icon, IconButton } from "../controls.tsx";
import { ErrorMessage } from "../errors.tsx";
import { useAction, useAutoHeight } from "../hooks.ts";
import { EscapedText } from "../inline_text.tsx";
import { Sheet } from "../sheet.tsx";
import { SETTLE_MS } from "../tap_guard.ts";
import { CodeLines } from "../viewer/code_lines.tsx";
import type { Marks } from "../viewer/viewer.tsx";
import { useProject } from "./project.ts";

export function CommentableLines({ path, ...props }: { path: string; lines: DiffLine[]; range: Range } & Marks) {
  const { review, editing } = useProject();
  const shownAt = useRef(performance.now());
  const hasComments = review.comments.value.some((comment) => comment.path === path);
  function edit(line: DiffLine) {
    // The second tap of a double tap on a file's name lands on one of its lines.
    if (performance.now() - shownAt.current < SETTLE_MS) return;
    editing.value = anchorOf(path, line);
    openSheet("comment");
  }
  function commentOn(line: DiffLine) {
    const anchor = hasComments && anchorOf(path, line);
    const text = anchor && review.textAt(anchor);
    return text && <button type="button" class="comment" onClick={() => edit(line)}>{text}</button>;
  }
  return <CodeLines {...props} language={languageOf(path)} onTap={edit} below={commentOn} />;
}

export function CommentHint() {
  return <p class="note hint">{t.review.hint}</p>;
}

/** The button at the foot of a screen that leads to all the comments, and the sheets for one comment and for all. */
export function ReviewBar() {
  const { review, editing } = useProject();
  const count = review.comments.value.filter(({ text }) => text.trim()).length;
  const { sheet } = route.value;
  return (
    <>
      {count > 0 && (
        <footer class="review-bar">
          <Button class="primary wide" isHarmless onClick={() => openSheet("review")}>
            <Icon of={MessageSquare} />
            {t.review.open(count)}
          </Button>
        </footer>
      )}
      {sheet === "comment" && editing.value && (
        <Sheet title={t.review.comment}>
          <CommentEditor anchor={editing.value} takesFocus onDelete={closeSheet} />
          <Button class="primary wide" onClick={closeSheet}>{t.review.done}</Button>
        </Sheet>
      )}
      {sheet === "review" && <ReviewSheet />}
    </>
  );
}

function ReviewSheet() {
  const computer = useComputer();
  const { sessionId, conversation, review } = useProject();
  const { isBusy, error, run } = useAction();
  // A comment that is emptied to be written anew must keep its box.
  const anchors = useRef<Anchor[]>(review.comments.peek());
  const comments = review.comments.value.filter(({ text }) => text.trim());
  const isRunning = computer.sessionOf(sessionId)?.status === "running";

  async function send() {
    const text = reviewPrompt(comments, t.review.prompt);
    if (text.length > MAX_PROMPT_LENGTH) throw new Error(t.promptTooLong);
    const afterSeq = conversation.rows.peek()?.at(-1)?.seq ?? -1;
    await computer.outgoing.add({ sessionId, text, files: [], mode: isRunning ? "queue" : undefined, afterSeq });
    for (const comment of review.comments.peek()) review.set(comment, "");
    go(sessionHash(sessionId));
  }

  function onDelete(anchor: Anchor) {
    anchors.current = anchors.current.filter((other) => other !== anchor);
    if (anchors.current.length === 0) closeSheet();
  }

  const canSend = computer.isOnline.value && conversation.hasTail.value && comments.length > 0 && !isBusy;
  return (
    <Sheet title={t.review.count(comments.length)}>
      {anchors.current.map((anchor) => (
        <CommentEditor
          key={JSON.stringify(anchor)}
          anchor={anchor}
          onDelete={() => onDelete(anchor)}
        />
      ))}
      <ErrorMessage error={error} />
      {!computer.isOnline.value && <p class="note">{t.review.offline}</p>}
      <Button class="primary wide pinned" disabled={!canSend} onClick={() => run(send)}>
        {isRunning ? t.queue.send : t.review.send}
      </Button>
    </Sheet>
  );
}

function CommentEditor({ anchor, takesFocus, onDelete }: { anchor: Anchor; takesFocus?: boolean; onDelete(): void }) {
  const { review } = useProject();
  const text = review.textAt(anchor) ?? "";
  const box = useAutoHeight(text);
  useEffect(() => void (takesFocus && box.current?.focus()), []);
  const place = `${anchor.path}:${anchor.line}`;
  return (
    <div class="comment-editor">
      <div class="inline">
        <small class="grow">
          <EscapedText text={place} />
        </small>
        <IconButton icon={Trash2} label={t.review.delete} onClick={() => (review.set(anchor, ""), onDelete())} />
      </div>
      <pre class={anchor.isRemoved ? "removed" : ""}>{anchor.quote.trim()}</pre>
      <textarea
        ref={box}
        class="field"
        rows={2}
        aria-label={`${t.review.comment} ${place}`}
        placeholder={t.review.placeholder}
        value={text}
        onInput={({ currentTarget }) => review.set(anchor, currentTarget.value)}
      />
    </div>
  );
}
