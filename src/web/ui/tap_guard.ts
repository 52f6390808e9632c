// Keeps a tap from acting on something that the person did not see. A card can appear, go or move just before a finger
// lands, and the second tap of a double tap lands on whatever the first one brought up. So a control that acts ignores
// taps for a moment after it has appeared, moved, changed its label or been tapped.

/** How long taps are ignored. It is longer than a double tap, and than a person needs to stop a moving finger. */
export const SETTLE_MS = 600;
/** A smaller move leaves the same control under the finger. */
const MOVE_TOLERANCE_PX = 4;

/** Where a control was last seen, what it said, and when either last changed. */
interface ControlState {
  box: DOMRect;
  label: string;
  changedAt: number;
}

const controls = new Map<Element, ControlState>();
/** Where controls have just been removed. A tap there was meant for the removed one, such as a toast, not one below. */
let vacated: { box: DOMRect; at: number }[] = [];
/** While this is unset, only the person's own scrolling can have moved a control, which does not surprise them. */
let hasPageChanged = false;
let isScheduled = false;
let windowSize = "";

/**
 * The `ref` of a control that acts. While it ignores taps, it is `aria-disabled`. `Button` and `IconButton` have it
 * already.
 */
export function guard(control: Element | null): void {
  if (!control) return;
  controls.set(control, { box: new DOMRect(), label: "", changedAt: performance.now() });
  control.setAttribute("aria-disabled", "true");
  notePageChange();
}

/** Call this when the app itself scrolls. Changes to the document are noticed without it. */
export function notePageChange(): void {
  hasPageChanged = true;
  schedule();
}

export function startTapGuard(): void {
  const attributeFilter = ["class", "style", "open", "aria-label", "data-page", "inert"];
  new MutationObserver(notePageChange)
    .observe(document.body, { subtree: true, childList: true, characterData: true, attributeFilter });
  addEventListener("resize", notePageChange);
  for (const type of ["load", "visibilitychange"]) document.addEventListener(type, notePageChange, true);
  // A hidden page gets no animation frames, so it is measured at once. Its controls then count as new when it returns.
  document.addEventListener("visibilitychange", measure);
  addEventListener("scroll", measure, true);
  addEventListener("click", onClick, true);
}

function onClick(event: MouseEvent): void {
  const state = event.composedPath().map((node) => controls.get(node as Element)).find(Boolean);
  if (!state) return;
  measure();
  // This uses the event's own time, since a busy page can handle a tap long after it happened.
  const isRecent = (at: number) => event.timeStamp - at < SETTLE_MS;
  const { clientX: x, clientY: y } = event;
  const wasCovered = vacated.some(({ box, at }) =>
    isRecent(at) && x > box.left && x < box.right && y > box.top && y < box.bottom
  );
  if (isRecent(state.changedAt) || wasCovered) {
    event.preventDefault();
    event.stopPropagation();
  } else {
    state.changedAt = performance.now();
    measure();
  }
}

/**
 * Measures in the next frame, after auto-scroll has moved the transcript. Resize observers are called in the order of
 * their creation, so a new one runs after that of auto-scroll.
 */
function schedule(): void {
  if (isScheduled) return;
  isScheduled = true;
  requestAnimationFrame(() =>
    new ResizeObserver((_, observer) => {
      observer.disconnect();
      isScheduled = false;
      measure();
    }).observe(document.documentElement)
  );
}

function measure(): void {
  const now = performance.now();
  // A tap can land on the resized page before the `resize` event comes, since that waits for the next frame.
  const size = `${innerWidth}x${innerHeight}`;
  hasPageChanged ||= size !== windowSize;
  windowSize = size;
  const sheet = document.getElementsByTagName("dialog")[0];
  vacated = vacated.filter(({ at }) => now - at < 2 * SETTLE_MS);
  for (const [control, state] of controls) {
    if (!control.isConnected) {
      controls.delete(control);
      vacated.push({ box: state.box, at: now });
      continue;
    }
    const box = visibleBoxOf(control);
    const isHidden = document.hidden || control.closest("[inert]") || (sheet && !sheet.contains(control));
    const label = isHidden ? "" : `${control.getAttribute("aria-label")} ${control.textContent}`;
    if (label !== state.label || (hasPageChanged && hasMoved(state.box, box))) {
      Object.assign(state, { box, label, changedAt: now });
    } else if (!hasPageChanged) state.box = box;
    const isSettling = now - state.changedAt < SETTLE_MS;
    if (isSettling) schedule();
    if (isSettling) control.setAttribute("aria-disabled", "true");
    else control.removeAttribute("aria-disabled");
  }
  hasPageChanged = false;
}

/**
 * The part of a control that its scrolling view shows. Closing the keyboard can uncover a control without moving it,
 * and this makes that count as a change.
 */
function visibleBoxOf(control: Element): DOMRect {
  const box = control.getBoundingClientRect();
  const view = control.closest(".scroll")?.getBoundingClientRect() ?? box;
  const clamp = (y: number) => Math.min(Math.max(y, view.top), view.bottom);
  return new DOMRect(box.x, clamp(box.top), box.width, clamp(box.bottom) - clamp(box.top));
}

function hasMoved(from: DOMRect, to: DOMRect): boolean {
  return (["top", "right", "bottom", "left"] as const).some((side) =>
    Math.abs(from[side] - to[side]) > MOVE_TOLERANCE_PX
  );
}
