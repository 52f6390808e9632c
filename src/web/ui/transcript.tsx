// A session's rows, prompts in doubt and cards, in a view that follows the end until the person scrolls away.
import { useComputed } from "@preact/signals";
import { ArrowDown } from "lucide";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { Message, Retry } from "../../protocol/objects.ts";
import type { Conversation } from "../state/conversation.ts";
import { draftOf } from "../state/drafts.ts";
import { rowOf } from "../state/outgoing_prompts.ts";
import { t } from "../text/text.ts";
import { useFollowing } from "./auto_scroll.ts";
import { AskCard } from "./cards.tsx";
import { Chunks } from "./chunks.tsx";
import { useComputer } from "./computer_context.ts";
import { Button, IconButton, Spinner } from "./controls.tsx";
import { Fault, LacksScope } from "./errors.tsx";
import { useAction } from "./hooks.ts";
import { Outgoing } from "./outgoing.tsx";
import { Retrying } from "./retrying.tsx";
import { guard } from "./tap_guard.ts";

/** In pixels. */
const NEAR_START = 800;

interface Props {
  conversation: Conversation;
  isWorking: boolean;
  retry: Retry | undefined;
}

export function Transcript({ conversation, isWorking, retry }: Props) {
  const computer = useComputer();
  const { sessionId, rows: { value: rows }, hasMore: { value: hasMore } } = conversation;
  const [scroller, content] = [useRef<HTMLDivElement>(null), useRef<HTMLDivElement>(null)];
  const [following, paging] = [useFollowing(scroller, content), useAction()];
  const { isAtEnd, toEnd } = following;
  const loadOlder = () => paging.run(() => conversation.loadOlder());
  // A reply has its row from the start, so that its end redraws nothing. That row alone hears of each token.
  const streamingSeq = useComputed(() => conversation.draft.value?.seq).value;
  const streaming = useMemo(() => conversation.draft.peek(), [streamingSeq]);
  const outgoing = computer.outgoing.all.value.filter((send) =>
    send.sessionId === sessionId && send.status !== "removed"
  );
  const cards = computer.cards.value.filter((card) => card.sessionId === sessionId);

  function onScroll() {
    following.onScroll();
    if (Number(scroller.current?.scrollTop) < NEAR_START && conversation.hasMore.peek() && !isAtEnd.peek()) loadOlder();
  }

  useLayoutEffect(() => {
    if (outgoing.at(-1)?.status === "pending") isAtEnd.value = true;
  }, [outgoing.length]);

  // Safari has no scroll anchoring, so when rows come in above, the one that was first is put back where it was.
  const firstSeq = useRef(rows?.[0]?.seq);
  const anchor = firstSeq.current !== rows?.[0]?.seq ? content.current?.querySelector(".row") : undefined;
  const anchorTop = anchor?.getBoundingClientRect().top ?? 0;
  useLayoutEffect(() => {
    firstSeq.current = rows?.[0]?.seq;
    if (anchor?.isConnected) scroller.current?.scrollBy(0, anchor.getBoundingClientRect().top - anchorTop);
  });

  const session = computer.sessionOf(sessionId);
  const error = conversation.error.value;
  const accepted = outgoing.filter(({ status }) => status === "accepted").map((send) => rowOf(send, rows ?? [])).at(-1);
  return (
    <div class="transcript">
      <div ref={scroller} class="scroll" role="region" aria-label={t.conversation} tabIndex={0} onScroll={onScroll}>
        <div
          ref={content}
          class="column"
          // What is unfolded should stay under the finger.
          onClick={({ target }) =>
            (target as Element).closest("summary") && (isAtEnd.value = false, requestAnimationFrame(onScroll))}
        >
          {hasMore && (
            <Button class="plain wide" isHarmless onClick={loadOlder}>{paging.isBusy ? <Spinner /> : t.older}</Button>
          )}
          {!rows && !error && (
            <div class="empty">
              <Spinner />
            </div>
          )}
          {rows?.length === 0 && outgoing.length === 0 && <Start sessionId={sessionId} />}
          {rows && <Chunks rows={streaming ? [...rows, streaming] : rows} sessionId={sessionId} accepted={accepted} />}
          {isWorking && !streaming && (
            <p class="working" aria-hidden>
              <i />
              <i />
              <i />
            </p>
          )}
          {retry && <Retrying retry={retry} />}
          {rows && outgoing.map((send) => <Outgoing key={send.clientSendId} send={send} conversation={conversation} />)}
          {Boolean(error) && (
            <div class="empty">
              {computer.lacks("sessions.read") ? <LacksScope scope="sessions.read" /> : <Fault error={error} />}
              <Button class="small" isHarmless onClick={() => conversation.open({ resumed: false })}>{t.retry}</Button>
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
      {!isAtEnd.value && <IconButton icon={ArrowDown} class="to-end" label={t.latest} onClick={toEnd} />}
      <Announcer row={rows?.at(-1)} isReady={Boolean(rows)} />
    </div>
  );
}

/** A screen reader hears each reply once, when it is whole, and nothing of what was there before. */
function Announcer({ row, isReady }: { row: Message | undefined; isReady: boolean }) {
  const since = useRef<number | undefined>(undefined);
  if (isReady) since.current ??= row?.seq ?? -1;
  const isNews = row && row.seq > Number(since.current) && (row.role === "assistant" || row.role === "error");
  return <p class="unseen" aria-live="polite">{isNews && row.text?.slice(0, 1000)}</p>;
}

function Start({ sessionId }: { sessionId: string }) {
  const { examples } = useComputer().identity;
  return (
    <div class="empty">
      <p>{examples.length > 0 ? t.examples : t.startHint}</p>
      {examples.map((text) => (
        <button
          key={text}
          type="button"
          ref={guard}
          class="example"
          onClick={() => draftOf(sessionId).setText(text)}
        >
          {text}
        </button>
      ))}
    </div>
  );
}
