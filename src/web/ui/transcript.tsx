// The scrolling part of a session's screen: its rows, the prompts that are being sent, and its cards. The view stays at
// the end until the person scrolls up.
import { useComputed } from "@preact/signals";
import { ArrowDown } from "lucide";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { Message, Retry } from "../../protocol/objects.ts";
import type { Conversation } from "../state/conversation.ts";
import { rowOf } from "../state/outgoing_prompts.ts";
import { withResources } from "../state/resources.ts";
import { t } from "../text/text.ts";
import { useAutoScroll } from "./auto_scroll.ts";
import { AskCard } from "./cards.tsx";
import { Chunks } from "./chunks.tsx";
import { useComputer } from "./computer_context.ts";
import { Button, IconButton, Spinner } from "./controls.tsx";
import { ErrorMessage, LacksScope } from "./errors.tsx";
import { hasPainted, SCREENFUL } from "./first_paint.ts";
import { useAction } from "./hooks.ts";
import { Compacting } from "./operation.tsx";
import { OutgoingRow } from "./outgoing.tsx";
import { Retrying } from "./retrying.tsx";
import { useRowJump } from "./row_jump.ts";
import { guard } from "./tap_guard.ts";

/** Older rows are loaded when the view is within this many pixels of the top. */
const NEAR_START = 800;

interface Props {
  conversation: Conversation;
  isWorking: boolean;
  isCompacting: boolean;
  retry: Retry | undefined;
}

