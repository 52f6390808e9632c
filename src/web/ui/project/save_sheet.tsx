// Downloads a file of the project, and then offers to save or share it.
import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import type { FileInfo } from "../../../protocol/project.ts";
import type { FileAddress } from "../../state/project_files.ts";
import { sizeOf, t } from "../../text/text.ts";
import { useComputer } from "../computer_context.ts";
import { ReadError } from "../errors.tsx";
import { SaveActions } from "../save_actions.tsx";
import { Sheet } from "../sheet.tsx";
import { useProject } from "./project.ts";

/** Until `blob` is there, `progress` shows how far the download is, or why it failed. */
export function useDownload(file: FileAddress) {
  const { files } = useProject();
  const isOnline = useComputer().isOnline.value;
  const [blob, error] = [useSignal<Blob | undefined>(undefined), useSignal<unknown>(undefined)];
  const [fraction, tries] = [useSignal(0), useSignal(0)];
  useEffect(() => {
    if (blob.peek()) return;
    const stop = new AbortController();
    [fraction.value, error.value] = [0, undefined];
    files.download(file, { signal: stop.signal, onProgress: (done) => fraction.value = done })
      .then((whole) => blob.value = whole, (cause) => stop.signal.aborted || (error.value = cause));
    return () => stop.abort();
  }, [isOnline, tries.value]);
  const progress = error.value
    ? <ReadError error={error.value} onRetry={() => tries.value++} />
    : <progress class="download" aria-label={t.loading} value={fraction.value} />;
  return { blob: blob.value, progress: !blob.value && progress };
}

export function SaveSheet({ file }: { file: FileInfo & FileAddress }) {
  const { name, bytes = 0 } = file;
  const { blob, progress } = useDownload(file);
  return (
    <Sheet title={name}>
      <p class="label">{sizeOf(bytes)}</p>
      {progress}
      <SaveActions blob={blob} name={name} />
    </Sheet>
  );
}
