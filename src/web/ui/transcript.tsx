import { useComputed, useSignal } from "@preact/signals";
import { ArrowDown } from "lucide";
import { useEffect, useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { Message } from "../../sessions/views.ts";
import type { Conversation } from "../state/conversation.ts";
import { draftOf } from "../state/drafts.ts";
import { rowOf, type Send } from "../state/sends.ts";
import { t } from "../text/text.ts";
import { AskCard } from "./cards.tsx";
import { Chunks } from "./chunks.tsx";
import { Outgoing } from "./outgoing.tsx";
import { Fault, IconButton, Spinner, useAction, useRemote } from "./parts.tsx";

/** In pixels. */
const NEAR_END = 48;
const NEAR_START = 800;

export function Transcript({ conversation, isWorking }: { conversation: Conversation; isWorking: boolean }) {
  const remote = useRemote();
  const { sessionId, rows: { value: rows }, hasMore: { value: hasMore } } = conversation;
  const [scroller, content] = [useRef<HTMLDivElement>(null), useRef<HTMLDivElement>(null)];
  const [isAtEnd, lastTop, paging] = [useSignal(true), useRef(0), useAction()];
  const toEnd = () => scroller.current?.scrollTo(0, scroller.current.scrollHeight);
  const loadOlder = () => paging.run(() => conversation.loadOlder());
  // A reply has its row from the start, so that its end redraws nothing. That row alone hears of each token.
  const streamingSeq = useComputed(() => conversation.draft.value?.seq).value;
  const streaming = useMemo(() => conversation.draft.peek(), [streamingSeq]);
  const sends = remote.sends.all.value.filter((send) => send.sessionId === sessionId);
  const cards = remote.cards.value.filter((card) => card.sessionId === sessionId);

  function onScroll() {
    const { scrollTop, scrollHeight, clientHeight } = scroller.current as HTMLElement;
    // Only going up lets go of the end: growth also moves the end away.
    if (scrollHeight - scrollTop - clientHeight < NEAR_END) isAtEnd.value = true;
    else if (scrollTop < lastTop.current) isAtEnd.value = false;
    lastTop.current = scrollTop;
    if (scrollTop < NEAR_START && conversation.hasMore.peek() && !isAtEnd.peek()) loadOlder();
  }

  useEffect(() => {
    const observer = new ResizeObserver(() => {
      if (!isAtEnd.peek()) return;
      toEnd();
      // A command is read from its start, so the end is not followed past the top of a card.
      const card = content.current?.querySelector(".card");
      if (!card || card.getBoundingClientRect().top >= Number(scroller.current?.getBoundingClientRect().top)) return;
      isAtEnd.value = false;
      card.scrollIntoView();
    });
    for (const { current } of [scroller, content]) observer.observe(current as HTMLElement);
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(() => {
    if (sends.at(-1)?.status === "pending") isAtEnd.value = true;
  }, [sends.length]);

  // Safari has no scroll anchoring, so when rows come in above, the one that was first is put back where it was.
  const firstSeq = useRef(rows?.[0]?.seq);
  const anchor = firstSeq.current !== rows?.[0]?.seq ? content.current?.querySelector(".row") : undefined;
  const anchorTop = anchor?.getBoundingClientRect().top ?? 0;
  useLayoutEffect(() => {
    firstSeq.current = rows?.[0]?.seq;
    if (anchor?.isConnected) scroller.current?.scrollBy(0, anchor.getBoundingClientRect().top - anchorTop);
  });

  // After a long absence, its row is among those that have not been fetched.
  const hasRow = (send: Send) =>
    Boolean(rowOf(send, rows ?? [])) ||
    (send.status === "accepted" && hasMore && send.afterSeq < Number(rows?.[0]?.seq));
  const error = conversation.error.value;
  const accepted = sends.filter(({ status }) => status === "accepted").map((send) => rowOf(send, rows ?? [])).at(-1);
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
            <button type="button" class="button plain wide" onClick={loadOlder}>
              {paging.isBusy ? <Spinner /> : t.older}
            </button>
          )}
          {!rows && !error && (
            <div class="empty">
              <Spinner />
            </div>
          )}
          {rows?.length === 0 && sends.length === 0 && <Start sessionId={sessionId} />}
          {rows && <Chunks rows={streaming ? [...rows, streaming] : rows} sessionId={sessionId} accepted={accepted} />}
          {isWorking && !streaming && (
            <p class="working" aria-hidden>
              <i />
              <i />
              <i />
            </p>
          )}
          {rows &&
            sends.map((send) => <Outgoing key={send.clientSendId} send={send} hasRow={hasRow(send)} />)}
          {Boolean(error) && (
            <div class="empty">
              <Fault error={error} />
              <button type="button" class="button small" onClick={() => conversation.open({ resumed: false })}>
                {t.retry}
              </button>
            </div>
          )}
          <div aria-live="polite">
            {cards.map((card, place) => <AskCard key={card.requestId} card={card} place={place} />)}
          </div>
        </div>
      </div>
      <IconButton icon={ArrowDown} class={isAtEnd.value ? "to-end gone" : "to-end"} label={t.latest} onClick={toEnd} />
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
  const { examples } = useRemote().identity;
  return (
    <div class="empty">
      <p>{examples.length > 0 ? t.examples : t.startHint}</p>
      {examples.map((text) => (
        <button
          key={text}
          type="button"
          class="example"
          onClick={() => draftOf(sessionId).setText(text)}
        >
          {text}
        </button>
      ))}
    </div>
  );
}
