// The buttons that save or share a file once it has been downloaded. That takes a tap of its own, because a browser
// allows sharing only in direct answer to one.
import { useMemo } from "preact/hooks";
import { t } from "../text/text.ts";
import { Button } from "./controls.tsx";
import { ErrorMessage } from "./errors.tsx";
import { useAction } from "./hooks.ts";

/** How long the browser is given to start a save before the file's address is withdrawn. */
const SAVE_MS = 60_000;

export function SaveActions({ blob, name }: { blob: Blob | undefined; name: string }) {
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
    <>
      <ErrorMessage error={error} />
      <div class="actions">
        {shared && navigator.canShare?.(shared) && <Button onClick={() => run(share)}>{t.project.share}</Button>}
        <Button class="primary" disabled={!blob} onClick={save}>{t.save}</Button>
      </div>
    </>
  );
}
