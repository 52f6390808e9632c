// A formula in a reply. Its TeX is shown until lazy/math.ts has been fetched, and stays if it cannot be typeset.
import { signal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { backoffMs } from "../../runtime/backoff.ts";
import { SerialQueue } from "../../runtime/serial_queue.ts";
import { loadScript } from "../state/lazy_scripts.ts";

/** A reply can have thousands of formulas. After this long at them, the page gets a turn to handle taps. */
const SLICE_MS = 12;
const RETRY = { firstMs: 1000, maxMs: 30_000 };

const typesetter = signal<typeof import("../lazy/math.ts") | undefined>(undefined);
const queue = new SerialQueue();
/** The time spent on formulas since the page last had a turn. */
let spentMs = 0;
let isLoading = false;
/** How many formulas on the page wait for the script. It is asked for again only while there are some. */
let waiting = 0;

export function Formula({ tex, isDisplay, isClosed }: { tex: string; isDisplay: boolean; isClosed: boolean }) {
  const element = useRef<HTMLSpanElement>(null);
  const script = typesetter.value;
  useLayoutEffect(() => {
    const own = element.current as HTMLElement;
    own.replaceChildren(Object.assign(document.createElement("code"), { textContent: tex }));
    if (!script) {
      waiting++;
      load();
      return () => void waiting--;
    }
    let isWanted = isClosed;
    queue.run(async () => {
      const start = performance.now();
      const math = isWanted && script.typeset(tex, isDisplay);
      if (math) own.replaceChildren(math);
      spentMs += performance.now() - start;
      if (spentMs < SLICE_MS) return;
      spentMs = 0;
      await pause(0);
    });
    return () => void (isWanted = false);
  }, [tex, isDisplay, isClosed, script]);
  return isDisplay
    ? <span ref={element} class="formula display" tabIndex={0} />
    : <span ref={element} class="formula" />;
}

async function load(): Promise<void> {
  if (isLoading) return;
  isLoading = true;
  for (let failures = 0; waiting > 0 && !typesetter.peek(); failures++) {
    typesetter.value = await loadScript("math").catch(() => undefined);
    if (!typesetter.peek()) await pause(backoffMs(failures, RETRY));
  }
  isLoading = false;
}

function pause(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}
