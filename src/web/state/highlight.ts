// Syntax colour for code. The work is done by a worker (lazy/highlight.ts), which is fetched on first use. Colour is
// only a help, so on any failure the code simply stays plain.
import { SerialQueue } from "../../runtime/serial_queue.ts";
import { scriptUrl } from "./lazy_scripts.ts";
import type { HighlightRequest, Span } from "./spans.ts";

const MAX_CODE_LENGTH = 200_000;
/** A worker that takes longer is stuck on a regular expression, and is replaced. */
const TIMEOUT_MS = 3000;
const LOAD_TIMEOUT_MS = 30_000;

/** File extensions and names that the highlighter does not know as the name of a language. */
const LANGUAGES = new Map(Object.entries({ vue: "xml", svelte: "xml", htm: "xml", jsonl: "json", env: "ini" }));

const queue = new SerialQueue();
let worker: Worker | undefined;

/** The spans of each line of `code`. Undefined if it cannot be coloured, or if `isWanted` says no when its turn comes. */
export function highlight(code: string, language: string, isWanted = () => true): Promise<Span[][] | undefined> {
  if (!language || code.length > MAX_CODE_LENGTH) return Promise.resolve(undefined);
  return queue.run(async () => {
    if (!isWanted()) return undefined;
    try {
      // A new worker's first message says that it has loaded, which can take long on a slow link.
      if (!worker) await nextMessage(worker = new Worker(scriptUrl("highlight"), { type: "module" }), LOAD_TIMEOUT_MS);
      worker.postMessage({ code, language } satisfies HighlightRequest);
      return await nextMessage(worker, TIMEOUT_MS) as Span[][] | null ?? undefined;
    } catch {
      worker?.terminate();
      return worker = undefined;
    }
  });
}

/** What to give {@link highlight} for a file: its extension, or its name if it has none, as with `Makefile`. */
export function languageOf(path: string): string {
  const extension = path.split(/[./\\]/).at(-1)?.toLowerCase() ?? "";
  return LANGUAGES.get(extension) ?? extension;
}

function nextMessage(from: Worker, timeoutMs: number): Promise<unknown> {
  return new Promise((resolve, reject) => {
    from.onmessage = ({ data }) => resolve(data);
    from.onerror = (event) => (event.preventDefault(), reject(event));
    setTimeout(reject, timeoutMs);
  });
}