export function Transcript({ conversation, isWorking, isCompacting, retry }: Props) {
  const computer = useComputer();
  const { sessionId, hasMore: { value: hasMore }, hasTail: { value: hasTail } } = conversation;
  const rows = hasTail || hasPainted.value ? conversation.rows.value : lastScreenful(conversation.rows.value);
  const [scroller, content] = [useRef<HTMLDivElement>(null), useRef<HTMLDivElement>(null)];
  const [autoScroll, paging] = [useAutoScroll(scroller, content), useAction()];
  const { isAtEnd, toEnd } = autoScroll;
  const isJumping = useRowJump(conversation, content, isAtEnd);
  const loadOlder = () => paging.run(() => conversation.loadOlder());
  // The streaming reply is drawn among the other rows, so that its element stays when it becomes final. Only its `seq`
  // is subscribed to here, so that a token redraws that `Row` alone.
  const streamingSeq = useComputed(() => conversation.streamingReply.value?.seq).value;
  const streaming = useMemo(() => conversation.streamingReply.peek(), [streamingSeq]);
  // A stored copy has no queue, and so cannot tell what has become of a queued prompt.
  const outgoing = computer.outgoing.all.value.filter((prompt) =>
    prompt.sessionId === sessionId && prompt.status !== "removed" && (hasTail || prompt.status !== "queued")
  );
  const cards = computer.cards.value.filter((card) => card.sessionId === sessionId);

  function onScroll() {
    autoScroll.onScroll();
    if (Number(scroller.current?.scrollTop) < NEAR_START && conversation.hasMore.peek() && !isAtEnd.peek()) loadOlder();
  }

  useLayoutEffect(() => {
    if (outgoing.at(-1)?.status === "pending") isAtEnd.value = true;
  }, [outgoing.length]);

  // Safari has no scroll anchoring. When older rows are added above, this scrolls the former first row back in place.
  const firstSeq = useRef(rows?.[0]?.seq);
  const anchor = firstSeq.current !== rows?.[0]?.seq ? content.current?.querySelector(".row") : undefined;
  const anchorTop = anchor?.getBoundingClientRect().top ?? 0;
  useLayoutEffect(() => {
    firstSeq.current = rows?.[0]?.seq;
    if (anchor?.isConnected) scroller.current?.scrollBy(0, anchor.getBoundingClientRect().top - anchorTop);
  });

  const session = computer.sessionOf(sessionId);
  const error = conversation.error.value;
  const accepted = outgoing.filter(({ status }) => status === "accepted")
    .map((prompt) => rowOf(prompt, rows ?? [])).at(-1);
  return (
    <div class="transcript">
      <div ref={scroller} class="scroll" role="region" aria-label={t.conversation} tabIndex={0} onScroll={onScroll}>
        <div
          ref={content}
          class="column"
          // Unfolding a row turns auto-scroll off, so that the row stays under the finger.
          onClick={({ target }) =>
            (target as Element).closest("summary") && (isAtEnd.value = false, requestAnimationFrame(onScroll))}
        >
          {hasMore && (
            <Button class="plain wide" disabled={!hasTail} isHarmless onClick={loadOlder}>
              {paging.isBusy ? <Spinner /> : t.older}
            </Button>
          )}
          {!rows && !error && (
            <div class="empty">
              {computer.isHostUnreachable.value ? <p>{t.copies.none}</p> : <Spinner />}
            </div>
          )}
          {rows?.length === 0 && outgoing.length === 0 && <EmptySession sessionId={sessionId} />}
          {rows && (
            <Chunks
              rows={withResources(streaming ? [...rows, streaming] : rows, conversation.resources.rows.value)}
              sessionId={sessionId}
              accepted={accepted}
            />
          )}
          <Compacting isRunning={isCompacting} lastRow={rows?.at(-1)} />
          {isWorking && !streaming && (
            <p class="working" aria-hidden>
              <i />
              <i />
              <i />
            </p>
          )}
          {retry && <Retrying retry={retry} />}
          {rows &&
            outgoing.map((prompt) => (
              <OutgoingRow key={prompt.clientSendId} prompt={prompt} conversation={conversation} />
            ))}
          {Boolean(error) && (
            <div class="empty">
              {computer.lacks("sessions.read") ? <LacksScope scope="sessions.read" /> : <ErrorMessage error={error} />}
              <Button
                class="small"
                isHarmless
                onClick={() => conversation.open({ resumed: false })}
              >
                {t.retry}
              </Button>
            </div>
          )}
          <div aria-live="polite">
            {cards.map((card) => <AskCard key={card.requestId} card={card} />)}
            {(session?.pendingApproval || session?.pendingQuestion) && computer.lacks("interactions.respond") && (
              <LacksScope scope="interactions.respond" />
            )}
          </div>
        </div>
      </div>
      {isJumping && <p class="connecting" role="status">{t.loading}</p>}
      {!isAtEnd.value && <IconButton icon={ArrowDown} class="to-end" label={t.latest} onClick={toEnd} />}
      <Announcer row={rows?.at(-1)} isReady={hasTail} />
    </div>
  );
}

/** It does not start inside a run of tool calls, which would then stay cut in two. */
function lastScreenful(rows: Message[] | undefined): Message[] | undefined {
  const start = rows?.findLastIndex(({ tool }, at) => !tool && at <= rows.length - SCREENFUL) ?? 0;
  return rows?.slice(Math.max(0, start));
}

/** A screen reader hears each reply once, when it is whole, and nothing of what was there before. */
function Announcer({ row, isReady }: { row: Message | undefined; isReady: boolean }) {
  const since = useRef<number | undefined>(undefined);
  if (isReady) since.current ??= row?.seq ?? -1;
  const isNew = row && row.seq > Number(since.current) && (row.role === "assistant" || row.role === "error");
  return <p class="unseen" aria-live="polite">{isNew && row.text?.slice(0, 1000)}</p>;
}

function EmptySession({ sessionId }: { sessionId: string }) {
  const { drafts, identity: { examples } } = useComputer();
  return (
    <div class="empty">
      <p>{examples.length > 0 ? t.examples : t.startHint}</p>
      {examples.map((text) => (
        <button
          key={text}
          type="button"
          ref={guard}
          class="example"
          onClick={() => drafts.of(sessionId).setText(text)}
        >
          {text}
        </button>
      ))}
    </div>
  );
}
