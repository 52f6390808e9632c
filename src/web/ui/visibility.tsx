// Tells a part of a transcript whether it is near the view, so that it fetches or colours its content only then.
import { type ComponentChildren, createContext, type RefObject } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";

type ElementRef = RefObject<Element | null>;

const IsGroupNear = createContext(true);

/** Whether the element is within `margin` of what its scrolling view shows. The default is one screen. */
export function useIsNear(element: ElementRef, margin = "100%"): boolean {
  const [isNear, setNear] = useState(false);
  const isGroupNear = useContext(IsGroupNear);
  useEffect(() => {
    if (!isGroupNear) return setNear(false);
    const own = element.current as Element;
    const options = { root: own.closest(".scroll"), rootMargin: `${margin} 0px` };
    const observer = new IntersectionObserver((entries) => setNear(Boolean(entries.at(-1)?.isIntersecting)), options);
    observer.observe(own);
    return () => observer.disconnect();
  }, [isGroupNear]);
  return isNear;
}

export function useHasBeenInView(element: ElementRef): boolean {
  const [hasBeen, isInView] = [useRef(false), useIsNear(element, "0px")];
  return hasBeen.current ||= isInView;
}

/** Each observed element costs time in every frame. So those inside `element` are observed only while it is near. */
export function NearGroup({ element, children }: { element: ElementRef; children: ComponentChildren }) {
  return <IsGroupNear.Provider value={useIsNear(element)}>{children}</IsGroupNear.Provider>;
}

/**
 * An element that grows at the top of the view pushes down what the person is reading. Most browsers scroll to make up
 * for that. This does it for Safari.
 */
export function useScrollAnchor(element: ElementRef): void {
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
