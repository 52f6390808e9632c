// The app opens with a screenful, and draws the rest while it waits for the network.
import { signal } from "@preact/signals";

/** More rows than a phone shows at once. */
export const SCREENFUL = 12;

export const hasPainted = signal(false);

/** Resolves once what has been drawn so far is on the screen. */
export function afterPaint(): Promise<void> {
  return new Promise((resolve) => {
    // A hidden page gets no frames.
    if (document.hidden) resolve();
    else requestAnimationFrame(() => setTimeout(resolve));
  });
}
