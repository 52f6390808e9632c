// Hooks for a part of a transcript that fetches its content when it is scrolled into view, and then grows.
import type { RefObject } from "preact";
import { useEffect, useState } from "preact/hooks";

export function useHasBeenInView(element: RefObject<Element | null>): boolean {
  const [hasBeen, setHasBeen] = useState(false);
  useEffect(() => {
    if (hasBeen) return;
    const observer = new IntersectionObserver((entries) => entries.at(-1)?.isIntersecting && setHasBeen(true));
    observer.observe(element.current as Element);
    return () => observer.disconnect();
  }, [hasBeen]);
  return hasBeen;
}

/**
 * An element that grows at the top of the view pushes down what the person is reading. Most browsers scroll to make up
 * for that. This does it for Safari.
 */
export function useScrollAnchor(element: RefObject<Element | null>): void {
  useEffect(() => {
    const [own, scroller] = [element.current, element.current?.closest(".scroll")];
    if (!own || !scroller || CSS.supports("overflow-anchor", "auto")) return;
    let known = own.getBoundingClientRect().height;
    const observer = new ResizeObserver(() => {
      const { top, height } = own.getBoundingClientRect();
      if (height > 0 && known > 0 && top < scroller.getBoundingClientRect().top) scroller.scrollBy(0, height - known);
      known = height;
    });
    observer.observe(own);
    return () => observer.disconnect();
  }, []);
}
