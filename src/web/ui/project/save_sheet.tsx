// Downloads a file of the project, and then offers to save or share it. That takes a second tap, because a browser
// allows sharing only in direct answer to one.
import { useSignal } from "@preact/signals";
import { useEffect, useMemo } from "preact/hooks";
import type { FileInfo } from "../../../protocol/project.ts";
import { sizeOf, t } from "../../text/text.ts";
import { useComputer } from "../computer_context.ts";
import { Button } from "../controls.tsx";
import { ErrorMessage, ReadError } from "../errors.tsx";
import { useAction } from "../hooks.ts";
import { Sheet } from "../sheet.tsx";
import { useProject } from "./project.ts";

/** How long the browser is given to start a save before the file's address is withdrawn. */
const SAVE_MS = 60_000;

/** Until `blob` is there, `progress` shows how far the download is, or why it failed. */
export function useDownload({ path }: { path: string }) {
  const { files } = useProject();
  const isOnline = useComputer().isOnline.value;
  const [blob, error] = [useSignal<Blob | undefined>(undefined), useSignal<unknown>(undefined)];
  const [fraction, tries] = [useSignal(0), useSignal(0)];
  useEffect(() => {
    if (blob.peek()) return;
    const stop = new AbortController();
    [fraction.value, error.value] = [0, undefined];
    files.download(path, { signal: stop.signal, onProgress: (done) => fraction.value = done })
      .then((whole) => blob.value = whole, (cause) => stop.signal.aborted || (error.value = cause));
    return () => stop.abort();
  }, [isOnline, tries.value]);
  const progress = error.value
    ? <ReadError error={error.value} onRetry={() => tries.value++} />
    : <progress class="download" aria-label={t.loading} value={fraction.value} />;
  return { blob: blob.value, progress: !blob.value && progress };
}

export function SaveSheet({ file }: { file: FileInfo & { path: string } }) {
  const { name, bytes = 0 } = file;
  const { blob, progress } = useDownload(file);
  const { error, run } = useAction();
  const shared = useMemo(() => blob && { files: [new File([blob], name, { type: blob.type })] }, [blob]);
  // Closing the system's sheet counts as an error.
  const share = () => navigator.share(shared).catch((cause) => cause.name === "AbortError" || Promise.reject(cause));
  function save() {
    // With this type no browser opens the file as a page of this origin, or adds an extension to its name.
    const href = URL.createObjectURL(new Blob([blob as Blob], { type: "application/octet-stream" }));
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), SAVE_MS);
  }
  return (
    <Sheet title={name}>
      <p class="label">{sizeOf(bytes)}</p>
      {progress}
      <ErrorMessage error={error} />
      <div class="actions">
        {shared && navigator.canShare?.(shared) && <Button onClick={() => run(share)}>{t.project.share}</Button>}
        <Button class="primary" disabled={!blob} onClick={save}>{t.save}</Button>
      </div>
    </Sheet>
  );
}
