// A tap acts only on what the person saw. A card can come, go or move between the moment at which they decide and the
// moment at which their finger lands, and the second tap of two lands on whatever the first one brought. So a control
// that acts ignores taps for a moment after it has appeared, moved, changed its label or been tapped.

/** Longer than a double tap, and than a person takes to hold back a finger that is on its way. */
export const SETTLE_MS = 600;
/** A smaller move leaves the same control under the finger. */
const SLACK_PX = 4;

/** Where a control was last seen, what it said, and when either last changed. */
interface Sighting {
  box: DOMRect;
  label: string;
  changedAt: number;
}

const controls = new Map<Element, Sighting>();
/** The places that controls have just left. One of them may have covered another control, as a toast does. */
let vacated: { box: DOMRect; at: number }[] = [];
/** While this is unset, only the person's own scrolling can have moved a control, which does not surprise them. */
let hasPageChanged = false;
let isScheduled = false;

/** The `ref` of a control that acts. While it ignores taps, it is `aria-disabled`. */
export function guard(control: Element | null): void {
  if (!control) return;
  controls.set(control, { box: new DOMRect(), label: "", changedAt: performance.now() });
  control.setAttribute("aria-disabled", "true");
  notePageChange();
}

/** Changes to the document are noticed without this. It is for when the app itself scrolls. */
export function notePageChange(): void {
  hasPageChanged = true;
  schedule();
}

export function startTapGuard(): void {
  const attributeFilter = ["class", "style", "open", "aria-label", "data-page"];
  new MutationObserver(notePageChange)
    .observe(document.body, { subtree: true, childList: true, characterData: true, attributeFilter });
  addEventListener("resize", notePageChange);
  for (const type of ["load", "visibilitychange"]) document.addEventListener(type, notePageChange, true);
  // A page that is hidden draws no frames, so this is the only chance to see that it was.
  document.addEventListener("visibilitychange", measure);
  addEventListener("scroll", measure, true);
  addEventListener("click", onClick, true);
}

function onClick(event: MouseEvent): void {
  const sighting = event.composedPath().map((node) => controls.get(node as Element)).find(Boolean);
  if (!sighting) return;
  measure();
  // By the time of the touch itself, since a busy page can hear of it much later.
  const isRecent = (at: number) => event.timeStamp - at < SETTLE_MS;
  const { clientX: x, clientY: y } = event;
  const wasCovered = vacated.some(({ box, at }) =>
    isRecent(at) && x > box.left && x < box.right && y > box.top && y < box.bottom
  );
  if (isRecent(sighting.changedAt) || wasCovered) {
    event.preventDefault();
    event.stopPropagation();
  } else {
    sighting.changedAt = performance.now();
    measure();
  }
}

/** A new observer reports after the older ones, and so after the transcript has scrolled to follow its end. */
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
  const sheet = document.getElementsByTagName("dialog")[0];
  vacated = vacated.filter(({ at }) => now - at < 2 * SETTLE_MS);
  for (const [control, sighting] of controls) {
    if (!control.isConnected) {
      controls.delete(control);
      vacated.push({ box: sighting.box, at: now });
      continue;
    }
    const box = visibleBoxOf(control);
    const isHidden = document.hidden || (sheet && !sheet.contains(control));
    const label = isHidden ? "" : `${control.getAttribute("aria-label")} ${control.textContent}`;
    if (label !== sighting.label || (hasPageChanged && hasMoved(sighting.box, box))) {
      Object.assign(sighting, { box, label, changedAt: now });
    } else if (!hasPageChanged) sighting.box = box;
    const isSettling = now - sighting.changedAt < SETTLE_MS;
    if (isSettling) schedule();
    if (isSettling) control.setAttribute("aria-disabled", "true");
    else control.removeAttribute("aria-disabled");
  }
  hasPageChanged = false;
}

/** The part that its scrolling view shows. That grows when the keyboard closes, although the control has not moved. */
function visibleBoxOf(control: Element): DOMRect {
  const box = control.getBoundingClientRect();
  const view = control.closest(".scroll")?.getBoundingClientRect() ?? box;
  const clamp = (y: number) => Math.min(Math.max(y, view.top), view.bottom);
  return new DOMRect(box.x, clamp(box.top), box.width, clamp(box.bottom) - clamp(box.top));
}

function hasMoved(from: DOMRect, to: DOMRect): boolean {
  return (["top", "right", "bottom", "left"] as const).some((side) => Math.abs(from[side] - to[side]) > SLACK_PX);
}
