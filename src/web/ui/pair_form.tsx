// The ways to give the app a pairing link: a QR scanner, and a field.
import { useSignal } from "@preact/signals";
import { ScanLine } from "lucide";
import { useEffect, useRef } from "preact/hooks";
import { parseInvitation } from "../../client/invitation.ts";
import { loadScript } from "../state/lazy_scripts.ts";
import type { Attempt } from "../state/pairing.ts";
import { closeSheet, openSheet, route } from "../state/route.ts";
import { t } from "../text/text.ts";
import { Button, Icon } from "./controls.tsx";
import { ErrorMessage } from "./errors.tsx";
import { Sheet } from "./sheet.tsx";

const SCAN_EVERY_MS = 150;

export function PairForm({ attempt, onLink }: { attempt: Attempt | undefined; onLink(text: string): void }) {
  const { isBusy = false, reason, text } = attempt ?? {};
  const typed = useSignal<string | undefined>(undefined);
  // A link that was opened or scanned can be tried again.
  const link = typed.value ?? text ?? "";
  function submit(event: Event) {
    event.preventDefault();
    onLink(link);
  }
  function onScan(text: string) {
    // Closing the sheet is a step in the history, which must be over before the link is put there.
    addEventListener("popstate", () => onLink(text), { once: true });
    closeSheet();
  }
  return (
    <>
      <ErrorMessage error={reason && t.pair[reason]} />
      <Button class="primary" disabled={isBusy} isHarmless onClick={() => openSheet("scan")}>
        <Icon of={ScanLine} />
        {isBusy ? t.pair.busy : t.pair.scan}
      </Button>
      <form class="inline" onSubmit={submit}>
        <input
          class="field"
          aria-label={t.pair.link}
          placeholder={t.pair.link}
          autocomplete="off"
          autocapitalize="off"
          spellcheck={false}
          value={link}
          onInput={({ currentTarget }) => typed.value = currentTarget.value}
        />
        <button type="submit" class="button" disabled={isBusy || !link.trim()}>{t.pair.submit}</button>
      </form>
      {route.value.sheet === "scan" && (
        <Sheet title={t.pair.scan}>
          <Scanner onScan={onScan} />
        </Sheet>
      )}
    </>
  );
}

/** An iPhone's camera opens links in Safari, not in an app on the Home Screen, so the app needs its own scanner. */
function Scanner({ onScan }: { onScan(link: string): void }) {
  const [video, hasFailed, sawOther] = [useRef<HTMLVideoElement>(null), useSignal(false), useSignal(false)];
  useEffect(() => {
    const controller = new AbortController();
    scan(video.current as HTMLVideoElement, controller.signal, () => sawOther.value = true).then(
      (link) => link && onScan(link),
      () => hasFailed.value = true,
    );
    return () => controller.abort();
  }, []);
  if (hasFailed.value) return <ErrorMessage error={t.pair.noCamera} />;
  return (
    <>
      <video ref={video} class="camera" playsInline muted />
      <ErrorMessage error={sawOther.value && t.pair.otherCode} />
    </>
  );
}

async function scan(
  video: HTMLVideoElement,
  ended: AbortSignal,
  onOtherCode: () => void,
): Promise<string | undefined> {
  const { readQrCode } = await loadScript("scan");
  const camera = video.srcObject = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment" } });
  try {
    await video.play();
    const canvas = document.createElement("canvas");
    const context = canvas.getContext("2d", { willReadFrequently: true }) as CanvasRenderingContext2D;
    while (!ended.aborted) {
      [canvas.width, canvas.height] = [video.videoWidth || 1, video.videoHeight || 1];
      context.drawImage(video, 0, 0);
      const text = readQrCode(context.getImageData(0, 0, canvas.width, canvas.height));
      if (text && parseInvitation(text)) return text;
      if (text) onOtherCode();
      await new Promise((resolve) => setTimeout(resolve, SCAN_EVERY_MS));
    }
  } finally {
    for (const track of camera.getTracks()) track.stop();
  }
}
