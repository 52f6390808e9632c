// Keeps a scrolling view at its end while its content grows, until the person scrolls up.
import { useSignal } from "@preact/signals";
import type { RefObject } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { notePageChange } from "./tap_guard.ts";

/** Scrolling down to within this many pixels of the end turns auto-scroll on again. */
const NEAR_END = 48;

export function useAutoScroll(scroller: RefObject<HTMLElement | null>, content: RefObject<HTMLElement | null>) {
  const isAtEnd = useSignal(true);
  const last = useRef({ scrollTop: 0, maxTop: 0 });
  function position() {
    const { scrollTop = 0, scrollHeight = 0, clientHeight = 0 } = scroller.current ?? {};
    return { scrollTop, maxTop: scrollHeight - clientHeight };
  }

  function toEnd() {
    isAtEnd.value = true;
    scroller.current?.scrollTo(0, scroller.current.scrollHeight);
    last.current = position();
    notePageChange();
  }

  function onScroll() {
    const [before, now] = [last.current, last.current = position()];
    const [rise, gap] = [before.scrollTop - now.scrollTop, now.maxTop - now.scrollTop];
    // The browser also scrolls up by itself, when the content shrinks. So a small move up counts as the person's only
    // if the scrollable height has not changed.
    const isByPerson = now.maxTop === before.maxTop ? rise > 0 : rise > innerHeight / 2;
    if (isByPerson && gap > 1) isAtEnd.value = false;
    else if (gap < NEAR_END && (rise <= 0 || gap <= 1)) isAtEnd.value = true;
  }

  useEffect(() => {
    let known: Element[] = [];
    const observer = new ResizeObserver(() => {
      const cards = [...content.current?.querySelectorAll(".card") ?? []];
      const [card] = cards.length !== known.length || cards[0] !== known[0] ? cards : [];
      known = cards;
      if (!isAtEnd.peek()) return;
      toEnd();
      // A command is read from its start, so a card that has just come is shown from its top.
      if (!card || card.getBoundingClientRect().top >= Number(scroller.current?.getBoundingClientRect().top)) return;
      isAtEnd.value = false;
      card.scrollIntoView();
    });
    for (const { current } of [scroller, content]) observer.observe(current as HTMLElement);
    return () => observer.disconnect();
  }, []);
  return { isAtEnd, toEnd, onScroll };
}
